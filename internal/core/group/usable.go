package group

import (
	"time"

	"github.com/scaleshim/scaleshim/placeholder"
)

// The methods below join the view of the cluster to the group. Like the other reads, they never lead to a call.

// LookAtNodes follows the Nodes of new machines, at the start of a client's loop (rule "usable").
func (g *Group) LookAtNodes(now time.Time, caller placeholder.Caller, sight placeholder.Sight) {
	g.view.LookAtNodes(now, caller, sight)
}

// LookAtNode takes the first look at a Node that Resolve has just found.
func (g *Group) LookAtNode(now time.Time, caller placeholder.Caller, node placeholder.Node, sight placeholder.Sight) {
	g.view.LookAtNode(now, caller, node, sight)
}

// HoldsBack reports whether the caller is to be told that such a Node has no group (rule "holding back").
func (g *Group) HoldsBack(caller placeholder.Caller, node placeholder.Node) bool {
	return g.view.HoldsBack(caller, node)
}

// NoteBackedOff records that the autoscaler's own status shows a backoff of the group.
func (g *Group) NoteBackedOff() { g.view.NoteBackedOff() }

// OptionsMislead reports whether the group has options that make the caller misjudge a starting Node.
func (g *Group) OptionsMislead(caller placeholder.Caller) bool { return g.view.OptionsMislead(caller) }
