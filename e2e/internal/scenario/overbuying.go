package scenario

import (
	"cmp"
	"math"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/camodel"
)

// In these stories, the autoscaler could be led to buy machines twice.

// restart kills the autoscaler while machines boot.
type restart struct {
	// max is that of First, if set. The machines above it boot in Second.
	booting, max, newPods int
	shimToo               bool
	// changesMind has the new autoscaler prefer Second, as a random expander may.
	changesMind bool
	// unreadable keeps the new shim from reading First for a moment.
	unreadable bool
}

func (s restart) play(r *run) {
	r.setUp(sim.GroupSpec{Max: s.max})
	r.bootMachines(s.booting)
	r.note("test", "kills the autoscaler")
	r.World.KillAutoscaler()
	if s.shimToo {
		r.note("test", "kills the shim")
		r.World.KillShim()
	}
	if s.newPods > 0 {
		r.addPods(s.newPods)
	}
	if s.changesMind {
		r.World.Prefer(Second, First)
	}
	if s.unreadable {
		r.Cloud.SetFaults(sim.Faults{Unreadable: First})
		r.World.Start()
		r.awaitLoops(2)
		r.Cloud.SetFaults(sim.Faults{})
	}
	r.World.Start()
	r.finishBoot(s.booting + s.newPods)
	r.awaitSize(min(s.booting+s.newPods, cmp.Or(s.max, math.MaxInt)))
}

func shimRestartsAlone(r *run) {
	r.setUp(sim.GroupSpec{})
	r.bootMachines(8)
	r.restartShim()
	r.addPods(1)
	r.finishBoot(9)
	r.awaitSize(9)
}

func failover(r *run) {
	r.begin(sim.GroupSpec{})
	r.World.StartStandby()
	r.bootMachines(2)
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
	r.awaitSize(2)
}

// bootMachines leaves n machines running that have not joined, and the autoscaler too.
func (r *run) bootMachines(n int) {
	r.held = true
	r.addPods(n)
	r.World.Start()
	r.await("the machines run", func() bool { return len(r.machines(func(sim.Machine) bool { return true })) == n })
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
}

// emptyListing answers one listing of the groups with no body, and the next with no group.
func emptyListing(r *run) {
	r.setUp(sim.GroupSpec{})
	r.bootMachines(5)
	r.Cloud.SetFaults(sim.Faults{EmptyBodies: 1, EmptyListings: 1})
	r.watchFor(65 * time.Second)
	r.finishBoot(5)
}

// slowWrite is longer than the autoscaler's default timeout.
var slowWrite = sim.Faults{WriteDelay: 7 * time.Second}

func slowIncrease(r *run) {
	r.setUp(sim.GroupSpec{})
	r.Cloud.SetFaults(slowWrite)
	r.bootMachines(4)
	r.finishBoot(4)
	r.awaitSize(4)
}

// slowDelete must not fail: the autoscaler would let pods onto a node that is dying.
func slowDelete(r *run) {
	r.setUp(sim.GroupSpec{Running: 1})
	r.Cloud.SetFaults(slowWrite)
	r.lingers = true
	r.start()
	r.awaitSize(0)
	r.watchFor(slowWrite.WriteDelay)
	for _, event := range r.events(camodel.Told, "") {
		r.t.Errorf("the autoscaler reports: %s", event.Text)
	}
}

// terminatingNodeLingers has a pod ask for room while AWS is already replacing its node.
func terminatingNodeLingers(r *run) {
	r.begin(sim.GroupSpec{Running: 3})
	r.aws().Configure(First, func(s *awssim.Settings) { s.TerminatingFor = time.Hour })
	r.held, r.lingers = true, true
	r.Cloud.Evict(r.Cloud.State(First).Machines[0].ProviderID)
	r.addPods(1)
	r.awaitLoops(2)
	r.finishBoot(4)
}

// keepEmptyNodes is an option that the autoscaler has to be told of.
var keepEmptyNodes = map[string]string{"scaledownunneededtime": "24h"}

func optionTagAndNotReadyBoot(r *run) {
	r.boot = func(int) boot { return boot{ready: min(r.m/2, 15*r.Timing.Scan)} }
	r.begin(sim.GroupSpec{Options: keepEmptyNodes})
	r.addPods(1)
	r.settle()
	r.wantNoBackoff()
	r.wantMachines(1)
}

// optionTagIsObeyed keeps an empty node, also while the options are withheld for the
// sake of a new one.
func optionTagIsObeyed(r *run) {
	r.boot = func(int) boot { return boot{joins: quickBoot} }
	r.begin(sim.GroupSpec{Running: 1, Options: keepEmptyNodes})
	r.note("test", "grows %s as another writer", First)
	r.Cloud.SetDesired(First, 2)
	r.watchFor(max(3*r.Timing.Unneeded, 75*time.Second))
	r.wantDeleted()
	r.awaitSize(2)
}
