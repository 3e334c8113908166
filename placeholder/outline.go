package placeholder

import (
	"slices"
	"time"
)

// outline is a group whose machines have not been read yet (rule "outlines"). The first Sync ends it.
type outline struct {
	size int
	// nodes has the provider IDs of its real Nodes. It is nil unless the group is an outline.
	nodes map[string]bool
}

// Outline shows a group that has had no Sync at its size, with no instances.
func (v *View) Outline(size, least, most int) {
	v.outline.size, v.supply.Min, v.supply.Max = size, least, most
	if v.outline.nodes == nil {
		v.outline.nodes = make(map[string]bool)
	}
}

// resolveInOutline takes a Node that points to the group for one of its machines.
func (v *View) resolveInOutline(node Node) bool {
	if v.outline.nodes == nil || node.Kind != Real {
		return false
	}
	if len(v.outline.nodes) < v.outline.size {
		v.outline.nodes[node.ProviderID] = true
	}
	v.ownership = ownership{hasNode: true}
	return true
}

// Unclear reports whether only another reading can tell if machines are booting, or another cluster's:
// some have no Node, and either they or their ages have not been read.
func (v *View) Unclear(now time.Time) bool {
	return len(v.outline.nodes) < v.outline.size || v.supply.LaunchesUnread &&
		slices.ContainsFunc(v.members, func(m *machine) bool { return m.isLive() && !m.isRegistered() && v.isOfUnknownAge(now, m) })
}
