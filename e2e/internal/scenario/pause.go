package scenario

import (
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func (r *run) pause(value string) {
	r.note("test", "sets %s=%s", cloud.PauseTag, value)
	r.Cloud.(rig.Rig).SetTag(First, cloud.PauseTag, value)
}

// paused has an empty node that must stay, and then pods that must go to the other group.
func paused(r *run) {
	r.setUp(sim.GroupSpec{Running: 2})
	r.pause("all")
	r.occupy(1)
	r.start()
	r.watchFor(2 * r.Timing.Unneeded)
	r.addPods(2)
	r.settle()
	r.wantMachines(3)
	r.wantDeleted()
	r.wantNoBackoff()
	if asked, drained := r.events(camodel.Asked, First), r.events(camodel.ScaledDown, ""); len(asked)+len(drained) > 0 {
		r.t.Errorf("the autoscaler tried to change the paused group: %v %v", asked, drained)
	}
}

// pausedBeforeLowering sets the tag after an increase, and before the size has followed its stock-out.
func pausedBeforeLowering(r *run) {
	// The stock-out must not show before the tag is set.
	r.begin(sim.GroupSpec{Running: 2, Launch: sim.Launch{Outcome: sim.StockOut, Delay: max(soldOut.Delay, r.Timing.Scan)}})
	r.addPods(1)
	r.awaitWrite()
	r.pause("all")
	r.settle()
	r.awaitTarget(2)
	r.watchFor(victimsWithin)
	r.wantNoFlagCalls()
	if writes := r.Cloud.State(First).Writes; len(writes) != 1 {
		r.t.Errorf("the size was written during the pause: %v", writes)
	}
	r.pause("scale-up")
	r.extraWait = omission
	r.awaitSize(2)
}

// pausedDuringHold sets the tag while our flags are on. They must still be cleared.
func pausedDuringHold(r *run) {
	r.begin(sim.GroupSpec{Running: 2, Launch: soldOut})
	r.addPods(1)
	r.await("the machines are flagged", func() bool { return len(r.flagged()) > 0 })
	r.pause("all")
	r.settle()
	r.awaitNoFlags()
	r.awaitTarget(2)
	r.wantDeleted()
}
