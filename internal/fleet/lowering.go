package fleet

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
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

// lowering is the wish to bring the cloud's size down to the target. It is never dropped,
// since only a request writes capacity off, but it waits while no autoscaler is looping.
type lowering struct {
	// by made the last such request, at asked.
	by    *Connection
	asked time.Time
	// possibleSince is when the ledger began to allow it, or zero, and due is the time of
	// the next attempt.
	possibleSince, due time.Time
	// deferred says that the wait for an autoscaler has been published.
	deferred bool
}

func (l *lowering) postpone(now time.Time, atLeast time.Duration) {
	l.due = now.Add(min(max(now.Sub(l.possibleSince)/4, atLeast), maxLoweringPause))
}

// wantLowering runs under locked.
func (g *group) wantLowering(now time.Time, by *Connection) {
	g.queue.lowering = lowering{by: by, asked: now, due: now.Add(gatherFor)}
	g.wakeWriter.send()
}

// loweringWanted runs under locked. Once an autoscaler has stopped calling, another may be
// counting on the capacity, through another shim (rule "requests").
func (g *group) loweringWanted(now time.Time) bool {
	l := &g.queue.lowering
	if l.by == nil || !g.ledger.CanLower() || isClosed(g.fleet.stopping) {
		l.possibleSince = time.Time{}
		return false
	}
	left := l.by.caller().IsClient() && l.by.closed.Load()
	if !g.fleet.isLeading(now) && (left || now.Sub(l.asked) >= loopingWithin) {
		if !l.deferred {
			g.emit(Event{Kind: LoweringDeferred})
		}
		l.deferred, l.possibleSince = true, time.Time{}
		return false
	}
	l.deferred, l.possibleSince = false, cmp.Or(l.possibleSince, now)
	return true
}

// lower is the job for one attempt to make the cloud follow the target down (rule
// "lowering").
func (g *group) lower(ctx context.Context) {
	read, err := g.readProtected(ctx,
		func() (cloud.Group, error) { return g.backgroundRead(ctx, cloud.Shrink) },
		func(now time.Time) bool { return g.last.Shrinkable && g.loweringWanted(now) })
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
	g.giveWay(cancel)
	if err := g.fleet.backgroundReads.Acquire(ctx, 1); err != nil {
		return cloud.Group{}, err
	}
	defer g.fleet.backgroundReads.Release(1)
	return g.freshRead(ctx, purpose)
}

// giveWay has the job under way cancelled as soon as there is a repair or a request.
func (g *group) giveWay(cancel context.CancelFunc) {
	g.locked(func(time.Time) {
		if g.queue.waiting = (waiting{kind: forBudget, cancel: cancel}); g.queue.repairDue || len(g.queue.requests) > 0 {
			cancel()
		}
	})
}
