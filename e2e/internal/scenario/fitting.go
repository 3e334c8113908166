package scenario

import (
	"net/http"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// In these stories the cloud can give some of what is wanted, or all of it a little later.

// partialRoom has four pods wait for a set that has room for three more.
type partialRoom struct {
	running int
	limit   func(azure *rig.Azure, size int)
	// code is the cloud's for the rest, and writes is the most that may be sent.
	code   string
	writes int
}

var (
	regionalQuota = partialRoom{code: "OperationNotAllowed", writes: 2, limit: func(azure *rig.Azure, size int) { azure.LimitCores(2 * size) }}
	smallSubnet   = partialRoom{running: 1, code: "SubnetIsFull", writes: 4, limit: func(azure *rig.Azure, size int) {
		azure.RefuseGrowth(First, size, armsim.Refusal{Status: http.StatusBadRequest, Code: "SubnetIsFull", Message: "The subnet has too few addresses."})
	}}
	setLimit = partialRoom{running: 2, code: "OperationNotAllowed", writes: 2, limit: onePlacementGroup}
)

func onePlacementGroup(azure *rig.Azure, size int) {
	azure.Configure(First, func(m *armsim.Model) { m.SinglePlacementGroup, m.PlacementGroupSize = true, size })
}

func (p partialRoom) play(r *run) {
	r.setUp(sim.GroupSpec{Running: p.running})
	r.occupy(p.running)
	p.limit(r.azure(), p.running+3)
	r.World.AddPods(4, First)
	r.start()
	r.await(First+" is backed off", func() bool { return len(r.events(camodel.BackedOff, First)) > 0 })
	r.wantReason(r.events(camodel.BackedOff, First)[0], p.code)
	r.await("three pods are placed", func() bool { return r.World.Pending() == 1 })
	r.awaitSize(p.running + 3)
	r.wantMachines(p.running + 3)
	if writes := r.Cloud.Calls()["UpdateScaleSet"]; writes > p.writes {
		r.t.Errorf("%d writes were sent, want at most %d", writes, p.writes)
	}
}

// raisedLimit has a single placement group that support has let grow past 100 VMs.
func raisedLimit(r *run) {
	r.setUp(sim.GroupSpec{Running: 105, Max: 200})
	onePlacementGroup(r.azure(), 300)
	r.occupy(105)
	r.boot = func(int) boot { return boot{joins: quickBoot} }
	r.addPods(4)
	r.start()
	r.settle()
	r.awaitSize(109)
	r.wantNoBackoff()
}

// credentialsFail has a pod come while every call is refused.
func credentialsFail(r *run) {
	const cause = "Expired"
	r.begin(sim.GroupSpec{Running: 1})
	r.note("cloud", "the credentials stop working")
	r.Cloud.SetFaults(sim.Faults{BadCredentials: true})
	failed := time.Now()
	r.await("the status says why", func() bool { return r.hasFinding(cause) })
	r.awaitLoops(1)
	r.addPods(1)
	r.watchUntil(failed.Add(100 * time.Second))
	r.note("cloud", "the credentials work again")
	r.Cloud.SetFaults(sim.Faults{})
	recovered := time.Now()
	r.wantInTime(r.awaitAsked(First), recovered.Add(r.facts().notice))
	r.settle()
	r.wantNoBackoff()
	r.wantMachines(2)
}

// takenBack has Azure list a VM while it creates it, and then take it back and leave the capacity.
func takenBack(r *run) {
	r.azure().Assume(func(o *armsim.Options) { o.TakesBack, o.RollBack = true, false })
	r.begin(sim.GroupSpec{Running: 1, Launch: soldOut})
	r.addPods(1)
	r.failed = r.awaitWrite().Add(soldOut.Delay + armsim.TakenBackAfter)
	r.wantReason(r.wantFallback(r.failed.Add(r.facts().notice)), r.facts().stockOut)
	r.settle()
	r.wantDeleted()
}

// newPodInsideTheLag replaces the pod after an increase has succeeded, and before listings show its VMs.
func newPodInsideTheLag(r *run) {
	r.setUp(sim.GroupSpec{})
	r.Cloud.SetFaults(sim.Faults{ListingLag: 3 * time.Minute})
	r.bootMachines(5)
	r.note("test", "replaces the pod")
	r.World.KillAutoscaler()
	r.World.KillShim()
	r.World.LoseFiles()
	r.start()
	r.finishBoot(5)
}
