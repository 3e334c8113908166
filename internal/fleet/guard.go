package fleet

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// guardBatch groups share one Read.
const guardBatch = 100

// guardLoop watches the sizes that we have lowered, and repairs those that a launch
// has crossed (rule 7). It ends once stopped is closed and no watch is left.
func (f *Fleet) guardLoop(ctx context.Context, stopped <-chan struct{}) {
	for {
		watched := f.watched()
		if len(watched) == 0 {
			if stopped == nil {
				return
			}
			select {
			case <-f.wakeGuard:
			case <-stopped:
				if stopped = nil; len(f.watched()) > 0 {
					f.log.Info("waiting to finish the watch on lowered sizes")
				}
			}
			continue
		}
		next := time.Now().Add(f.traits.PollEvery)
		f.guard(ctx, watched)
		sleep(ctx, time.Until(next), nil)
	}
}

func (f *Fleet) watched() []*group {
	return slices.DeleteFunc(slices.Clone(f.all()), func(g *group) bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		return !g.ledger.Watching(time.Now())
	})
}

func (f *Fleet) guard(ctx context.Context, watched []*group) {
	// A reading of ours puts a slower poll out of date, so for a group that is being
	// polled it has to bring the failures too.
	unread := make(map[cloud.Purpose][]*group)
	for _, g := range watched {
		g.mu.Lock()
		purpose := cloud.Check
		if _, inFlight := g.ledger.InFlight(); inFlight {
			purpose = cloud.Grow
		}
		if time.Since(g.readAt) >= f.traits.PollEvery/2 {
			unread[purpose] = append(unread[purpose], g)
		}
		g.mu.Unlock()
	}
	var running sync.WaitGroup
	for purpose, groups := range unread {
		for batch := range slices.Chunk(groups, guardBatch) {
			running.Go(func() { f.read(ctx, purpose, freshTimeout, batch) })
		}
	}
	running.Wait()

	for _, g := range watched {
		g.mu.Lock()
		_, needed := g.ledger.PlanRepair(time.Now())
		g.mu.Unlock()
		if needed {
			running.Go(func() {
				g.takeTurn(ctx, nil)
				defer g.endTurn()
				// The read does the repair. If it fails, the next round tries again.
				_, _ = g.freshRead(ctx, cloud.Check)
			})
		}
	}
	running.Wait()
}

// repair raises a lowered size again if the reading calls for it, and reports
// whether it tried. The caller has the turn.
func (g *group) repair(ctx context.Context, read cloud.Group) bool {
	g.mu.Lock()
	plan, needed := g.ledger.PlanRepair(time.Now())
	g.mu.Unlock()
	if !needed {
		return false
	}
	err := g.resize(ctx, read, plan.To)
	g.logWrite(writeRepair, err, "from", plan.From, "to", plan.To, "reason", "a machine launched as the size was lowered")
	g.mu.Lock()
	defer g.unlock()
	switch {
	case err == nil:
		g.ledger.Repaired(time.Now(), plan)
	case errors.Is(err, cloud.ErrAmbiguous):
		g.ledger.Doubt(time.Now(), plan.To)
	}
	return true
}
