package scenario

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
)

// In these stories nothing fails, and scaleshim must cost no more than the in-tree provider.

// rebalancer has AWS replace one machine of First after another, launch-first. It starts with the
// group's last machine, and goes on with each replacement.
type rebalancer struct {
	// Each replacement begins every after the last, and takes lasts.
	every, lasts time.Duration
	next         time.Time
	count        int
}

func (b *rebalancer) tick(r *run) {
	if time.Now().Before(b.next) {
		return
	}
	machines := r.Cloud.State(First).Machines
	r.aws().Replace(machines[len(machines)-1].ProviderID, b.lasts)
	b.next = time.Now().Add(b.every)
	b.count++
}

// beginWithIdle starts with busy nodes, then idle ones. Later machines join as later says.
func (r *run) beginWithIdle(busy, idle int, later boot) {
	spec := sim.GroupSpec{Running: busy + idle + 1, Max: 30}
	r.boot = func(n int) boot { return boot{never: n >= busy} }
	r.setUp(spec)
	r.occupy(busy)
	r.boot = func(n int) boot {
		if n >= busy+idle {
			return later
		}
		return boot{}
	}
	r.tend()
}

// wantScaledDown waits for the autoscaler to pick n Nodes, while the replacements go on.
func (r *run) wantScaledDown(n int, replacements *rebalancer, meanwhile func()) {
	r.t.Helper()
	r.await("the idle nodes are scaled down", func() bool {
		replacements.tick(r)
		meanwhile()
		return len(r.events(camodel.ScaledDown, "")) >= n
	})
}

// wantNoneBoughtBack asserts the size in the end, and that only replacements have launched.
func (r *run) wantNoneBoughtBack(size, machines int) {
	r.t.Helper()
	r.extraWait = omission // A delete waits for a moment without a replacement.
	r.awaitSize(size)
	r.watchFor(victimsWithin)
	r.awaitSize(size)
	r.wantMachines(machines)
	r.wantNoBackoff()
	r.wantNoFlagCalls()
}

// idleBesideReplacements has a replacement twice in every unneeded time. None may restart the autoscaler's timers.
func idleBesideReplacements(r *run) {
	const busy, idle = 2, 3
	unneeded := r.Timing.Unneeded
	r.beginWithIdle(busy, idle, boot{never: true})
	replacements := &rebalancer{every: unneeded / 2, lasts: unneeded * 2 / 5}
	replacements.tick(r)
	r.start()
	due := time.Now().Add(unneeded)
	r.wantScaledDown(idle, replacements, func() {})
	if r.VirtualTime {
		r.wantInTime(r.events(camodel.ScaledDown, "")[idle-1], due)
	}
	r.letLastJoin()
	r.wantNoneBoughtBack(busy+1, busy+idle+1+replacements.count)
}

// letLastJoin gives the latest replacement a Node, and a pod for when the drained Nodes have gone.
func (r *run) letLastJoin() {
	last, earlier := len(r.Cloud.State(First).Machines)-1, r.boot
	r.boot = func(n int) boot {
		if n == last {
			return boot{}
		}
		return earlier(n)
	}
	r.World.AddPods(1, First)
	r.awaitPlaced()
}

// jobsEbb frees one node after another, while AWS replaces a machine five times in every unneeded time.
func jobsEbb(r *run) {
	const jobs, stay = 17, 2
	unneeded := r.Timing.Unneeded
	r.beginWithIdle(jobs, 0, boot{never: true})
	replacements := &rebalancer{every: unneeded / 5, lasts: unneeded / 10}
	replacements.tick(r)
	r.start()
	began, ended := time.Now(), 0
	r.wantScaledDown(jobs-stay, replacements, func() {
		if ended < jobs-stay && time.Since(began) >= time.Duration(ended)*unneeded/10 {
			r.World.RemovePods(1)
			ended++
		}
	})
	r.letLastJoin()
	r.wantNoneBoughtBack(stay+1, jobs+1+replacements.count)
}

// hookHoldsANode scales six nodes down, beside a busy one whose machine is not in service yet.
func hookHoldsANode(r *run) {
	const busy, idle = 2, 6
	r.beginWithIdle(busy, idle-1, boot{})
	r.aws().SetLifecycle(r.Cloud.State(First).Machines[0].ProviderID, "Pending:Wait")
	r.start()
	r.wantNoneBoughtBack(busy, busy+idle)
	if slices.ContainsFunc(r.Cloud.State(First).Machines[:busy], func(m sim.Machine) bool { return m.End != sim.Alive }) {
		r.t.Error("a busy machine has gone")
	}
}
