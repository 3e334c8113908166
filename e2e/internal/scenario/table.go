package scenario

import (
	"time"

	"github.com/scaleshim/scaleshim/internal/sim"
	"github.com/scaleshim/scaleshim/internal/sim/camodel"
)

// All is the table. The longest come first, which shortens a parallel run.
var All = []Scenario{
	{Name: "wrong providerID", play: wrongProviderID},
	{Name: "stuck at the minimum, stock-out", play: stuckAtMinimum(soldOut)},
	{Name: "stuck at the minimum, silent", play: stuckAtMinimum(silent)},
	{Name: "shrink race, silent", play: shrinkRace(silent)},
	{Name: "shrink race, stock-out", play: shrinkRace(soldOut)},
	{Name: "churn, spot machine reclaimed", play: spotReclaimed},
	{Name: "churn, launch-first refresh", play: launchFirstRefresh},
	{Name: "silent stock-out", play: silentStockOut},
	{Name: "never registers, from zero", play: neverRegisters(0)},
	{Name: "never registers, beside working nodes", play: neverRegisters(2)},
	{Name: "slow boot", play: slowBoot},
	{Name: "partial fill", play: partialFill},
	{Name: "stuck at start, silent", play: stuckAtStart(silent)},
	{Name: "stuck at start, stock-out", play: stuckAtStart(soldOut)},
	{Name: "stuck at start, pods come later", play: stuckBeforePods},
	{Name: "one good one dead, just bought", play: oneDeadBought},
	{Name: "one good one dead, found at start", play: oneDeadFound},
	{Name: "restart while booting, CA", play: restart{}.play, restarts: true},
	{Name: "restart while booting, CA, new pods", play: restart{newPods: 1}.play, restarts: true},
	{Name: "restart while booting, CA and shim", play: restart{shimToo: true}.play, restarts: true},
	{Name: "restart while booting, CA and shim, new pods", play: restart{shimToo: true, newPods: 1}.play, restarts: true},
	{Name: "failover", play: failover, restarts: true},
	{Name: "stock-out, from zero", play: stockOut(0)},
	{Name: "stock-out, beside working nodes", play: stockOut(2)},
	{Name: "scale down", play: scaleDown, ScalesDown: true},
}

var (
	soldOut = sim.Launch{Outcome: sim.StockOut, Delay: 2 * time.Second}
	silent  = sim.Launch{Outcome: sim.Silent}
)

// instanceCacheAge is how long the autoscaler may go on without listing a group.
const instanceCacheAge = 2 * time.Minute

// stockOut fails only after the cloud has accepted the write. On Azure that is an
// asynchronous ZonalAllocationFailed.
func stockOut(working int) func(*run) {
	return func(r *run) {
		r.begin(sim.GroupSpec{Running: working, Launch: soldOut})
		r.addPods(2)
		r.failed = r.awaitWrite().Add(soldOut.Delay)
		if backoff := r.wantFallback(r.failed.Add(r.facts().notice)); backoff.Text != r.facts().stockOut {
			r.t.Errorf("the backoff's reason is %q, want %q", backoff.Text, r.facts().stockOut)
		}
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
	r.wantFallbackAtM(r.awaitWrite())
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
		r.wantFallbackAtM(r.awaitWrite())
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

// restart kills the autoscaler while two machines boot.
type restart struct {
	shimToo bool
	newPods int
}

func (s restart) play(r *run) {
	r.begin(sim.GroupSpec{})
	r.bootTwo()
	r.note("test", "kills the autoscaler")
	r.World.KillAutoscaler()
	if s.shimToo {
		r.note("test", "kills the shim")
		r.World.KillShim()
	}
	if s.newPods > 0 {
		r.addPods(s.newPods)
	}
	r.World.Start()
	r.finishBoot(2 + s.newPods)
}

func failover(r *run) {
	r.begin(sim.GroupSpec{})
	r.World.StartStandby()
	r.bootTwo()
	// Each write must be the answer to one of the leader's requests.
	writes := len(r.Cloud.State(First).Writes) + len(r.Cloud.State(Second).Writes)
	if asked := len(r.events(camodel.Asked, "")); writes != asked || r.Cloud.State(First).Desired != 2 {
		r.t.Errorf("%d writes followed the leader's %d requests, and left a size of %d", writes, asked, r.Cloud.State(First).Desired)
	}
	r.note("test", "kills the leader and its shim")
	r.World.KillAutoscaler()
	r.World.KillShim()
	r.World.Promote()
	r.finishBoot(2)
}

// bootTwo leaves two machines running that have not joined.
func (r *run) bootTwo() {
	r.held = true
	r.addPods(2)
	r.await("two machines run", func() bool { return len(r.Cloud.State(First).Working()) == 2 })
	r.awaitLoops(2)
}

// finishBoot gives a new autoscaler time to buy too much before the machines join.
func (r *run) finishBoot(pods int) {
	r.awaitLoops(5)
	r.held = false
	r.settle()
	r.wantMachines(pods)
	r.wantDeleted()
	r.wantNoBackoff()
	r.awaitSize(pods)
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
	r.wantFallback(time.Now().Add(r.facts().notice + r.Timing.Scan))
	r.settle()
	r.wantMachines(6)
	r.wantDeleted()
}

func oneDeadBought(r *run) {
	r.boot = func(n int) boot { return boot{joins: r.Timing.Boot, never: n > 0} }
	r.setUp(sim.GroupSpec{})
	r.addPods(2)
	r.start()
	r.wantFallbackAtM(r.awaitWrite())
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

func shrinkRace(launch sim.Launch) func(*run) {
	return func(r *run) {
		r.begin(sim.GroupSpec{Running: 2, Launch: launch})
		r.Cloud.RaceNextShrink(First)
		r.addPods(1)
		// Second may never be asked: the late machine can be in time for the pod.
		r.await(First+" is backed off", func() bool { return len(r.events(camodel.BackedOff, First)) > 0 })
		// Azure's stock-outs leave nothing to lower: the VM goes by ID, or Azure
		// rolls back by itself.
		if r.CloudName == "aws" || launch == silent && !r.KeepsSize {
			r.await("a launch races a lowered size", func() bool { return len(r.Cloud.State(First).Machines) == 3 })
		}
		// AWS picks its victim well within this time.
		r.watchUntil(time.Now().Add(30 * time.Second))
		r.settle()
		if r.CloudName == "aws" {
			r.wantDeleted()
			r.awaitSize(3)
			return
		}
		// Azure picks at once, and takes the newest VM before it has done any work.
		// The two nodes are covered by wantNoHarm.
		if launch == silent {
			r.neverAppear(1)
		}
		r.awaitSize(2)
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
}
