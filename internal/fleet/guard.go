package fleet

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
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
		_ = clock.Sleep(ctx, time.Until(next))
	}
}

func (f *Fleet) watched() []*group {
	return slices.DeleteFunc(slices.Clone(f.all()), func(g *group) bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		return !g.ledger.Watching(time.Now())
	})
}

// guard looks at the watched groups with the cheapest read there is, and hands
// those that may have been crossed to their writer.
func (f *Fleet) guard(ctx context.Context, watched []*group) {
	var running sync.WaitGroup
	defer running.Wait()
	for batch := range slices.Chunk(watched, guardBatch) {
		running.Go(func() {
			// The ledger is not told, since that would put a slower poll out of date.
			_, readings := f.read(ctx, cloud.Check, freshTimeout, batch)
			for i, reading := range readings {
				if g := batch[i]; g.mayBeCrossed(reading) {
					running.Go(func() {
						g.takeTurn(ctx, nil)
						defer g.endTurn()
						// The read does the repair. If it fails, the next round tries again.
						_, _ = g.freshRead(ctx, cloud.Check)
					})
				}
			}
		})
	}
}

func (g *group) mayBeCrossed(reading cloud.Reading) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, needed := g.ledger.PlanRepair(time.Now())
	return needed || (reading.Err == nil && g.ledger.WouldLearn(reading.Group))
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
