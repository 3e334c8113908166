package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// listing is the outcome of the attempts to list a source's groups.
type listing struct {
	// err is why the last one failed, if it did, and failingSince when the first of those failures began.
	err          error
	failingSince time.Time
	// completeAt is the start of the last one that had a reading of every group.
	completeAt time.Time
	// ended is closed when the next one does.
	ended chan struct{}
}

// listLoop discovers groups, and reads those that have nothing in flight.
func (s *source) listLoop(ctx context.Context) {
	listEvery := s.fleet.traits.ListEvery
	for failures := 0; ; {
		complete, err := s.list(ctx)
		failures++
		pause := timers.Backoff(failures, timers.Moment, listEvery)
		switch {
		case complete:
			failures = 0
			pause = listEvery
		// No group is offered until a listing succeeds, so pods may be waiting for the next.
		case errors.Is(err, cloud.ErrThrottled):
			pause = min(pause, timers.Call)
		case err != nil:
			pause = min(pause, s.fleet.traits.PollEvery)
		}
		if err == nil {
			s.fleet.firstListed.Send()
			s.fleet.publishNoteFindings() // Some are about groups that have gone.
		}
		if wait.SleepOr(ctx, pause, s.wakeList) != nil {
			return
		}
	}
}

// await returns once something is done, or at the deadline.
func await(ctx context.Context, deadline time.Time, done func() bool) {
	for !done() && time.Now().Before(deadline) && ctx.Err() == nil {
		_ = wait.Sleep(ctx, timers.Retry/10)
	}
}

func (s *source) list(ctx context.Context) (complete bool, err error) {
	f := s.fleet
	listCtx, cancel := context.WithTimeout(ctx, timers.Listing)
	defer cancel()
	began := f.now()
	readings, err := s.backend.List(listCtx)
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if err == nil {
		complete, err = s.takeListing(began, s.withIDs(readings))
	}
	if err != nil && began.Sub(s.warnedAt) >= f.traits.ListEvery {
		s.log.Warn("cannot list the groups", "error", text.Brief(err))
		s.warnedAt = began
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil && s.listing.err == nil {
		s.listing.failingSince = began
	}
	s.listing.err = err
	if complete {
		s.listing.completeAt = began
	}
	close(s.listing.ended)
	s.listing.ended = make(chan struct{})
	return complete, err
}

// takeListing reports whether it found groups, and has a reading of each. It
// returns an error if every group in the listing was unreadable.
func (s *source) takeListing(began time.Time, readings []cloud.Reading) (complete bool, err error) {
	f := s.fleet
	taken := takenListing{served: make(map[string]*driver, len(readings)), leftOut: make(map[string]string)}
	var passing []error
	complete = len(readings) > 0
	for _, reading := range readings {
		id, err := reading.Group.ID, reading.Err
		if clash := s.checkName(id); clash != nil {
			taken.leftOut[id] = clash.Error()
			continue
		}
		f.mu.RLock()
		d, droppedSince := f.groups[id], f.kept[id] != nil && f.kept[id].droppedAt.After(began)
		f.mu.RUnlock()
		unservable := errors.Is(err, cloud.ErrUnsupported) || errors.Is(err, cloud.ErrDeselected)
		lasting := unservable || errors.Is(err, cloud.ErrNotFound)
		if err != nil && !lasting {
			passing = append(passing, err)
		}
		switch {
		case unservable && d != nil:
			d.step(group.Reading{Reading: reading, Began: began})
			f.drop(id)
			fallthrough
		case lasting || (err != nil && d == nil):
			taken.leftOut[id] = text.Brief(err)
			complete = complete && lasting
		case !droppedSince:
			d, rival := s.admit(reading.Group)
			if rival != nil {
				taken.shared = append(taken.shared, sharedFinding(id, rival.id))
				continue
			}
			taken.served[id] = d
			d.step(group.Reading{Reading: reading, Began: began})
		}
	}
	// Asked for by name, a group may show that it is there, or that it is no longer selected.
	for _, d := range s.serve(taken) {
		d.pollOnce()
	}
	now := time.Now()
	f.unplaced.prune(now)
	if len(passing) > 0 && len(passing) == len(readings) {
		return false, passing[0]
	}
	s.readableAt.Store(&now)
	s.listed.Store(true)
	return complete, nil
}

// takenListing sorts the groups of one listing.
type takenListing struct {
	served  map[string]*driver
	leftOut map[string]string
	// shared has a finding for each group that another source serves.
	shared []cloud.Finding
}
