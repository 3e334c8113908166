package placeholder

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// A group is suspect with foreignMachines that have run for timers.Established, and no Node.
const foreignMachines = 2

// ownership is what shows whether the group is this cluster's (rule "the foreign group").
type ownership struct {
	// hasNode says that one of its machines has registered. That settles it.
	hasNode bool
	// vouched says that its tags show it, for as long as they do.
	vouched bool
	// foreign says that it is suspect, and an autoscaler has been through all Nodes.
	foreign bool
}

// HasNode reports whether one of the group's machines has ever had a Node in this cluster.
func (v *View) HasNode() bool { return v.ownership.hasNode }

// Vouch says whether the group's tags show it to be this cluster's.
func (v *View) Vouch(ours bool) {
	v.ownership.vouched, v.ownership.foreign = ours, v.ownership.foreign && !ours
}

// isEstablished reports whether a machine may have run for long enough to join its cluster. One that has no
// date is older than the cloud's record of launches, unless its age is unknown.
func (v *View) isEstablished(now time.Time, m *machine) bool {
	return m.isLive() && m.State == cloud.Running && now.Sub(m.launched) > timers.Established
}

// isOfUnknownAge reports whether the machine could be young, for all that the cloud has let us read.
func (v *View) isOfUnknownAge(now time.Time, m *machine) bool {
	return v.supply.LaunchesUnread && m.launched.IsZero() && now.Sub(m.firstRead) <= timers.Established
}

// Suspect reports whether the group may be another cluster's.
func (v *View) Suspect(now time.Time) bool {
	return !v.ownership.hasNode && !v.ownership.vouched && count(v.members, func(m *machine) bool { return v.isEstablished(now, m) }) >= foreignMachines
}

// Foreign is the last verdict of judgeForeign.
func (v *View) Foreign() bool { return v.ownership.foreign }

// judgeForeign reports whether the group seems to be another cluster's. The verdict comes from a
// caller that has finished a loop, and then holds for all.
func (v *View) judgeForeign(caller Caller) bool {
	if v.ownership.hasNode || v.ownership.vouched {
		return false
	}
	now := v.supply.ReadAt
	checked := func(m *machine) bool {
		return v.isEstablished(now, m) && !v.isOfUnknownAge(now, m) && caller.hasLoopedSince(m.firstRead)
	}
	v.ownership.foreign = v.ownership.foreign && v.Suspect(now) || count(v.members, checked) >= foreignMachines
	return v.ownership.foreign
}
