package placeholder

import (
	"slices"
	"time"
)

// readyGrace is the time that a Node is given to become Ready once registered.
const readyGrace = 30 * time.Second

// holdSince returns the time such that failures known only after it are not
// listed yet (rule "partial fill"). An error backs the whole group off, and autoscaler 1.36
// then stops counting the group's booting nodes and buys them all again.
func (l *Ledger) holdSince(now time.Time, caller Caller) time.Time {
	booting := func(m *machine) bool {
		// A machine that follows one that died is the failure going on, not part of a fill.
		retry := !m.isRegistered() && (m.origin == unwanted || m.deaths() > 0)
		return !retry && m.promising() && m.young(now, caller) && (!m.isRegistered() || now.Sub(m.nodeSince) < readyGrace)
	}
	if l.group.Launching || slices.ContainsFunc(l.listed, booting) {
		return now.Add(-l.config.PartialFillWait)
	}
	return now
}
