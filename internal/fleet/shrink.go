package fleet

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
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
	shrinkers     = 4
)

// lowering is a deferred wish to bring the cloud's size down to the target.
type lowering struct {
	// by is who released the capacity. It is nil if nothing is wanted.
	by *Connection
	// asked is when, and due is the time of the next attempt.
	asked, due time.Time
}

// stands reports whether the request may still be acted on (rule 13). If its
// autoscaler has stopped, another may be counting on the capacity by now.
func (l lowering) stands(now time.Time) bool {
	caller := l.by.caller()
	if caller.IsClient() && l.by.closed.Load() {
		return false
	}
	return now.Sub(clock.Later(l.asked, caller.Refreshed)) < loopingWithin
}

// wantLowering needs g.mu.
func (g *group) wantLowering(now time.Time, by *Connection) {
	if g.ledger.CanLower() {
		g.lowering = lowering{by: by, asked: now, due: now.Add(gatherFor)}
		g.fleet.wakeShrink.send()
	}
}

// shrinkLoop makes the cloud follow the target down (rule 7).
func (f *Fleet) shrinkLoop(ctx context.Context) {
	for {
		var running errgroup.Group
		running.SetLimit(shrinkers)
		next := time.Now().Add(maxLoweringPause)
		for _, g := range f.all() {
			switch due, wanted := g.nextLowering(); {
			case !wanted:
			case due.After(time.Now()):
				next = clock.Earlier(next, due)
			default:
				next = time.Now()
				running.Go(func() error {
					g.lower(ctx)
					return nil
				})
			}
		}
		_ = running.Wait()
		if clock.SleepOr(ctx, time.Until(next), f.wakeShrink) != nil {
			return
		}
	}
}

func (g *group) nextLowering() (due time.Time, wanted bool) {
	g.mu.Lock()
	lowering := g.lowering
	wanted = lowering.by != nil && g.ledger.CanLower()
	dropped := wanted && !lowering.stands(time.Now())
	if !wanted || dropped {
		g.lowering.by = nil
	}
	g.mu.Unlock()
	if dropped {
		g.log.Warn("written-off capacity stays in the cloud's size: whoever released it has stopped calling")
	}
	return lowering.due, wanted && !dropped
}

// lower makes one attempt. Its read waits for the call budget, so it gives way to
// any request that wants the turn.
func (g *group) lower(ctx context.Context) {
	g.mu.Lock()
	now := time.Now()
	pause := min(max(now.Sub(g.lowering.asked)/4, g.fleet.traits.PollEvery), maxLoweringPause)
	g.lowering.due = now.Add(pause)
	g.mu.Unlock()

	if !g.takeTurn(ctx, nil) {
		return
	}
	defer g.endTurn()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	g.mu.Lock()
	if g.preempt = cancel; g.waiting > 0 {
		cancel()
	}
	g.mu.Unlock()

	read, err := g.freshRead(ctx, cloud.Shrink)
	if err != nil {
		return
	}
	g.mu.Lock()
	plan, safe := g.ledger.PlanLowering(time.Now())
	safe = safe && g.lowering.by != nil && g.lowering.stands(time.Now())
	g.mu.Unlock()
	if !safe {
		return
	}

	err = g.resize(ctx, read, plan.To)
	g.logWrite(writeLower, err, "from", plan.From, "to", plan.To, "reason", "capacity was written off")
	if err == nil || errors.Is(err, cloud.ErrAmbiguous) {
		g.mu.Lock()
		g.ledger.Lowered(time.Now(), plan, err == nil)
		g.unlock()
		g.fleet.wakeGuard.send()
	}
}
