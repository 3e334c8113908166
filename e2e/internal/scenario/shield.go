package scenario

import (
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/proto/debug"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
)

// These stories are about the flags that keep AWS from picking a working node.

const setProtection = "SetInstanceProtection"

// crossLowering gives three busy nodes a stock-out that ends as the size is lowered, and returns
// before AWS has picked its victim.
func (r *run) crossLowering(faults sim.Faults) {
	r.begin(sim.GroupSpec{Running: 3, Launch: soldOut})
	r.Cloud.RaceNextShrink(First)
	r.addPods(1)
	r.awaitWrite()
	r.Cloud.SetFaults(faults)
	r.await("a launch crosses the lowering", func() bool { return len(r.Cloud.State(First).Machines) == 4 })
}

// wantOnlyLatecomerAtRisk asserts that AWS could end only the machine that crossed the write. If the
// repair came first, that machine has stayed too. No other may have been bought.
func (r *run) wantOnlyLatecomerAtRisk() {
	r.watchFor(victimsWithin)
	r.Cloud.SetFaults(sim.Faults{})
	r.settle()
	r.awaitSizeAfterCrossing(3)
}

// awaitSizeAfterCrossing follows a launch that crossed the lowering of a group with n busy nodes.
func (r *run) awaitSizeAfterCrossing(n int) {
	r.t.Helper()
	if latecomer := r.Cloud.State(First).Machines[n]; latecomer.End == sim.Alive {
		r.awaitSize(n + 1)
		r.wantDeleted()
	} else {
		r.awaitSize(n)
		r.wantDeleted(nodeName(First, n))
	}
	if launched := len(r.Cloud.State(First).Machines); launched != n+1 {
		r.t.Errorf("%s has had %d machines, want %d", First, launched, n+1)
	}
}

func crossing(faults sim.Faults) func(*run) {
	return func(r *run) {
		r.crossLowering(faults)
		r.wantOnlyLatecomerAtRisk()
		r.awaitNoFlags()
	}
}

func crossingAndKill(r *run) {
	r.crossLowering(sim.Faults{})
	r.interrupt("kills the shim", func() {
		r.World.KillShim()
		time.Sleep(victimsWithin)
		r.World.Start()
	})
	r.wantOnlyLatecomerAtRisk()
	r.awaitNoFlags()
}

func crossingAndThrottle(r *run) {
	r.crossLowering(sim.Faults{})
	r.Cloud.SetFaults(sim.Faults{Throttles: 1000})
	r.watchFor(12 * time.Second)
	r.Cloud.SetFaults(sim.Faults{})
	r.extraWait = omission // The fallback may have been throttled too, and be backed off.
	r.wantOnlyLatecomerAtRisk()
	r.awaitNoFlags()
}

// awaitNoFlags waits until no machine is left protected from scale-in.
func (r *run) awaitNoFlags() {
	r.t.Helper()
	r.await("the protection flags are cleared", func() bool { return len(r.flagged()) == 0 })
}

// wantNoFlagCalls is for a story with no lowering in it.
func (r *run) wantNoFlagCalls() {
	r.t.Helper()
	if n := r.Cloud.Calls()[setProtection]; n > 0 {
		r.t.Errorf("%d calls set or cleared protection flags", n)
	}
}

func (r *run) flagged() []string {
	return r.machines(func(m sim.Machine) bool { return m.End == sim.Alive && m.Protected })
}

// withoutShield has an identity with only the in-tree provider's policy, or a shim whose shield is off.
func withoutShield(denied bool) func(*run) {
	return func(r *run) {
		if denied {
			r.aws().Deny(setProtection)
		}
		r.boot = func(n int) boot { return boot{never: n == 2} }
		r.setUp(sim.GroupSpec{Running: 3, Launch: sim.Launch{Successes: 1, Outcome: sim.StockOut, Delay: soldOut.Delay}})
		r.occupy(2)
		r.boot = func(int) boot { return boot{} }
		r.tend()
		r.start()
		r.awaitSize(2)
		r.addPods(1)
		r.settle()
		r.awaitSize(3)

		r.addPods(1)
		r.await(First+" is backed off", func() bool { return len(r.events(camodel.BackedOff, First)) > 0 })
		r.settle()
		r.watchFor(victimsWithin)
		r.writtenOff = 1
		r.awaitSize(3)
		r.wantDeleted("first-3")
		if denied {
			r.wantFinding("autoscaling:" + setProtection)
		}
	}
}

func (r *run) wantFinding(text string) {
	r.t.Helper()
	if !r.hasFinding(text) {
		r.t.Errorf("no finding has %q: %v", text, r.World.Findings(First))
	}
}

func (r *run) hasFinding(text string) bool {
	return slices.ContainsFunc(r.World.Findings(First), func(f *debug.Finding) bool { return strings.Contains(f.GetProblem()+f.GetRemedy(), text) })
}

// operatorsSettingsStand has an operator protect one node, and raise the size during our hold.
func operatorsSettingsStand(r *run) {
	r.begin(sim.GroupSpec{Running: 2, Launch: soldOut})
	r.aws().Protect(r.Cloud.State(First).Machines[0].ProviderID, true)
	r.watchFor(10 * time.Second)
	r.addPods(1)
	r.awaitAsked(Second)
	r.awaitSize(2)
	r.note("test", "sets the size to 4 as an operator")
	r.Cloud.SetLaunch(First, sim.Launch{})
	r.Cloud.SetDesired(First, 4)
	r.await("our flags are cleared", func() bool { return len(r.flagged()) < 2 })
	r.watchFor(victimsWithin)
	r.awaitSize(4)
	if flagged := r.flagged(); !slices.Equal(flagged, []string{"first-1"}) {
		r.t.Errorf("the flags left are on %v, want only the operator's", flagged)
	}
}

// loweringAcrossReconnect keeps the size from being lowered, for want of flags, until the
// autoscaler that asked for it has a new connection.
func loweringAcrossReconnect(r *run) {
	r.begin(sim.GroupSpec{Running: 1, Launch: silent})
	r.aws().Break(setProtection)
	r.addPods(1)
	r.awaitAsked(Second)
	r.settle()
	r.interrupt("breaks the autoscaler's connection", r.World.Reconnect)
	if size := r.Cloud.State(First).Desired; size != 2 {
		r.t.Fatalf("the size is %d before the lowering could be made", size)
	}
	r.aws().Break()
	r.extraWait = omission
	r.awaitSize(1)
}
