package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
)

const (
	// listTimeout frees the loop from a cloud that hangs. A large fleet on a small
	// call budget needs minutes.
	listTimeout = 4 * time.Minute
	// firstRetry is the pause after a List that failed or was incomplete. It doubles up
	// to the usual one.
	firstRetry = time.Second
	// templateWait is how long after the start readiness waits for templates. An
	// autoscaler that finds none for its preferred group picks another.
	templateWait = 2500 * time.Millisecond
)

// listing is the outcome of the attempts to list the groups.
type listing struct {
	// err is why the last one failed, if it did.
	err error
	// completeAt is the start of the last one that read every group in full.
	completeAt time.Time
	// ended is closed when the next one does.
	ended chan struct{}
}

// listLoop discovers groups, and reads those that have nothing in flight.
func (f *Fleet) listLoop(ctx context.Context) {
	started, retry := time.Now(), firstRetry
	for {
		pause := f.traits.ListEvery
		complete, err := f.list(ctx)
		if complete {
			retry = firstRetry
		} else {
			pause, retry = min(retry, pause), min(2*retry, pause)
		}
		if f.mayHaveUnseenFlags() {
			pause = min(pause, f.traits.StaleFor)
		}
		if err == nil && !f.isReady() {
			f.awaitShapes(ctx, started.Add(templateWait))
			f.log.Info("ready", "groups", len(f.all()))
			close(f.ready)
		}
		if clock.SleepOr(ctx, pause, f.wakeList) != nil {
			return
		}
	}
}

func (f *Fleet) list(ctx context.Context) (complete bool, err error) {
	listCtx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	began, beganAt := f.nextTicket(), time.Now()
	readings, err := f.backend.List(listCtx)
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if err == nil {
		complete, err = f.takeListing(began, readings)
	}
	if err != nil {
		f.log.Warn("cannot list the groups", "error", brief(err))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.listing.err = err; complete {
		f.listing.completeAt = beganAt
	}
	close(f.listing.ended)
	f.listing.ended = make(chan struct{})
	return complete, err
}

// takeListing reports whether it found groups, and knows what each has in flight. It
// returns an error if every group in the listing was unreadable.
func (f *Fleet) takeListing(began ticket, readings []cloud.Reading) (complete bool, err error) {
	served := make(map[string]*group, len(readings))
	leftOut := make(map[string]string)
	var passing []error
	complete = len(readings) > 0
	for _, reading := range readings {
		id, err := reading.Group.ID, reading.Err
		f.mu.RLock()
		g, wasServed := f.kept[id], f.groups[id] != nil
		f.mu.RUnlock()
		lasting := errors.Is(err, cloud.ErrNotFound) || errors.Is(err, cloud.ErrUnsupported)
		if err != nil && !lasting {
			passing = append(passing, err)
		}
		if lasting || (err != nil && !wasServed) {
			leftOut[id], complete = brief(err), complete && lasting
			if g != nil && errors.Is(err, cloud.ErrUnsupported) {
				g.absence.confirm()
			}
			continue
		}
		if !wasServed {
			g = f.admit(id)
		}
		g.observe(began, reading)
		served[id], complete = g, complete && !reading.Group.LaunchesUnread
	}
	f.serve(served, leftOut)
	now := time.Now()
	f.unplaced.prune(now)
	if len(passing) > 0 && len(passing) == len(readings) {
		return false, passing[0]
	}
	f.readableAt.Store(&now)
	return complete, nil
}
