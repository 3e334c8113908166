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

// pausedDuringHold sets the tag while our flags are on, and before the size has followed a stock-out.
func pausedDuringHold(r *run) {
	// The stock-out must not show before the tag is set.
	r.begin(sim.GroupSpec{Running: 2, Launch: sim.Launch{Outcome: sim.StockOut, Delay: max(soldOut.Delay, r.Timing.Scan)}})
	r.addPods(1)
	r.awaitWrite()
	r.pause("all")
	if len(r.flagged()) == 0 {
		r.t.Fatal("the hold is over before the pause")
	}
	r.settle()
	r.awaitNoFlags()
	r.awaitTarget(2)
	if writes := r.Cloud.State(First).Writes; len(writes) != 1 {
		r.t.Errorf("the size was written during the pause: %v", writes)
	}
	r.pause("scale-up")
	r.extraWait = omission
	r.awaitSize(2)
}
