package group

import (
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/naming"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/placeholder"
)

// The reads below answer from memory, and never lead to a call. They do teach the view what a
// caller has been shown, and may leave events for Take.

// Bounds are what the caller may do just now.
func (g *Group) Bounds(now time.Time, caller placeholder.Caller) placeholder.Bounds {
	g.view.NoteBoundsAsked(caller)
	bounds := g.view.Bounds(caller)
	target := g.view.Target(now, placeholder.Caller{})
	return g.withoutRefusals(now, g.pauseBounds(bounds, target), target)
}

// Target is the size that the group has or is waiting for, as the caller is shown it.
func (g *Group) Target(now time.Time, caller placeholder.Caller) int {
	g.view.NoteTargetAsked(caller)
	return g.view.Target(now, caller)
}

// Instances lists the machines and the placeholders.
func (g *Group) Instances(now time.Time, caller placeholder.Caller) []placeholder.Instance {
	return g.view.ShowInstances(now, caller)
}

// Options returns the group's overrides, and whether the caller is to be told of them.
func (g *Group) Options(now time.Time, caller placeholder.Caller) (nodetemplate.Options, bool) {
	g.view.NoteOptionsAsked(caller)
	return g.view.Options(now, caller)
}

// Resolve reports whether a Node belongs to the group, and notes that a real one has registered.
// If it returns an event, that must be the next step.
func (g *Group) Resolve(now time.Time, caller placeholder.Caller, node placeholder.Node) (found bool, next Event) {
	g.view.NoteNode(now, caller, node)
	found = g.view.Owns(node)
	if node.Kind != placeholder.Real {
		return found, nil
	}
	g.lot.NoteNode(now, node.MachineID(), node.Name)
	if g.orders.IsEmpty() {
		return found, nil
	}
	key := supply.Key(node.MachineID())
	if order := g.orders.Find(key); order != nil && order.Unregistered {
		return found, Joined{key}
	}
	return found, nil
}

// Names are what Nodes may call the group's machines.
func (g *Group) Names() []naming.Machine { return g.view.Names() }

// Cluster is what the tags of a group with Nodes call this cluster, or empty.
func (g *Group) Cluster() string {
	if !g.view.HasNode() {
		return ""
	}
	return g.last.Cluster
}

// Vouch takes the Cluster of every group (rule "the foreign group").
func (g *Group) Vouch(ours map[string]bool) {
	namesOurCluster := g.last.Cluster != "" && ours[g.last.Cluster]
	g.view.NoteTags(g.last.Owned || namesOurCluster)
}

// Adoptable is how much capacity is in flight that is not the caller's own.
func (g *Group) Adoptable(now time.Time, caller placeholder.Caller) int {
	return g.view.Adoptable(now, caller)
}

// IsOutline reports whether the group's machines have yet to be read. It takes no request until they are.
func (g *Group) IsOutline() bool { return g.last.Outline != "" }

// Unclear reports whether only a poll can tell what the machines without Nodes are.
func (g *Group) Unclear(now time.Time) bool { return g.view.Unclear(now) }

// MayBeBooting reports whether the caller could adopt some of those.
func (g *Group) MayBeBooting(now time.Time, caller placeholder.Caller) bool {
	return g.last.UndatedAge < g.view.ProvisionTime(caller) && g.Unclear(now)
}

// Undecided reports whether the caller has asked for capacity of which the cloud has said neither yes nor no.
func (g *Group) Undecided(caller placeholder.Caller) bool { return g.view.Undecided(caller) }

// ProvisionTime is how long the caller waits for a machine of this group.
func (g *Group) ProvisionTime(caller placeholder.Caller) time.Duration {
	return g.view.ProvisionTime(caller)
}

// Forget drops what is known about a connection that has closed.
func (g *Group) Forget(callerID uint64) {
	g.view.Forget(callerID)
	if g.lead.caller.ID == callerID && g.lead.caller.IsClient() {
		g.lead.until = time.Time{}
	}
}

// Take returns the events that reads have caused.
func (g *Group) Take() []news.Event { return g.view.Take() }

// PollPause returns the time that should pass between two polls, or false if listings will do.
func (g *Group) PollPause(now time.Time) (pause time.Duration, wanted bool) {
	traits := g.config.Traits
	moved, inFlight := g.view.InFlight(now)
	stuckFor := now.Sub(moved) - briskFor
	progress := g.capacity.Progress()
	if progress.Lagging {
		return min(timers.Moment, traits.PollEvery), true
	}
	if progress.Watching || g.failedReads > 0 || g.lot.Moving() || (inFlight && stuckFor <= 0) {
		return traits.PollEvery, true
	}
	if slowed := traits.PollEvery * (2 + stuckFor/slowEvery); inFlight && slowed < traits.ListEvery {
		return slowed, true
	}
	return traits.ListEvery, progress.Waiting
}

// A group is polled at the backend's full rate for briskFor after it last moved, which is longer
// than clouds take to give up on a launch. From then on the pause grows by that rate's pause every slowEvery.
const (
	briskFor  = timers.FirstBackoff
	slowEvery = timers.Loop / 2
)

// Busy reports whether a stop would leave work undone.
func (g *Group) Busy() bool { return g.capacity.Progress().Busy || g.growing != nil }

// Parks reports whether scale-down parks the group's machines.
func (g *Group) Parks() bool { return g.last.Parks && g.config.Parking != nil }

// Check returns an error if the group contradicts itself, which is a bug.
func (g *Group) Check() error { return errors.Join(g.view.Check(), g.capacity.Check()) }
