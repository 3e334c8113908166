package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/lookup"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// listing is the outcome of the attempts to list the groups.
type listing struct {
	// err is why the last one failed, if it did.
	err error
	// completeAt is the start of the last one that had a reading of every group.
	completeAt time.Time
	// ended is closed when the next one does.
	ended chan struct{}
}

// listLoop discovers groups, and reads those that have nothing in flight.
func (f *Fleet) listLoop(ctx context.Context) {
	for started, failures := time.Now(), 0; ; {
		complete, err := f.list(ctx)
		failures++
		pause := timers.Backoff(failures, timers.Moment, f.traits.ListEvery)
		if complete {
			failures, pause = 0, f.traits.ListEvery
		}
		if err == nil && !f.isReady() {
			// An autoscaler that finds no template for its preferred group picks another.
			untried := func(o *lookup.Offer) bool { return !o.Tried() }
			await(ctx, started.Add(timers.Jitter), func() bool { return !slices.ContainsFunc(f.offers(), untried) })
			f.log.Info("ready", "groups", len(f.all()))
			close(f.ready)
		}
		if wait.SleepOr(ctx, pause, f.wakeList) != nil {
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

func (f *Fleet) list(ctx context.Context) (complete bool, err error) {
	listCtx, cancel := context.WithTimeout(ctx, timers.Listing)
	defer cancel()
	began := f.now()
	readings, err := f.backend.List(listCtx)
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if err == nil {
		complete, err = f.takeListing(began, readings)
	}
	if err != nil {
		f.log.Warn("cannot list the groups", "error", text.Brief(err))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listing.err = err
	if complete {
		f.listing.completeAt = began
	}
	close(f.listing.ended)
	f.listing.ended = make(chan struct{})
	return complete, err
}

// takeListing reports whether it found groups, and has a reading of each. It
// returns an error if every group in the listing was unreadable.
func (f *Fleet) takeListing(began time.Time, readings []cloud.Reading) (complete bool, err error) {
	listed := make(map[string]*driver, len(readings))
	leftOut := make(map[string]string)
	var passing []error
	complete = len(readings) > 0
	for _, reading := range readings {
		id, err := reading.Group.ID, reading.Err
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
		case lasting || err != nil && d == nil:
			leftOut[id], complete = text.Brief(err), complete && lasting
		case !droppedSince:
			listed[id] = f.admit(id)
			listed[id].step(group.Reading{Reading: reading, Began: began})
		}
	}
	// Asked for by name, a group may show that it is there, or that it is no longer selected.
	for _, d := range f.serve(listed, leftOut) {
		d.locked(func(time.Time) { d.poll.once = true })
		f.wakePoll.Send()
	}
	now := time.Now()
	f.unplaced.prune(now)
	if len(passing) > 0 && len(passing) == len(readings) {
		return false, passing[0]
	}
	f.readableAt.Store(&now)
	return complete, nil
}
