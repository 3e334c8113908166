package placeholder

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/timers"
)

// A group is suspect with foreignMachines that have run for foreignAge, and no Node.
const (
	foreignMachines = 2
	foreignAge      = 4 * timers.Provision
)

// ownership is what shows whether the group is this cluster's (rule "the foreign group").
type ownership struct {
	// hasNode says that one of its machines has registered. That settles it.
	hasNode bool
	// foreign says that it is suspect, and an autoscaler has been through all Nodes.
	foreign bool
}

// isEstablished reports whether a machine would long have joined its cluster. One of
// unknown age is older than the cloud's record of launches.
func (v *View) isEstablished(now time.Time, m *machine) bool {
	return m.isLive() && m.State == cloud.Running && now.Sub(m.launched) > foreignAge
}

// Suspect reports whether the group may be another cluster's.
func (v *View) Suspect(now time.Time) bool {
	return !v.ownership.hasNode && count(v.members, func(m *machine) bool { return v.isEstablished(now, m) }) >= foreignMachines
}

// Foreign is the last verdict of judgeForeign.
func (v *View) Foreign() bool { return v.ownership.foreign }

// judgeForeign reports whether the group seems to be another cluster's. The verdict comes from a
// caller that has finished a loop, and then holds for all.
func (v *View) judgeForeign(caller Caller) bool {
	if v.ownership.hasNode {
		return false
	}
	now := v.supply.ReadAt
	checked := func(m *machine) bool { return v.isEstablished(now, m) && caller.hasLoopedSince(m.firstRead) }
	v.ownership.foreign = v.ownership.foreign && v.Suspect(now) || count(v.members, checked) >= foreignMachines
	return v.ownership.foreign
}
