package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
)

const (
	// pollBatch groups share one Read, and pollers Reads run at once, so that one
	// slow group does not hold up the rest.
	pollBatch = 10
	pollers   = 4
	// pollTimeout covers the wait for the call budget as well as the calls.
	pollTimeout = time.Minute

	// A group is polled at the backend's full rate for briskFor after it last
	// moved, which is longer than clouds take to give up on a launch. From then on
	// the pause grows by that rate's pause every slowEvery.
	briskFor  = 5 * time.Minute
	slowEvery = 30 * time.Second
)

// poll is the state of a group's polling.
type poll struct {
	// began is when the last poll did, and running says that it has not ended.
	began   time.Time
	running bool
	// once asks for a poll although nothing is in flight.
	once bool
	// hurryUntil is set while an autoscaler waits for a verdict.
	hurryUntil time.Time
}

// pollLoop follows the groups that have capacity in flight. The backend's call
// budget sets the pace when there are many.
func (f *Fleet) pollLoop(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	free := make(chan struct{}, pollers)
	for {
		select {
		case free <- struct{}{}:
		case <-ctx.Done():
			return
		}
		batch, pause := f.duePolls(time.Now())
		if len(batch) == 0 {
			<-free
			if clock.SleepOr(ctx, pause, f.wakePoll) != nil {
				return
			}
			continue
		}
		running.Go(func() {
			began, readings := f.read(ctx, cloud.Poll, pollTimeout, batch)
			for i, reading := range readings {
				batch[i].observe(began, reading)
			}
			for _, g := range batch {
				g.locked(func(time.Time) { g.poll.running = false })
			}
			<-free
			f.wakePoll.send()
		})
	}
}

// duePolls claims the groups that have waited longest. If none is due, it says
// how long until one may be.
func (f *Fleet) duePolls(now time.Time) (batch []*group, pause time.Duration) {
	type candidate struct {
		*group
		due time.Time
	}
	var candidates []candidate
	for _, g := range f.all() {
		g.locked(func(time.Time) {
			if due, wanted := g.nextPoll(now); wanted {
				candidates = append(candidates, candidate{g, due})
			}
		})
	}
	if len(candidates) == 0 {
		return nil, f.traits.ListEvery
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return a.due.Compare(b.due) })
	if pause = candidates[0].due.Sub(now); pause > 0 {
		return nil, pause
	}
	// Groups that are nearly due come along, so that they fall into step and share
	// calls.
	for _, c := range candidates[:min(pollBatch, len(candidates))] {
		if !c.due.After(now) || len(batch) > 0 && c.due.Sub(now) < f.traits.PollEvery/2 {
			c.locked(func(time.Time) { c.poll = poll{began: now, running: true, hurryUntil: c.poll.hurryUntil} })
			batch = append(batch, c.group)
		}
	}
	return batch, 0
}

// nextPoll runs under locked.
func (g *group) nextPoll(now time.Time) (due time.Time, wanted bool) {
	traits := g.fleet.traits
	moved, inFlight := g.ledger.InFlight()
	if g.poll.running || (!inFlight && !g.poll.once) {
		return due, false
	}
	pause := traits.PollEvery
	if now.Before(g.poll.hurryUntil) {
		pause /= verdictPace
	} else if stuck := now.Sub(moved) - briskFor; stuck > 0 && !g.poll.once {
		pause *= 2 + stuck/slowEvery
	}
	return g.poll.began.Add(pause), pause < traits.ListEvery || g.poll.once
}

// read reads groups in the background. It returns nothing once ctx has ended.
func (f *Fleet) read(ctx context.Context, purpose cloud.Purpose, timeout time.Duration, groups []*group) (began ticket, readings []cloud.Reading) {
	ids := make([]string, len(groups))
	for i, g := range groups {
		ids[i] = g.id
	}
	readCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	began = f.nextTicket()
	readings = f.backend.Read(readCtx, purpose, ids)
	if ctx.Err() != nil {
		return began, nil
	}
	return began, readings
}
