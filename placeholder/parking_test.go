package placeholder_test

import (
	"fmt"
	"slices"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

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

func (w *world) lookAt(queries []placeholder.NodeQuery) {
	for _, q := range queries {
		if w.unreachable {
			w.NoteNodeUnread(w.now, q)
		} else {
			w.NoteNode(w.now, q, w.nodes[q.Name])
		}
	}
}

// tend does the background work of parking, and checks what it wrote.
func (w *world) tend(want words) {
	var wrote words
	w.lookAt(w.NodesToCheck(w.now))
	w.read(cloud.Check)
	for _, q := range w.NodesToCheck(w.now) {
		if w.MayDeleteNode(w.now, q) {
			delete(w.nodes, q.Name)
			w.NoteNode(w.now, q, nil)
			wrote = append(wrote, "node:"+q.Name)
		}
	}
	dropped := w.DroppedStarts()
	for _, m := range dropped {
		w.setPower(w.machine(m.ProviderID), cloud.Starting)
		wrote = append(wrote, "start:"+m.ProviderID)
	}
	w.StartedAgain(dropped)
	batch := w.PlanRemovals()
	batch.AddDropped(w.now)
	batch.AddRetired(w.now)
	for i, removal := range batch.Removals {
		wrote = append(wrote, w.remove(batch, i)+":"+removal.Machine.ProviderID)
	}
	w.read(cloud.Poll)
	w.want("writes", wrote.String(), want.String())
}

// remove carries out a removal at once, and says how.
func (w *world) remove(batch *placeholder.Batch, i int) string {
	removal := batch.Removals[i]
	if m := w.machine(removal.Machine.ProviderID); batch.Parks(i) {
		w.setPower(m, cloud.Deallocating)
		m.DeleteDropped = false
		batch.Removed(w.now, i, false)
		return "park"
	}
	w.drop(words{removal.Machine.ProviderID})
	if !removal.KeepSize {
		w.cloud.Desired--
	}
	batch.Removed(w.now, i, !removal.KeepSize)
	return "delete"
}

func (w *world) wantCounts(args words) {
	s := w.Summarize(w.now, placeholder.Caller{})
	w.want("counts", fmt.Sprintf("parked=%d starting=%d written-off=%d", s.Parked, s.Starting, s.WrittenOff), args.String())
}
