package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
	"github.com/scaleshim/scaleshim/placeholder"
)

const (
	// gatherFor lets a burst of releases end in one write.
	gatherFor = 250 * time.Millisecond
	// maxLoweringPause caps the pause between attempts, which grows with the wait.
	// Some groups can never be lowered.
	maxLoweringPause = 5 * time.Minute
	// loopingWithin is how recent a Refresh, or the request itself, must be for a
	// lowering to go ahead.
	loopingWithin = time.Minute
	// backgroundReads is how many writers may wait for the call budget at once. More
	// would keep the polls from it.
	backgroundReads = 4
)

// lowering is a deferred wish to bring the cloud's size down to the target.
type lowering struct {
	// by is who released the capacity. It is nil if nothing is wanted.
	by *Connection
	// asked is when, and due is the time of the next attempt.
	asked, due time.Time
}

// stands reports whether the request may still be acted on (rule "requests"). If its
// autoscaler has stopped, another may be counting on the capacity by now.
func (l *lowering) stands(now time.Time) bool {
	caller := l.by.caller()
	if caller.IsClient() && l.by.closed.Load() {
		return false
	}
	return now.Sub(clock.Later(l.asked, caller.Refreshed)) < loopingWithin
}

func (l *lowering) postpone(now time.Time, atLeast time.Duration) {
	l.due = now.Add(min(max(now.Sub(l.asked)/4, atLeast), maxLoweringPause))
}

// wantLowering runs under locked.
func (g *group) wantLowering(now time.Time, by *Connection) {
	if g.ledger.CanLower() {
		g.queue.lowering = lowering{by: by, asked: now, due: now.Add(gatherFor)}
		g.wakeWriter.send()
	}
}

// loweringWanted runs under locked.
func (g *group) loweringWanted(now time.Time) bool {
	l := &g.queue.lowering
	switch {
	case l.by == nil || !g.ledger.CanLower() || isClosed(g.fleet.stopping):
		l.by = nil
	case !l.stands(now):
		l.by = nil
		g.emit(Event{Kind: LoweringDeferred})
	}
	return l.by != nil
}

// lower is the job for one attempt to make the cloud follow the target down (rule
// "lowering").
func (g *group) lower(ctx context.Context) {
	read, err := g.backgroundRead(ctx, cloud.Shrink)
	var (
		plan placeholder.Resize
		safe bool
	)
	g.locked(func(now time.Time) {
		if err == nil && g.loweringWanted(now) {
			plan, safe = g.ledger.PlanLowering(now)
			// From here on, a shutdown waits for the watch.
			g.queue.waiting = waiting{lowers: safe}
		}
	})
	if !safe {
		return
	}
	write := Write{Kind: WriteLower, From: plan.From, To: plan.To}
	err = g.resize(ctx, read, write)
	g.locked(func(now time.Time) {
		g.emit(Event{Kind: Wrote, Write: write, Reason: "capacity was written off", Err: err})
		if err == nil || errors.Is(err, cloud.ErrAmbiguous) {
			g.ledger.Lowered(now, plan, err == nil)
		}
	})
}

// backgroundRead is a freshRead that waits for the call budget, and so gives way to
// any repair or request.
func (g *group) backgroundRead(ctx context.Context, purpose cloud.Purpose) (cloud.Group, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	g.locked(func(time.Time) {
		if g.queue.waiting = (waiting{kind: forBudget, cancel: cancel}); g.queue.repairDue || len(g.queue.requests) > 0 {
			cancel()
		}
	})
	if err := g.fleet.backgroundReads.Acquire(ctx, 1); err != nil {
		return cloud.Group{}, err
	}
	defer g.fleet.backgroundReads.Release(1)
	return g.freshRead(ctx, purpose)
}
