package fleet

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
	"github.com/scaleshim/scaleshim/placeholder"
)

const (
	// guardBatch groups share one Read.
	guardBatch = 100
	// AWS can pick a victim within urgentFor of a write, and reads that lag use up most of that
	// time. So the guard looks urgentPace times as often meanwhile.
	urgentFor  = 8 * time.Second
	urgentPace = 3
	// lastChance is the end of that time, in which the next poll would come too late.
	lastChance = 2500 * time.Millisecond
)

// guardLoop watches the sizes that we have written (rule "the repair"). It only reads,
// and no round waits for a writer or for the round before. It ends once the Fleet is
// stopping and no size that we have lowered is being watched.
func (f *Fleet) guardLoop(ctx context.Context) {
	var rounds sync.WaitGroup
	defer rounds.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for announced := false; ; {
		stopping := isClosed(f.stopping)
		watched := slices.DeleteFunc(f.withWriters(), func(g *group) bool {
			return !query(g, func(now time.Time) bool { return g.mayBeLowered(now) || !stopping && g.hasJustGrown(now) })
		})
		switch {
		case len(watched) == 0 && stopping:
			return
		case len(watched) == 0:
			select {
			case <-f.wakeGuard:
			case <-f.stopping:
			}
			continue
		case stopping && !announced:
			f.log.Info("waiting to finish the watch on lowered sizes")
			announced = true
		}
		// An increase's polls are in time until then, and need the call budget themselves.
		watched = slices.DeleteFunc(watched, func(g *group) bool {
			return query(g, func(now time.Time) bool { return !g.mayBeLowered(now) && g.hasJustGrown(now.Add(lastChance)) })
		})
		for batch := range slices.Chunk(watched, guardBatch) {
			rounds.Go(func() { f.guard(ctx, batch) })
		}
		f.awaitNextRound(ctx)
	}
}

func (f *Fleet) awaitNextRound(ctx context.Context) {
	for range urgentPace {
		_ = clock.Sleep(ctx, f.traits.PollEvery/urgentPace)
		if sent := f.sentAt.Load(); f.traits.StaleFor > 0 && sent != nil && time.Since(*sent) < urgentFor {
			return
		}
	}
}

// mayBeLowered is true from the moment that a lowering is sent. It runs under locked.
func (g *group) mayBeLowered(now time.Time) bool {
	return g.queue.waiting.lowers || g.ledger.Watching(now)
}

// hasJustGrown covers the first seconds of the watch on an increase. The polls, which run
// anyway, do for the rest. It runs under locked.
func (g *group) hasJustGrown(now time.Time) bool {
	return g.ledger.WatchingGrowth(now.Add(placeholder.RepairWatch - urgentFor))
}

// guard looks at groups with the cheapest read there is, and hands those that a launch
// may have crossed to their writers. The ledger is not told of the reading, since that
// would put a slower poll out of date.
func (f *Fleet) guard(ctx context.Context, groups []*group) {
	_, readings := f.read(ctx, cloud.Check, freshTimeout, groups)
	for i, reading := range readings {
		groups[i].locked(func(now time.Time) { groups[i].suspectCrossing(now, reading) })
	}
}

// suspectCrossing is for a reading that the ledger is not told of. It runs under locked.
func (g *group) suspectCrossing(now time.Time, reading cloud.Reading) {
	_, needed := g.ledger.PlanRepair(now)
	crossed := reading.Err == nil && g.ledger.ShowsCrossing(reading.Group)
	news := reading.Err == nil && g.mayBeLowered(now) && g.ledger.WouldLearn(reading.Group)
	if !needed && !crossed && !news {
		return
	}
	g.queue.repairDue = true
	g.queue.waiting.cutShort(forBudget)
	if crossed {
		g.queue.waiting.cutShort(forReply)
	}
	g.wakeWriter.send()
}

// checkForCrossing is the job for a group that may need a repair. The read does that,
// and if it fails, the guard's next round asks again.
func (g *group) checkForCrossing(ctx context.Context) { _, _ = g.freshRead(ctx, cloud.Check) }

// repair raises the size again if the reading calls for it, and reports whether it tried.
func (g *group) repair(ctx context.Context, read cloud.Group) (needed bool) {
	var plan placeholder.Resize
	g.locked(func(now time.Time) { plan, needed = g.ledger.PlanRepair(now) })
	if needed {
		g.raise(ctx, read, plan, "a write left too little room for the machines")
	}
	return needed
}

// raise carries out a repair.
func (g *group) raise(ctx context.Context, read cloud.Group, plan placeholder.Resize, reason string) {
	write := Write{Kind: WriteRepair, From: plan.From, To: plan.To}
	err := g.resize(ctx, read, write)
	g.locked(func(now time.Time) {
		g.emit(Event{Kind: Wrote, Write: write, Reason: reason, Err: err})
		switch {
		case err == nil:
			g.ledger.Repaired(now, plan)
		case errors.Is(err, cloud.ErrAmbiguous):
			g.ledger.Doubt(now, plan.To)
		}
	})
}
