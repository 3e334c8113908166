package placeholder

import (
	"cmp"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/naming"
)

// Node is a Node that a caller has named.
type Node struct {
	ProviderID string
	Kind       NodeKind
	// Name is set for a Real one.
	Name string
	// HasGPULabel says that it has the label by which the autoscaler knows a GPU Node.
	HasGPULabel bool
	// Machine is the provider ID of the machine that it is named after, if its own ID is no machine's.
	// Unsure says that this is enough to spare the machine, and not to make the Node the group's.
	Machine string
	Unsure  bool
}

// MachineID is the provider ID of the machine that the Node stands for.
func (n Node) MachineID() string { return cmp.Or(n.Machine, n.ProviderID) }

// NodeKind says what a Node is evidence of.
type NodeKind int

const (
	// Real is a Node of the cluster.
	Real NodeKind = iota
	// Invented is what the autoscaler makes up for an instance that has no Node.
	Invented
	// Bare is a provider ID alone, as a person would type it. It names a machine
	// as a real Node does, but does not show that the machine has registered.
	Bare
)

// NoteNode records that a caller has asked about a Node. A real one registers its machine, which from
// then on is never given an error (rule "registered machines").
func (v *View) NoteNode(now time.Time, caller Caller, node Node) {
	if _, isSlot := GroupOf(node.ProviderID); isSlot || node.Kind != Real {
		return
	}
	switch m := v.machineOf(node); {
	case m == nil && v.outline.covers(node):
		v.outline.noteNode(node)
		v.ownership.noteNode()
	case m == nil:
		// It is not the group's.
	case m.hidden:
		// It is the old Node of a parked machine, and says nothing of the next start.
		v.ownership.noteNode()
	case m.hasAnotherNode(node):
		v.register(now, caller, m)
	default:
		if m.id() != node.ProviderID && !node.Unsure {
			m.spelling = node.ProviderID
		}
		m.named = node
		v.register(now, caller, m)
	}
}

// Owns reports whether a caller is told that a Node belongs to the group.
func (v *View) Owns(node Node) bool {
	if group, isSlot := GroupOf(node.ProviderID); isSlot {
		return group == v.config.Group
	}
	switch m := v.machineOf(node); {
	case m == nil:
		return v.outline.covers(node)
	case node.Kind != Real:
		return true
	case node.Unsure || m.hasAnotherNode(node):
		// The autoscaler could drain this Node, and have the machine of another ended.
		return false
	case m.hidden:
		// With no group, the Node keeps its taint when the autoscaler restarts (rule "parking").
		return false
	default:
		// The Node of a machine that is going lingers. The autoscaler would count it against
		// a target that has fallen, or take it for the replacement (rule "deletes").
		return m.isLive()
	}
}

// hasAnotherNode reports whether a real Node is only named after a machine, which a different Node has claimed.
func (m *machine) hasAnotherNode(node Node) bool {
	isByName := node.Kind == Real && node.Machine != ""
	return isByName && m.named.Name != "" && m.named.Name != node.Name && !m.named.Unsure
}

// Names are those of the machines that resolve to the group, in no order.
func (v *View) Names() []naming.Machine {
	names := make([]naming.Machine, 0, len(v.machines))
	for _, m := range v.machines {
		// One that a caller has deleted may be waiting yet, and come back.
		isGoing := !m.isMember() || m.State == cloud.Leaving
		names = append(names, naming.Machine{
			ProviderID: m.ProviderID, HostName: m.NodeName, ListedAs: m.id(), IsGoing: isGoing, HasNode: m.isRegistered(),
		})
	}
	return names
}

func (v *View) register(now time.Time, caller Caller, m *machine) {
	v.ownership.noteNode()
	if !m.isRegistered() {
		m.node = registered
		m.nodeSince = now
		if m.isLive() {
			v.beginStartup(now, caller, m)
		}
	}
	if caller.IsClient() {
		seen := m.viewOf(caller)
		if seen.registered.IsZero() {
			seen.registered = now
		}
		seen.loop = caller.Loop
	}
}
