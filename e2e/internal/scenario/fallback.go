package scenario

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/camodel"
)

// These stories end in a backoff and a fallback.

// stockOut fails only after the cloud has accepted the write. On Azure that is an
// asynchronous ZonalAllocationFailed.
func stockOut(working int) func(*run) {
	return func(r *run) {
		r.begin(sim.GroupSpec{Running: working, Launch: soldOut})
		r.addPods(2)
		r.failed = r.awaitWrite().Add(soldOut.Delay)
		r.wantReason(r.wantFallback(r.failed.Add(r.facts().notice)), r.facts().stockOut)
		r.wantTold(r.facts().message)
		r.settle()
		r.awaitSize(working)
		r.wantAskedOnce(working + 2)
		r.wantMachines(working + 2)
	}
}

func silentStockOut(r *run) {
	r.begin(sim.GroupSpec{Running: 1, Launch: silent})
	r.addPods(2)
	r.wantFallbackAtM(r.awaitWrite(), cloud.LaunchTimeout)
	r.settle()
	r.neverAppear(2)
	r.awaitSize(1)
	r.wantAskedOnce(3)
	r.wantMachines(3)
}

func neverRegisters(working int) func(*run) {
	return func(r *run) {
		r.boot = func(n int) boot { return boot{never: n >= working} }
		r.begin(sim.GroupSpec{Running: working})
		r.addPods(1)
		r.wantFallbackAtM(r.awaitWrite(), cloud.RegistrationTimeout)
		r.settle()
		r.awaitSize(working)
		r.wantAskedOnce(working + 1)
		r.wantDeleted(nodeName(First, working))
		r.wantMachines(working + 2)
	}
}

func slowBoot(r *run) {
	r.boot = func(int) boot { return boot{joins: r.m * 6 / 10, ready: r.m * 8 / 10} }
	r.begin(sim.GroupSpec{})
	r.addPods(1)
	r.watchUntil(r.awaitWrite().Add(r.m * 5 / 4))
	r.settle()
	r.wantNoBackoff()
	r.wantMachines(1)
	r.wantDeleted()
}

func partialFill(r *run) {
	fourOfFive := soldOut
	fourOfFive.Successes = 4
	r.setUp(sim.GroupSpec{Launch: fourOfFive})
	// The pods come first, so that one loop sees all five.
	r.addPods(5)
	r.start()
	r.failed = r.awaitWrite().Add(soldOut.Delay)
	r.settle()
	r.wantMachines(5)
	r.wantDeleted()
	r.awaitTarget(4)
}

func stuckAtStart(launch sim.Launch) func(*run) {
	return func(r *run) {
		r.setUp(sim.GroupSpec{Desired: 6, Running: 4, Launch: launch})
		r.occupy(4)
		r.addPods(2)
		r.start()
		// A refused increase takes a loop or two. A second timeout would take M.
		r.wantFallback(time.Now().Add(r.m + 3*r.Timing.Scan))
		r.settle()
		r.wantMachines(6)
		r.wantDeleted()
	}
}

// stuckBeforePods has the autoscaler give up on capacity that it never asked
// for, and so without a backoff. The pods must not pay for a second timeout.
func stuckBeforePods(r *run) {
	r.begin(sim.GroupSpec{Desired: 6, Running: 4, Launch: silent})
	r.awaitTarget(4)
	r.addPods(2)
	due := time.Now().Add(r.facts().notice + r.Timing.Scan)
	if r.CloudName == "azure" && r.events(camodel.LoopStarted, "")[0].At.Add(r.m/2).After(time.Now()) {
		due = due.Add(r.m) // No operation was running, so there has been no first timeout.
	}
	r.wantFallback(due)
	r.settle()
	r.wantMachines(6)
	r.wantDeleted()
}

func oneDeadBought(r *run) {
	r.boot = func(n int) boot { return boot{joins: r.Timing.Boot, never: n > 0} }
	r.setUp(sim.GroupSpec{})
	r.addPods(2)
	r.start()
	r.wantFallbackAtM(r.awaitWrite(), cloud.RegistrationTimeout)
	r.settle()
	r.awaitSize(1)
	r.wantDeleted("first-2")
}

func oneDeadFound(r *run) {
	r.boot = func(n int) boot { return boot{never: n > 0} }
	r.begin(sim.GroupSpec{Running: 2})
	r.awaitSize(1)
	r.settle()
	r.wantDeleted("first-2")
}

