package placeholder

import (
	"strings"
	"time"
)

// Node is a Node that a caller has named.
type Node struct {
	ProviderID string
	Kind       NodeKind
	// Name is set for a Real one.
	Name string
	// HasGPULabel says that it has the label by which the autoscaler knows a GPU Node.
	HasGPULabel bool
}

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
	default:
		if m.id() != node.ProviderID {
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
	case m.hidden:
		// With no group, the Node keeps its taint when the autoscaler restarts (rule "parking").
		return false
	default:
		// The Node of a machine that is going lingers. The autoscaler would count it against
		// a target that has fallen, or take it for the replacement (rule "deletes").
		return m.isLive()
	}
}

// Named returns the provider ID of the live machine that a Node is named after, with or without a domain.
func (v *View) Named(nodeName string) (providerID string, found bool) {
	host, _, _ := strings.Cut(nodeName, ".")
	for _, m := range v.members {
		if host != "" && m.NodeName == host && m.isLive() {
			return m.id(), true
		}
	}
	return "", false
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
