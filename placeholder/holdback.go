package placeholder

import (
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// hold says whether a starting Node maps to no group (rule "holding back"). The autoscaler then goes on
// counting its machine as upcoming. It only moves forward.
type hold uint8

const (
	notHeld hold = iota
	held
	released
)

// wouldBeMisjudged reports whether the autoscaler would stop waiting for a Node that is not usable, and buy
// another. It counts an ordinary starting Node rightly.
func (v *View) wouldBeMisjudged(caller Caller, m *machine, look Look) bool {
	// It takes such a Node for complete as soon as it is Ready.
	lacksDevice := len(m.startup.lacks) > 0
	// It takes an old Node that is NotReady for broken. A machine from a warm pool can have one.
	olderThanLaunch := !look.Created.IsZero() && look.Created.Before(m.launched.Add(-timers.Jitter))
	// With the group's options, it takes any Node that is NotReady for broken.
	return lacksDevice || olderThanLaunch || v.hasWindow(caller)
}

// HoldsBack reports whether the caller is to be told that one of the group's Nodes has no group.
func (v *View) HoldsBack(caller Caller, node Node) bool {
	m := v.machineOf(node)
	if node.Kind != Real || m == nil || m.startup == nil || m.startup.hold != held {
		return false
	}
	// In the handover, the target leaves the machine out until the caller adopts it. If the caller
	// met the Node meanwhile, it could copy it as the group's template, without its device.
	return m.ownedBy(caller) || caller.Handover
}

// releaseNodes ends every hold.
func (v *View) releaseNodes() {
	for _, m := range v.members {
		if m.startup != nil {
			m.startup.hold = released
		}
	}
}
