package group_test

import (
	"errors"
	"slices"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/supply"
)

var errNotNow = errors.New("the script does not allow this now")

// reading is the cloud as a read shows it.
func (w *world) reading() cloud.Group {
	read := w.cloud
	read.Now = w.now.Add(w.skew)
	read.Machines = slices.DeleteFunc(slices.Clone(read.Machines), func(m cloud.Machine) bool { return slices.Contains(w.omitted, m.ProviderID) })
	if !w.traits.TriesOnce {
		staying := slices.DeleteFunc(slices.Clone(read.Machines), func(m cloud.Machine) bool { return m.State == cloud.Leaving })
		read.Filling = max(0, read.Desired-len(staying))
	}
	return read
}

func (w *world) readErr() error {
	if w.deselected {
		return cloud.ErrDeselected
	}
	return nil
}

// answer carries out a call at once, and notes what it wrote.
func (w *world) answer(call supply.Call) (result supply.Result) {
	switch call.Kind {
	case supply.Read:
		if call.Purpose == cloud.Shrink && !w.lowers {
			return supply.Result{Err: errNotNow}
		}
		result.Group, result.Err = w.reading(), w.readErr()
	case supply.Resize:
		if w.manner == "refused-late" && call.Intent == supply.Grow {
			return supply.Result{Err: w.failure("Quota")}
		}
		w.cloud.Desired, w.cloud.Version = call.Size, w.newVersion()
	case supply.Delete, supply.Park:
		for _, removal := range call.Removals {
			result.Removals = append(result.Removals, w.remove(removal, call.Kind == supply.Park))
		}
	case supply.Start:
		for _, m := range call.Machines {
			w.setPower(w.machine(m.ProviderID), cloud.Starting)
			w.wrote = append(w.wrote, "start:"+m.ProviderID)
		}
	case supply.GetNodes, supply.DeleteNodes:
		for _, node := range call.Nodes {
			result.Nodes = append(result.Nodes, w.answerCluster(node, call.Kind == supply.DeleteNodes))
		}
	}
	return result
}

// newVersion is empty on a cloud that has none.
func (w *world) newVersion() string {
	if !w.traits.TriesOnce {
		return ""
	}
	return w.now.String()
}

func (w *world) remove(removal cloud.Removal, parks bool) cloud.RemovalResult {
	id := removal.Machine.ProviderID
	switch {
	case w.manner == "refused":
		return cloud.RemovalResult{Err: cloud.ErrRefused}
	case w.manner == "slowly":
		return cloud.RemovalResult{}
	case parks:
		m := w.machine(id)
		w.setPower(m, cloud.Deallocating)
		m.DeleteDropped, w.wrote = false, append(w.wrote, "park:"+id)
		return cloud.RemovalResult{}
	}
	w.drop(words{id})
	if w.wrote = append(w.wrote, "delete:"+id); !removal.KeepSize || w.traits.TriesOnce {
		w.cloud.Desired--
	}
	return cloud.RemovalResult{Lowered: !removal.KeepSize && !w.traits.TriesOnce}
}

func (w *world) answerCluster(asked cloud.Node, deletes bool) supply.NodeResult {
	name := asked.Name
	switch node := w.nodes[name]; {
	case w.unreachable:
		return supply.NodeResult{Err: errNotNow}
	case node == nil:
		return supply.NodeResult{Err: cloud.ErrNotFound}
	case deletes && asked != *node:
		return supply.NodeResult{Err: cloud.ErrConflict}
	case deletes:
		delete(w.nodes, name)
		w.wrote = append(w.wrote, "node:"+name)
		return supply.NodeResult{}
	default:
		return supply.NodeResult{Node: *node}
	}
}

func (w *world) machine(id string) *cloud.Machine {
	i := slices.IndexFunc(w.cloud.Machines, func(m cloud.Machine) bool { return m.ProviderID == id })
	if i < 0 {
		w.script.Fatalf("the cloud has no machine %s", id)
	}
	return &w.cloud.Machines[i]
}

func (w *world) setPower(m *cloud.Machine, power cloud.Power) {
	m.Parking.Power, m.Parking.Changed, m.State = power, w.now.Add(w.skew), cloud.Stopped
	if power == cloud.Allocated {
		m.State = cloud.Running
	}
	if power == cloud.Starting {
		m.Failure = nil
	}
}

func (w *world) parkingSettings(m *cloud.Machine) settings {
	power := func(p cloud.Power) func(string) { return func(string) { w.setPower(m, p) } }
	return settings{
		"on": power(cloud.Allocated), "deallocating": power(cloud.Deallocating),
		"deallocated": power(cloud.Deallocated), "starting": power(cloud.Starting),
		"outdated": setFlag(&m.Parking.Outdated), "exempt": setFlag(&m.Parking.Exempt), "dropped": setFlag(&m.DeleteDropped),
	}
}

// setNode replaces the cluster's Node of that name.
func (w *world) setNode(args words) {
	node := &cloud.Node{Name: args[0], ProviderID: args[0]}
	w.nodes[node.Name] = node
	w.apply(args[1:], settings{
		"tainted": setFlag(&node.Tainted), "ready": setFlag(&node.Ready),
		"of":     func(id string) { node.ProviderID = id },
		"absent": func(string) { delete(w.nodes, node.Name) },
	})
}
