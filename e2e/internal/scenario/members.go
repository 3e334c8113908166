package scenario

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/camodel"
)

// In these stories, something looks like a missing or a spare machine and is not.

// recreated has a group of 20 come back under its name with 2.
func recreated(r *run) {
	r.setUp(sim.GroupSpec{Max: 50, Running: 20})
	r.start()
	r.note("test", "recreates %s with 2 machines", First)
	for i := range 20 {
		r.World.RemoveNode(nodeName(First, i))
	}
	clear(r.nodes)
	r.Cloud.RemoveGroup(First)
	r.Cloud.AddGroup(sim.GroupSpec{Name: First, Max: 50, Running: 2, Labels: map[string]string{PoolLabel: First}})
	r.awaitTarget(2)
	r.occupy(2)
	r.addPods(1)
	r.settle()
	r.watchFor(victimsWithin)
	r.awaitSize(3)
	r.wantMachines(3)
}

// rebalanceAfterScaleDown has AWS replace one of the 6 nodes that are left of 12.
func rebalanceAfterScaleDown(r *run) {
	r.boot = func(n int) boot { return boot{never: n >= 6} }
	r.setUp(sim.GroupSpec{Max: 20, Running: 12})
	r.occupy(6)
	r.boot = func(int) boot { return boot{} }
	r.tend()
	r.start()
	r.awaitSize(6)
	old := r.Cloud.State(First).Machines[0]
	// The autoscaler would scale the replacement down if it stood idle for longer.
	r.aws().Replace(old.ProviderID, min(victimsWithin, r.Timing.Unneeded/2))
	r.await("the old machine has gone", func() bool { return r.Cloud.State(First).Machines[0].End != sim.Alive })
	r.settle()
	r.awaitSize(6)
	r.wantMachines(13)
}

// replacedWhileGrowing has AWS replace 3 of 30 launch-first, just after one more was bought.
func replacedWhileGrowing(r *run) {
	r.boot = func(int) boot { return boot{joins: quickBoot} }
	r.begin(sim.GroupSpec{Max: 50, Running: 30})
	r.addPods(1)
	r.awaitWrite()
	for _, old := range r.Cloud.State(First).Machines[:3] {
		r.aws().Replace(old.ProviderID, victimsWithin)
	}
	r.awaitSize(31)
	r.settle()
	r.wantMachines(34)
}

// oldLaunchActivity has the history name an instance that is long gone.
func oldLaunchActivity(r *run) {
	r.boot = func(n int) boot { return boot{never: n > 0} }
	r.setUp(sim.GroupSpec{Running: 1})
	then := time.Now().Add(-time.Hour)
	r.aws().AddActivity(First, awssim.Activity{
		Description: "Launching a new EC2 instance: i-0000000000000dead", Started: then, Ended: then.Add(time.Minute), Status: "Successful",
	})
	r.occupy(1)
	r.start()
	r.addPods(1)
	r.wantFallbackAtM(r.awaitWrite(), cloud.RegistrationTimeout)
	r.settle()
	r.watchFor(75 * time.Second)
	r.awaitSize(1)
	r.wantMachines(3)
}

// restartInStockOut starts in a cluster with a Node of no group, as a Fargate pod's is.
func restartInStockOut(r *run) {
	r.World.AddNode(camodel.Node{Name: "fargate", ProviderID: "elsewhere://fargate", Ready: true})
	r.setUp(sim.GroupSpec{Desired: 3, Running: 2, Launch: soldOut})
	r.occupy(3)
	r.addPods(1)
	started := time.Now()
	r.start()
	r.settle()
	r.extraWait = omission
	r.awaitSize(2)
	if took := time.Since(started); r.VirtualTime && took > omission+2*time.Minute {
		r.t.Errorf("the size followed after %v", took)
	}
	r.wantMachines(3)
}

// flexibleGrowsAgain leaves a whole maximum written off, in a set that is slow to shrink.
func flexibleGrowsAgain(r *run) {
	r.azure().Assume(func(o *armsim.Options) {
		*o = armsim.Options{Flexible: true, LeavesGap: true, DeltaWrites: o.DeltaWrites}
	})
	r.boot = func(int) boot { return boot{joins: quickBoot} }
	r.setUp(sim.GroupSpec{Max: 3, Launch: soldOut})
	r.World.AddPods(3, First)
	r.start()
	r.await(First+" is backed off", func() bool { return len(r.events(camodel.BackedOff, First)) > 0 })
	r.Cloud.SetLaunch(First, sim.Launch{})
	r.extraWait = omission
	r.settle()
	r.awaitTarget(3)
}

// standbyFindsGap takes over a set whose capacity is above its machines, with no operation running.
func standbyFindsGap(r *run) {
	r.setUp(sim.GroupSpec{Running: 1})
	r.occupy(1)
	r.azure().Drift(First, 3)
	r.World.StartStandby()
	r.addPods(2)
	r.World.Promote()
	r.awaitLoops(1)
	if r.Flexible {
		// It does not tell how old its gap is, so the pods wait for as long as listings can lag.
		r.extraWait = omission
		r.settle()
		r.wantDeleted()
		return
	}
	r.wantInTime(r.awaitAsked(First), time.Now().Add(r.facts().notice+2*r.Timing.Scan))
	r.settle()
	r.wantNoBackoff()
}
