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
	// tagged says that its tags show it to be ours, for as long as they do.
	tagged bool
	// foreign says that it is suspect, and an autoscaler has been through all Nodes.
	// It is never set together with either of the above.
	foreign bool
}

func (o *ownership) noteNode() {
	o.hasNode = true
	o.foreign = false
}

func (o *ownership) isOurs() bool { return o.hasNode || o.tagged }

// HasNode reports whether one of the group's machines has ever had a Node in this cluster.
func (v *View) HasNode() bool { return v.ownership.hasNode }

// NoteTags records whether the group's tags show it to be this cluster's.
func (v *View) NoteTags(ours bool) {
	v.ownership.tagged = ours
	if ours {
		v.ownership.foreign = false
	}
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
	if v.ownership.isOurs() {
		return false
	}
	return count(v.members, func(m *machine) bool { return v.isEstablished(now, m) }) >= foreignMachines
}

// Foreign reports whether the group has been judged to be another cluster's.
func (v *View) Foreign() bool { return v.ownership.foreign }

// judgeForeign decides whether the group is another cluster's. That takes a caller that has finished
// a loop, and then holds for all callers, for as long as the group is suspect.
func (v *View) judgeForeign(caller Caller) {
	if v.ownership.isOurs() {
		return
	}
	now := v.supply.ReadAt
	oldAndNodeless := func(m *machine) bool {
		return v.isEstablished(now, m) && !v.isOfUnknownAge(now, m) && caller.hasLoopedSince(m.firstRead)
	}
	stillSuspect := v.ownership.foreign && v.Suspect(now)
	v.ownership.foreign = stillSuspect || count(v.members, oldAndNodeless) >= foreignMachines
}