func stuckAtMinimum(launch sim.Launch) func(*run) {
	return func(r *run) {
		growSecond := func() {
			r.note("cluster", "pod added for %s alone", Second)
			added := time.Now()
			r.World.AddPods(1, Second)
			r.awaitPlaced()
			asked := r.events(camodel.Asked, Second)
			r.wantInTime(asked[len(asked)-1], added.Add(r.facts().notice))
		}
		r.begin(sim.GroupSpec{Min: 3, Desired: 3, Running: 1, Launch: launch})
		started := time.Now()
		growSecond()
		r.addPods(1)
		r.awaitPlaced()
		// A slot that fails at M would begin to stall the loop at 2 M.
		r.watchUntil(started.Add(r.m * 9 / 4))
		growSecond()
		r.wantMachines(4)
		r.wantDeleted()
	}
}

// diesBooting has AWS end each machine and try again, under a new ID.
func diesBooting(r *run) {
	r.begin(sim.GroupSpec{Running: 1, Launch: sim.Launch{Outcome: sim.DiesBooting}})
	r.addPods(2)
	r.failed = r.awaitWrite().Add(sim.DiesAfter)
	r.wantReason(r.wantFallback(r.failed.Add(r.facts().notice)), r.facts().badKey)
	r.settle()
	r.awaitSize(1)
	r.wantMachines(3)
}

// lateAndDead turns a placeholder into a machine halfway through the provision time.
func lateAndDead(r *run) {
	r.boot = func(int) boot { return boot{never: true} }
	r.begin(sim.GroupSpec{Launch: sim.Launch{Delay: r.m / 2}})
	r.addPods(1)
	r.wantFallbackAtM(r.awaitWrite(), cloud.RegistrationTimeout)
	r.settle()
	r.awaitSize(0)
	r.wantAskedOnce(1)
}

// evictedBeforeJoining has Azure take the capacity back, with no error anywhere.
func evictedBeforeJoining(r *run) {
	r.begin(sim.GroupSpec{})
	r.addPods(1)
	r.await("the autoscaler asks "+Second, func() bool {
		for _, machine := range r.Cloud.State(First).Working() {
			r.Cloud.Evict(machine.ProviderID)
		}
		return len(r.events(camodel.Asked, Second)) > 0
	})
	r.failed = r.awaitWrite()
	// One reading finds the capacity gone, and the next that it stays gone.
	r.wantReason(r.wantFallback(r.failed.Add(2*r.facts().notice+r.Timing.Scan)), cloud.CapacityWithdrawn)
	r.settle()
	r.awaitSize(0)
	r.wantAskedOnce(1)
}

// nextZoneAfter is how soon AWS has been seen to try another zone.
const nextZoneAfter = 9 * time.Second

func (r *run) spanZones(soldOut ...string) {
	r.aws().Configure(First, func(s *awssim.Settings) {
		s.Zones, s.SoldOutZones, s.RetryEvery = []string{"us-east-1a", "us-east-1b"}, soldOut, nextZoneAfter
	})
}

func oneZoneSoldOut(r *run) {
	r.boot = func(int) boot { return boot{joins: quickBoot} }
	r.setUp(sim.GroupSpec{Launch: sim.Launch{Outcome: sim.StockOut}})
	r.spanZones("us-east-1a")
	r.addPods(2)
	r.start()
	r.settle()
	r.wantNoBackoff()
	r.wantMachines(2)
	r.awaitSize(2)
}

func everyZoneSoldOut(r *run) {
	r.setUp(sim.GroupSpec{Launch: sim.Launch{Outcome: sim.StockOut}})
	r.spanZones("us-east-1a", "us-east-1b")
	r.addPods(2)
	r.start()
	r.failed = r.awaitWrite().Add(nextZoneAfter)
	r.wantReason(r.wantFallback(r.failed.Add(r.facts().notice)), r.facts().stockOut)
	r.settle()
	r.awaitSize(0)
}

// standbySawStockOut plays the leader's writes by hand, so that the standby is sure
// to see the failure.
func standbySawStockOut(r *run) {
	r.setUp(sim.GroupSpec{Desired: 2, Launch: soldOut})
	r.World.StartStandby()
	time.Sleep(soldOut.Delay + r.facts().notice)
	r.note("test", "cleans up as the leader would, and the stock returns")
	r.Cloud.SetDesired(First, 0)
	r.Cloud.SetLaunch(First, sim.Launch{})
	time.Sleep(r.facts().notice)
	r.World.Promote()
	r.awaitLoops(3)
	r.addPods(2)
	r.settle()
	r.wantNoBackoff()
	r.wantMachines(2)
	r.awaitSize(2)
}

func firstRequestHangs(r *run) {
	r.setUp(sim.GroupSpec{})
	r.Cloud.SetFaults(sim.Faults{Hangs: 1})
	started := time.Now()
	r.World.Start()
	if took := time.Since(started); r.VirtualTime && took > 30*time.Second {
		r.t.Errorf("the shim was ready after %v", took)
	}
	r.addPods(1)
	r.settle()
	r.wantMachines(1)
}
