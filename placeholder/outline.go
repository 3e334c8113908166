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
	v.outline.size = size
	v.supply.Min = least
	v.supply.Max = most
	if v.outline.nodes == nil {
		v.outline.nodes = make(map[string]bool)
	}
}

// covers reports whether a Node that points to the group is taken for one of its unread machines.
func (o outline) covers(node Node) bool { return o.nodes != nil && node.Kind == Real }

func (o outline) noteNode(node Node) {
	if len(o.nodes) < o.size {
		o.nodes[node.ProviderID] = true
	}
}

// Unclear reports whether only another reading can tell if machines are booting, or another cluster's:
// some have no Node, and either they or their ages have not been read.
func (v *View) Unclear(now time.Time) bool {
	if len(v.outline.nodes) < v.outline.size {
		return true
	}
	undatedAndNodeless := func(m *machine) bool { return m.isLive() && !m.isRegistered() && v.isOfUnknownAge(now, m) }
	return v.supply.LaunchesUnread && slices.ContainsFunc(v.members, undatedAndNodeless)
}
