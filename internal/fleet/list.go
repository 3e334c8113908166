package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
)

const (
	// listTimeout frees the loop from a cloud that hangs. A large fleet on a small
	// call budget needs minutes.
	listTimeout = 4 * time.Minute
	// firstRetry is the pause after a failed List. It doubles up to the usual one.
	firstRetry = time.Second
	// templateWait is how long after the start readiness waits for templates. An
	// autoscaler that finds none for its preferred group picks another.
	templateWait = 2500 * time.Millisecond
)

// listLoop discovers groups, and reads those that have nothing in flight.
func (f *Fleet) listLoop(ctx context.Context) {
	started, retry, ready := time.Now(), firstRetry, false
	for {
		pause := f.traits.ListEvery
		if err := f.list(ctx); err != nil {
			pause, retry = min(retry, pause), min(2*retry, pause)
		} else if retry = firstRetry; !ready {
			f.awaitShapes(ctx, started.Add(templateWait))
			f.log.Info("ready", "groups", len(f.all()))
			close(f.ready)
			ready = true
		}
		if clock.Sleep(ctx, pause) != nil {
			return
		}
	}
}

func (f *Fleet) list(ctx context.Context) error {
	f.awaitTakeover(ctx)
	listCtx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	began := f.nextTicket()
	readings, err := f.backend.List(listCtx)
	f.awaitTakeover(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil {
		err = f.takeListing(began, readings)
	}
	f.mu.Lock()
	f.listErr = err
	f.mu.Unlock()
	if err != nil {
		f.log.Warn("cannot list the groups", "error", brief(err))
	}
	return err
}

// takeListing returns an error if every group in the listing was unreadable.
func (f *Fleet) takeListing(began ticket, readings []cloud.Reading) error {
	served := make(map[string]*group, len(readings))
	leftOut := make(map[string]string)
	var passing []error
	for _, reading := range readings {
		id, err := reading.Group.ID, reading.Err
		f.mu.RLock()
		g := f.groups[id]
		f.mu.RUnlock()
		lasting := errors.Is(err, cloud.ErrNotFound) || errors.Is(err, cloud.ErrUnsupported)
		if err != nil && !lasting {
			passing = append(passing, err)
		}
		if lasting || (err != nil && g == nil) {
			leftOut[id] = brief(err)
			continue
		}
		if g == nil {
			g = f.admit(id)
		}
		g.observe(began, reading)
		served[id] = g
	}
	f.serve(served, leftOut)
	now := time.Now()
	f.unplaced.prune(now)
	if len(passing) > 0 && len(passing) == len(readings) {
		return passing[0]
	}
	f.readableAt.Store(&now)
	return nil
}

// admit makes a group whose machines resolve from its first reading on. It is not
// listed until serve, and so no autoscaler asks for it by name before then.
func (f *Fleet) admit(id string) *group {
	g := f.newGroup(id)
	ctx, cancel := context.WithCancel(f.writersCtx)
	g.stopWriter = cancel
	f.writers.Go(func() { g.runWriter(ctx) })
	f.mu.Lock()
	defer f.mu.Unlock()
	f.groups[id] = g
	return g
}

func (f *Fleet) serve(served map[string]*group, leftOut map[string]string) {
	f.mu.Lock()
	before, leftOutBefore := f.sorted, f.leftOut
	f.groups, f.leftOut = maps.Clone(served), leftOut
	f.sorted = slices.SortedFunc(maps.Values(served), func(a, b *group) int { return cmp.Compare(a.id, b.id) })
	dropped := slices.DeleteFunc(slices.Clone(before), func(g *group) bool { return served[g.id] == g })
	if len(dropped) > 0 {
		maps.DeleteFunc(f.owners, func(_ string, g *group) bool { return served[g.id] != g })
	}
	f.mu.Unlock()

	for _, g := range dropped {
		g.stopWriter()
		f.publish(Event{At: time.Now(), Group: g.id, Kind: GroupDropped})
	}
	for id, reason := range leftOut {
		if _, known := leftOutBefore[id]; !known {
			f.publish(Event{At: time.Now(), Group: id, Kind: GroupLeftOut, Reason: reason})
		}
	}
	f.wakeShapes.send()
	f.wakePoll.send()
}
