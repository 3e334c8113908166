package scenario

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/sim"
)

// In these stories, First parks its machines instead of deleting them.

// allocationTakes is how long the simulator needs to refuse a start, after its launch's delay.
const allocationTakes = 5 * time.Second

func parking(name string, play func(*run)) Scenario {
	return Scenario{Name: "parking, " + name, play: play, Parks: true, ScalesDown: true, Only: "azure", patient: true}
}

// parkAndStart adds pods for two parked machines, and for some more.
func parkAndStart(more int) func(*run) {
	return func(r *run) {
		r.parkAllButOne(2)
		r.addPods(2 + more)
		r.settle()
		r.wantStarted(2, more)
		r.awaitSize(3 + more)
	}
}

func startFails(r *run) {
	r.parkAllButOne(2)
	r.Cloud.SetLaunch(First, soldOut)
	r.addPods(2)
	r.awaitStartSent()
	r.failed = time.Now().Add(soldOut.Delay + allocationTakes)
	r.wantReason(r.wantFallback(r.failed.Add(r.facts().notice)), "AllocationFailed")
	r.wantTold("no room to start")
	r.settle()
	r.awaitParked(2)
	r.watchFor(victimsWithin)
	r.wantMachines(5)
	r.wantDeleted()
	if state := r.Cloud.State(First); len(state.Writes) > 0 || state.Desired != 3 {
		r.t.Errorf("the size of %s is %d after the writes %v, want it left at 3", First, state.Desired, state.Writes)
	}
}

// startsDenied lacks one permission, which must not keep the group from growing.
func startsDenied(r *run) {
	r.azure().Deny("Microsoft.Compute/virtualMachineScaleSets/start/action")
	r.parkAllButOne(2)
	r.addPods(2)
	r.settle()
	r.wantStarted(0, 2)
	r.awaitTarget(3)
}

// tenParkedNodes leaves most of the cluster's Nodes NotReady. An autoscaler that took them for
// unready would stop scaling, and a new one lifts the taint from every Node that has a group.
func tenParkedNodes(r *run) {
	r.beginToPark(10)
	r.note("test", "restarts the autoscaler")
	r.World.KillAutoscaler()
	r.start()
	r.addPods(1)
	r.settle()
	r.wantStarted(0, 1)

	r.azure().HoldDeallocations(First, false)
	r.await("the Nodes of the parked machines are deleted", func() bool { return r.countParked() == 10 })
	r.addPods(3)
	r.settle()
	r.wantStarted(3, 1)
	r.awaitTarget(5)
}

func restartInMidPark(r *run) {
	r.beginToPark(2)
	r.restartBoth()
	r.awaitLoops(5)
	r.azure().HoldDeallocations(First, false)
	r.awaitParked(2)
	r.addPods(2)
	r.settle()
	r.wantStarted(2, 0)
	r.awaitSize(3)
}

// restartInMidStart starts two of four parked machines, so that a second start would show.
type restartInMidStart struct {
	// hasPower restarts once the machines run. Otherwise they still wait for hardware.
	hasPower bool
}

func (s restartInMidStart) play(r *run) {
	r.parkAllButOne(4)
	r.held = true
	if !s.hasPower {
		r.Cloud.SetLaunch(First, silent)
	}
	r.addPods(2)
	r.awaitTarget(3)
	if s.hasPower {
		r.await("the machines have power", func() bool { return len(r.Cloud.State(First).Working()) == 3 })
	}
	r.awaitLoops(2)
	sent := r.startsSent()
	r.restartBoth()
	r.awaitLoops(5)
	r.Cloud.SetLaunch(First, sim.Launch{})
	r.held = false
	r.settle()
	r.wantStarted(2, 0)
	r.awaitTarget(3)
	if again := r.startsSent() - sent; again > 0 {
		r.t.Errorf("the new shim sent %d more starts", again)
	}
}

func (r *run) restartBoth() {
	r.note("test", "restarts the autoscaler and the shim")
	r.World.KillAutoscaler()
	r.World.KillShim()
	r.start()
}

// withEmptyNodes sets First up with one busy node, and n empty ones.
func (r *run) withEmptyNodes(n int) {
	r.setUp(sim.GroupSpec{Running: n + 1, Max: 20})
	r.occupy(1)
}

func (r *run) parkAllButOne(n int) {
	r.withEmptyNodes(n)
	r.start()
	r.awaitParked(n)
}

// beginToPark leaves n machines deallocating, and their Nodes NotReady.
func (r *run) beginToPark(n int) {
	r.withEmptyNodes(n)
	r.azure().HoldDeallocations(First, true)
	r.start()
	r.await("the empty nodes are deallocating", func() bool { return len(r.Cloud.State(First).Working()) == 1 })
	r.awaitTarget(1)
	r.awaitLoops(2)
}

// awaitParked waits until n machines are deallocated and have no Node, and one is left.
func (r *run) awaitParked(n int) {
	r.t.Helper()
	r.await("the machines are parked, and their Nodes deleted", func() bool { return r.countParked() == n })
	r.awaitTarget(1)
}

func (r *run) countParked() int {
	return len(r.machines(func(m sim.Machine) bool { return m.Deallocated && m.End == sim.Alive && r.nodes[m.ProviderID].removed }))
}

func (r *run) startsSent() int { return r.Cloud.Calls()["StartInstances"] }

func (r *run) awaitStartSent() {
	r.t.Helper()
	r.await("the cloud is asked to start machines", func() bool { return r.startsSent() > 0 })
}

// wantStarted asserts how many starts and new machines there were, in both groups, and that
// nothing went wrong on the way.
func (r *run) wantStarted(starts, bought int) {
	r.t.Helper()
	gotStarts, gotBought := 0, 0
	for _, machine := range slices.Concat(r.Cloud.State(First).Machines, r.Cloud.State(Second).Machines) {
		gotStarts += len(machine.Starts)
		if machine.Launched.After(r.began) {
			gotBought++
		}
	}
	if gotStarts != starts || gotBought != bought {
		r.t.Errorf("%d machines were started and %d bought, want %d and %d", gotStarts, gotBought, starts, bought)
	}
	r.wantDeleted()
	r.wantNoBackoff()
}
