package placeholder

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// holdSince returns the time such that failures known only after it are not
// listed yet (rule "partial fill"). An error backs the whole group off, and autoscaler 1.36
// then stops counting the group's booting nodes and buys them all again.
func (v *View) holdSince(now time.Time, caller Caller) time.Time {
	booting := func(m *machine) bool {
		if !m.promising(now) || !v.isYoung(now, caller, m) {
			return false
		}
		if m.isRegistered() {
			return m.startup != nil || now.Sub(m.nodeSince) < timers.Ready
		}
		// A machine that follows one that died is the failure going on, not part of a fill.
		retry := m.origin == unwanted || m.deaths() > 0
		return !retry
	}
	if v.supply.Launching || slices.ContainsFunc(v.members, booting) {
		return now.Add(-v.config.PartialFillWait)
	}
	return now
}
