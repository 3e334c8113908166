package placeholder

import (
	"cmp"
	"slices"
	"time"
)

// maxFailedStarts show that a parked machine is of no more use.
const maxFailedStarts = 3

// whyRetire says why a parked machine is no longer worth keeping, if it is not.
func (l *Ledger) whyRetire(now time.Time, m *machine) string {
	switch {
	case m.Parking.Outdated:
		return "parked on an old model"
	case now.Sub(m.parking.since) > l.config.MaxParkedAge:
		return "parked for too long"
	case m.parking.start.failures >= maxFailedStarts:
		return "parked, and cannot be started"
	}
	return ""
}

// AddRetired plans the delete of parked machines that are not to be kept (rule "retirement"),
// and reports whether there are any. They go by ID, never by a lower size.
func (b *Batch) AddRetired(now time.Time) bool {
	l, before := b.ledger, len(b.entries)
	// A delete could cancel an operation that is under way.
	busy := func(m *machine) bool { return m.isParking() || m.isParked() && !m.isIdle() }
	if !l.group.Parks || l.ownership.foreign || l.suspect() || l.group.Launching || slices.ContainsFunc(l.listed, busy) {
		return false
	}
	machines := slices.DeleteFunc(slices.Clone(l.listed), func(m *machine) bool { return !m.isParked() })
	slices.SortStableFunc(machines, func(a, b *machine) int { return b.parking.since.Compare(a.parking.since) })
	kept := 0
	for _, m := range machines {
		reason := l.whyRetire(now, m)
		if reason == "" {
			if kept++; kept <= l.config.MaxParked {
				continue
			}
		}
		// An autoscaler may have asked about a Node that the last look did not find.
		givenUp := m.parking.oldNode.state == nodeTainted || m.parking.oldNode.state == nodeAbsent && !m.checkIsDue(now)
		if givenUp && m.isIdle() && !m.undeletable() {
			_, _ = b.add(batchEntry{machine: m, retired: cmp.Or(reason, "too many are parked")})
		}
	}
	return len(b.entries) > before
}
