package scenario

import (
	"cmp"
	"path"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/camodel"
)

// In these stories, a machine's age or its Node's provider ID is not what it seems.

// hostName is what the cloud calls a machine, and so what a kubelet may call its Node.
func hostName(machine sim.Machine) string {
	return cmp.Or(machine.NodeName, path.Base(machine.ProviderID))
}

// oddIDs are provider IDs that kubelets have been given in place of the cloud's own.
var oddIDs = []func(sim.Machine) string{
	func(m sim.Machine) string { return strings.Replace(m.ProviderID, ":///", "://", 1) },
	func(m sim.Machine) string {
		return strings.Replace(strings.Replace(m.ProviderID, "us-east-1a/", "", 1), ":///", ":////", 1)
	},
	func(m sim.Machine) string { return "k3s://" + hostName(m) },
	func(m sim.Machine) string { return "metal://rack/" + strings.ToUpper(path.Base(m.ProviderID)) + "-x" },
}

func oddProviderIDs(r *run) {
	r.boot = func(n int) boot { return boot{joins: quickBoot, providerID: oddIDs[n%len(oddIDs)]} }
	r.keepAndScaleDown(len(oddIDs))
}

// dnsName is EC2's usual host name, which has the address and not the instance's ID.
func dnsName(m sim.Machine) string { return "ip-" + strings.ReplaceAll(m.Address, ".", "-") }

func namedByAddress(r *run) {
	names := []func(sim.Machine) string{
		dnsName,
		func(m sim.Machine) string { return dnsName(m) + ".eu-west-1.compute.internal" },
		func(m sim.Machine) string { return m.Address },
	}
	r.boot = func(n int) boot {
		name := names[n%len(names)]
		return boot{joins: quickBoot, name: name, providerID: func(m sim.Machine) string { return "k3s://" + name(m) }}
	}
	r.keepAndScaleDown(len(names))
}

// keepAndScaleDown keeps that many busy nodes past the provision time, and then scales them down.
func (r *run) keepAndScaleDown(nodes int) {
	r.setUp(sim.GroupSpec{})
	r.addPods(nodes)
	r.start()
	r.watchUntil(r.awaitWrite().Add(r.m * 5 / 4))
	r.settle()
	r.wantDeleted()
	r.wantNoBackoff()

	r.World.RemovePods(nodes)
	r.awaitSize(0)
	r.wantMachines(nodes)
}

// fromStandbyPool grows an empty set by two VMs that were created a day ago.
func fromStandbyPool(joins bool) func(*run) {
	return func(r *run) {
		r.azure().Assume(func(o *armsim.Options) { o.Flexible = true })
		r.boot = func(int) boot { return boot{joins: r.Timing.Boot, never: !joins} }
		r.setUp(sim.GroupSpec{})
		r.addPods(2)
		if joins {
			r.azure().Configure(First, func(m *armsim.Model) { m.StandbyVMs = 2 })
		} else {
			// No listing shows them before they are members, as with VMs that are attached.
			r.azure().Configure(First, func(m *armsim.Model) { m.StandbyVMs, m.HidesStandby = 2, true })
		}
		r.start()
		written := r.awaitWrite()
		r.watchFor(r.facts().notice)
		r.wantNotForeign()
		if joins {
			r.settle()
			r.wantNoBackoff()
			r.wantMachines(2)
			return
		}
		r.wantFallbackAtM(written, "RegistrationTimeout")
		r.settle()
		r.awaitSize(0)
	}
}

// nodesDeleted has someone delete both Nodes of a full group, and the pod restart. No launch has failed.
func nodesDeleted(r *run) {
	r.setUp(sim.GroupSpec{Min: 1, Max: 2, Running: 2})
	sharesCluster(r)
	r.start()
	r.note("test", "deletes both Nodes, and restarts the pod")
	r.World.KillAutoscaler()
	r.World.KillShim()
	for i, machine := range r.Cloud.State(First).Machines {
		r.World.RemoveNode(nodeName(First, i))
		delete(r.nodes, machine.ProviderID)
	}
	r.boot = func(n int) boot { return boot{never: n < 2, joins: quickBoot} }
	r.start()
	// A pod that was evicted from one Node could be bound to the other just as that goes.
	r.World.AddPods(1, First)
	r.extraWait = time.Minute
	r.awaitPlaced()
	if asked := r.events(camodel.Asked, First); len(asked) != 1 {
		r.t.Errorf("%s was asked %d times, want once", First, len(asked))
	}
	r.wantNoBackoff()
}
