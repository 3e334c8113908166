package scenario

import (
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// In these stories, a careless write would end a working node.

func shrinkRace(launch sim.Launch) func(*run) {
	return func(r *run) {
		r.begin(sim.GroupSpec{Running: 2, Launch: launch})
		r.Cloud.RaceNextShrink(First)
		r.addPods(1)
		// Second may never be asked: the late machine can be in time for the pod.
		r.await(First+" is backed off", func() bool { return len(r.events(camodel.BackedOff, First)) > 0 })
		if launch == silent {
			r.neverAppear(1)
		}
		// Azure's stock-outs leave nothing to lower: the VM goes by ID, or Azure
		// rolls back by itself.
		if r.CloudName == "aws" || launch == silent && !r.KeepsSize {
			r.await("a launch races a lowered size", func() bool { return len(r.Cloud.State(First).Machines) == 3 })
		}
		// AWS picks its victim well within this time.
		r.watchUntil(time.Now().Add(30 * time.Second))
		r.settle()
		// The cloud may take the newest machine, before it has done any work. The two nodes are
		// covered by wantNoHarm.
		if r.CloudName == "aws" {
			r.awaitSizeAfterCrossing(2)
		} else {
			r.awaitSize(2)
		}
	}
}

func scaleDown(r *run) {
	// The pods take the first two nodes, because the others have not joined yet.
	r.boot = func(n int) boot { return boot{never: n >= 2} }
	r.setUp(sim.GroupSpec{Min: 1, Running: 5})
	r.occupy(2)
	r.boot = func(int) boot { return boot{} }
	r.tend()
	r.start()
	r.awaitSize(2)
	r.watchUntil(time.Now().Add(2 * r.Timing.Unneeded))
	r.awaitSize(2)
	r.wantDeleted("first-3", "first-4", "first-5")
	r.wantMachines(5)
	r.wantNoFlagCalls()
}

// victimsWithin is well past the time in which a cloud picks the victims of a scale-in.
const victimsWithin = 30 * time.Second

// listingOmits hides five busy machines for 30 s, in the middle of a stock-out.
func listingOmits(restartShim bool) func(*run) {
	return func(r *run) {
		r.begin(sim.GroupSpec{Running: 5, Launch: soldOut})
		// For a while after its first reading, a machine's absence would pass for a stale read.
		r.watchFor(10 * time.Second)
		r.addPods(1)
		r.awaitWrite()
		r.note("cloud", "listings omit the machines")
		r.Cloud.SetFaults(sim.Faults{OmitOldest: 5})
		if restartShim {
			r.restartShim()
		}
		r.watchFor(30 * time.Second)
		r.Cloud.SetFaults(sim.Faults{})
		r.watchFor(victimsWithin)
		r.settle()
		r.wantDeleted()
		r.extraWait = omission
		r.awaitSize(5)
	}
}

// listingLags fills three of four, and lists none of them for 30 s.
func listingLags(r *run) {
	// Azure has no record of launches, so only their Nodes can tell of the three in time.
	_, hasRecord := r.Cloud.(*rig.AWS)
	if !hasRecord {
		r.boot = func(int) boot { return boot{joins: quickBoot} }
	}
	r.setUp(sim.GroupSpec{Running: 4, Launch: sim.Launch{Outcome: sim.StockOut, Successes: 3, Delay: soldOut.Delay}})
	r.occupy(4)
	r.Cloud.SetFaults(sim.Faults{ListingLag: 30 * time.Second})
	r.addPods(4)
	r.start()
	r.watchUntil(r.awaitWrite().Add(30*time.Second + victimsWithin))
	r.settle()
	r.wantDeleted()
	if r.awaitTarget(7); hasRecord {
		r.wantMachines(8)
	}
}

// scaleDownOfReplaced has an empty node for which AWS has launched a replacement.
func scaleDownOfReplaced(r *run) {
	r.boot = func(n int) boot { return boot{never: n >= 2} }
	r.setUp(sim.GroupSpec{Running: 3})
	r.occupy(2)
	r.boot = func(n int) boot { return boot{never: n >= 3} }
	r.tend()
	r.aws().Replace(r.Cloud.State(First).Machines[2].ProviderID, 3*r.Timing.Unneeded/2)
	r.start()
	r.await("the empty node has gone", func() bool { return r.Cloud.State(First).Machines[2].End != sim.Alive })
	r.watchFor(victimsWithin)
	if working := r.Cloud.State(First).Working(); len(working) < 2 || r.World.Pending() > 0 {
		r.t.Errorf("%d machines work and %d pods are pending", len(working), r.World.Pending())
	}
}

// foreignGroup has three machines that work, in another cluster.
func foreignGroup(r *run) {
	r.boot = func(int) boot { return boot{never: true} }
	r.setUp(sim.GroupSpec{Running: 3})
	r.tagCluster(First, "theirs")
	r.giveSecondANode("ours")
	r.start()
	r.watchFor(r.m * 5 / 4)
	r.addPods(1)
	r.settle()
	r.wantDeleted()
	r.awaitSize(3)
	r.wantFinding("another cluster")
}

func spotReclaimed(r *run) {
	r.begin(sim.GroupSpec{Running: 3})
	r.Cloud.Evict(r.Cloud.State(First).Machines[0].ProviderID)
	r.wantChurnIgnored(3)
	r.wantMachines(4)
}

func launchFirstRefresh(r *run) {
	r.begin(sim.GroupSpec{Running: 3})
	r.Cloud.Surge(First, r.Timing.Boot*3/2)
	r.wantChurnIgnored(3)
	r.wantMachines(6)
}

// wantChurnIgnored watches until any timer that the churn started has run out.
func (r *run) wantChurnIgnored(size int) {
	r.watchUntil(time.Now().Add(r.Timing.Boot*3/2 + r.m*5/4))
	r.settle()
	r.awaitSize(size)
	r.wantNoBackoff()
	r.wantDeleted()
}

func wrongProviderID(r *run) {
	r.boot = func(int) boot { return boot{wrongID: true} }
	r.begin(sim.GroupSpec{Min: 2, Running: 2})
	// An error that appeared at M would not be seen before the next listing.
	r.watchUntil(time.Now().Add(max(r.m*5/4, instanceCacheAge)))
	r.wantDeleted()
	r.awaitSize(2)
}
