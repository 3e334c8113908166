package group

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/placeholder"
)

// Status is the state of a group, for an operator.
type Status struct {
	placeholder.Summary
	// Desired is the cloud's size, in its units.
	Desired int
	ReadAt  time.Time
	// ReadErr is why the latest attempt to read failed, if it did.
	ReadErr error
	// Unreadable says that reads keep failing, so that the group is offered no room.
	Unreadable bool
	Parks      bool
	// Pause and Frozen are those of cloud.Group.
	Pause  cloud.Pause
	Frozen string
	// ProtectedSince is since when there have been flags for us to clear, or zero.
	ProtectedSince time.Time
	// ShieldDenied says that flags cannot be set, and StrayFlags that ours cannot be cleared.
	ShieldDenied, StrayFlags bool
}

// Status counts as the given client would see things, and changes nothing. Its bounds leave out
// the holds that pass by themselves.
func (g *Group) Status(now time.Time, client placeholder.Caller) Status {
	c := g.capacity.Status()
	desired := c.Size
	if g.IsOutline() {
		desired = g.last.Desired
	}
	summary := g.view.Summarize(now, client)
	if summary.Foreign {
		summary.Min = summary.Target
		summary.Max = summary.Target
	}
	summary.Bounds = g.pauseBounds(summary.Bounds, summary.Target)
	return Status{
		Summary: summary, Pause: g.last.Pause, Frozen: g.last.Frozen,
		Desired: desired, ReadAt: g.readAt, ReadErr: g.readErr, Unreadable: g.isUnreadable(), Parks: g.Parks(),
		ProtectedSince: c.FlaggedSince, ShieldDenied: c.Denied != nil, StrayFlags: len(c.Uncleared) > 0,
	}
}

// Entries describes the slots and the machines, with the given client's deadlines.
func (g *Group) Entries(now time.Time, client placeholder.Caller) []placeholder.Entry {
	return g.view.Entries(now, client)
}

// Findings are what an operator should know. nodesDenied is why Nodes may not be deleted, or nil.
func (g *Group) Findings(nodesDenied error) []cloud.Finding {
	findings := slices.Concat(g.last.Findings, g.optionFindings)
	add := func(severity cloud.Severity, problem, remedy string) {
		findings = append(findings, cloud.Finding{Severity: severity, Problem: problem, Remedy: remedy})
	}
	if g.view.Foreign() {
		add(cloud.Error, "the group has machines that are over an hour old, and none has a Node in this cluster, so it is "+
			"probably another cluster's; it is shown at a fixed size, and nothing in it is deleted",
			"narrow --node-group-auto-discovery or --nodes; if the group is this cluster's, "+
				"tag it scaleshim-owned=true until its dead machines are replaced, or make one of them join under its own provider ID")
	}
	if pause := g.last.Pause.String(); pause != "" {
		add(cloud.Info, "the group is paused by its tag "+cloud.PauseTag+"="+pause, "to resume, remove the tag")
	}
	c := g.capacity.Status()
	if c.Unlisted {
		add(cloud.Info, "the cloud's listing lacks machines that may still be working, so the size is not lowered for now", "")
	}
	if c.Denied != nil {
		add(cloud.Warning, "machines cannot be protected from scale-in, so capacity that did not arrive stays in the size "+
			"unless the group is empty: "+text.Brief(c.Denied), "allow autoscaling:SetInstanceProtection in the IAM policy")
	}
	if n := len(c.Uncleared); n > 0 {
		// It gives no command. Clearing a flag by hand while the size is below the machines lets AWS pick a victim.
		add(cloud.Warning, fmt.Sprintf("the protection from scale-in that scaleshim set on %s cannot be cleared, "+
			"and holds up instance refreshes and upgrades: %s: %s",
			text.Count(n, "machine"), text.Brief(c.ClearErr), strings.Join(c.Uncleared, ", ")),
			"allow autoscaling:SetInstanceProtection in the IAM policy; scaleshim tries again every minute")
	}
	if n := len(g.WaitingDeletes()); n > 0 {
		add(cloud.Info, fmt.Sprintf("deletes that were answered OK have yet to be made, for %s; they wait while the cloud "+
			"is replacing machines, for five minutes at most", text.Count(n, "machine")), "")
	}
	return append(findings, g.parkingFindings(nodesDenied)...)
}

func (g *Group) parkingFindings(denied error) (findings []cloud.Finding) {
	const grant = "let the pod's service account, or the user of --kubeconfig, get and delete Nodes"
	add := func(severity cloud.Severity, problem, remedy string) {
		findings = append(findings, cloud.Finding{Severity: severity, Problem: problem, Remedy: remedy})
	}
	lot := g.lot.Status()
	switch {
	case !g.last.Parks:
	case !g.Parks():
		add(cloud.Warning, "the group asks for parking, which this server was built without, so scale-down deletes its machines",
			"set Parking in the server's options")
	case denied != nil:
		add(cloud.Error, "parking is refused, so scale-down deletes machines: "+text.Brief(denied), grant)
	case lot.GetErr != nil:
		add(cloud.Warning, "Nodes cannot be read, so machines are bought instead of starting parked ones",
			"restore the route to the API server, and "+grant)
	case lot.DeleteErr != nil:
		add(cloud.Warning, "the Node of a parked machine cannot be deleted, so machines are bought instead of starting it", grant)
	}
	if lot.Blocked > 0 {
		add(cloud.Warning, fmt.Sprintf("a parked machine is not started, since a Node with another provider ID has its name (%d in all)", lot.Blocked),
			"delete that Node if it is stale, or else the parked machine")
	}
	return findings
}
