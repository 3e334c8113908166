package placeholder

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	// A group is suspect with foreignMachines that have run for foreignAge, and no Node.
	foreignMachines = 2
	foreignAge      = time.Hour
)

// ownership is what shows whether the group is this cluster's (rule "the foreign group").
type ownership struct {
	// hasNode says that one of its machines has registered. That settles it.
	hasNode bool
	// foreign says that it is suspect, and an autoscaler has been through all Nodes.
	foreign bool
}

// established reports whether a machine would long have joined its cluster. One of
// unknown age is older than the cloud's record of launches.
func (l *Ledger) established(m *machine) bool {
	return m.isLive() && m.State == cloud.Running && l.readAt.Sub(m.launched) > foreignAge
}

func (l *Ledger) suspect() bool {
	return !l.ownership.hasNode && count(l.listed, l.established) >= foreignMachines
}

// Foreign reports whether the group seems to be another cluster's. It is not a pure read:
// the verdict comes from a caller that has finished a loop, and then holds for all.
func (l *Ledger) Foreign(caller Caller) bool {
	if l.ownership.hasNode {
		return false
	}
	checked := func(m *machine) bool {
		return l.established(m) && caller.Loop > 1 && !m.firstRead.After(caller.Previous)
	}
	// A listing that omits the machines must not clear the verdict.
	stands := l.ownership.foreign && (l.suspect() || l.knownUnlisted() > 0)
	l.ownership.foreign = stands || count(l.listed, checked) >= foreignMachines
	return l.ownership.foreign
}
