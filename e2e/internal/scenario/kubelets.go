package scenario

import (
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
)

// boot is how a machine becomes a node. Times count from its launch, or its last start.
type boot struct {
	never bool
	// It is NotReady from joins until ready, if that is later.
	joins, ready time.Duration
	// wrongID gives its Node a providerID that matches no machine.
	wrongID bool
	// providerID, if set, gives it another ID or none, and the name that the cloud has for the machine.
	providerID func(sim.Machine) string
	// name, if set, gives it another name than that.
	name func(sim.Machine) string
	// hasGPU has its Node offer a GPU at once. gpuLabel is the autoscaler's GPU label, if the Node has that.
	hasGPU   bool
	gpuLabel string
}

type node struct {
	ready, removed bool
	// starts is how often its machine had been started when the kubelet last registered.
	starts int
}

// tend makes the Nodes follow the machines.
func (r *run) tend() {
	if r.parks {
		r.noticeDeletedNodes()
	}
	for _, group := range []string{First, Second} {
		for i, machine := range r.Cloud.State(group).Machines {
			plan := boot{joins: quickBoot, hasGPU: r.secondHasGPUs}
			if group == First {
				plan = r.boot(i)
			}
			r.tendMachine(group, r.nodeName(group, i, machine), machine, plan)
		}
	}
}

// noticeDeletedNodes reads the machines after the Nodes, so that they are no older.
func (r *run) noticeDeletedNodes() {
	names := r.World.NodeNames()
	for _, machine := range r.Cloud.State(First).Machines {
		n := r.nodes[machine.ProviderID]
		if n == nil || n.removed || slices.Contains(names, machine.NodeName) {
			continue
		}
		n.removed = true
		r.note("shim", "deletes the Node %s", machine.NodeName)
		if !machine.Deallocated && len(machine.Starts) == n.starts {
			r.t.Errorf("the Node %s was deleted while its machine had power", machine.NodeName)
		}
	}
}

func (r *run) tendMachine(group, name string, machine sim.Machine, plan boot) {
	age, n := time.Since(machine.Launched), r.nodes[machine.ProviderID]
	if starts := machine.Starts; len(starts) > 0 {
		age = time.Since(starts[len(starts)-1])
	}
	switch {
	case n != nil && !n.removed && machine.End != sim.Alive && !r.lingers:
		r.World.RemoveNode(name)
		n.removed = true
	case n == nil || n.starts < len(machine.Starts):
		// A kubelet registers once after each boot.
		if !r.held && !plan.never && !machine.Failed && !machine.Off && machine.End == sim.Alive && age >= plan.joins {
			r.register(group, name, machine, plan)
		}
	case n.removed:
	case n.ready && machine.Off:
		r.World.SetReady(name, false)
		n.ready = false
		r.note("cluster", "%s is NotReady", name)
	case !n.ready && !machine.Off && age >= plan.ready:
		r.World.SetReady(name, true)
		n.ready = true
		r.note("cluster", "%s is Ready", name)
	}
}

func (r *run) register(group, name string, machine sim.Machine, plan boot) {
	old := r.nodes[machine.ProviderID]
	if old != nil && !old.removed {
		old.starts = len(machine.Starts)
		r.t.Errorf("%s was started, and takes over its old Node with the autoscaler's taint", name)
		return
	}
	joining := camodel.Node{Name: name, ProviderID: machine.ProviderID, Pool: group, Ready: plan.ready <= plan.joins, HasGPU: plan.hasGPU, GPULabel: plan.gpuLabel}
	if plan.wrongID {
		joining.ProviderID = "elsewhere://" + name
	}
	if plan.providerID != nil {
		joining.ProviderID = plan.providerID(machine)
	}
	r.World.AddNode(joining)
	r.nodes[machine.ProviderID] = &node{ready: joining.Ready, starts: len(machine.Starts)}
	if machine.Launched.After(r.began) || old != nil {
		r.note("cluster", "%s joins (Ready=%t)", name, joining.Ready)
	}
}

// nodeName names the nth machine of a group, whether or not it ever joins.
func nodeName(group string, n int) string { return fmt.Sprintf("%s-%d", group, n+1) }

// nodeName gives a machine that may be parked the name under which the shim looks for its Node.
func (r *run) nodeName(group string, n int, machine sim.Machine) string {
	switch {
	case group != First:
	case r.parks:
		return machine.NodeName
	case r.boot(n).name != nil:
		return r.boot(n).name(machine)
	case r.boot(n).providerID != nil:
		return hostName(machine) + ".internal"
	}
	return nodeName(group, n)
}
