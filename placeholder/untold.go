package placeholder

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// untold returns an error that the caller has not seen only because its listing is
// cached. An increase would make it list the group, charge that error to the new
// request and close the request. It would then count on what it had just bought,
// unwatched, for another provision time, so the increase is refused instead.
func (l *Ledger) untold(now time.Time, caller Caller, a adoption) *cloud.Failure {
	if !caller.IsClient() {
		return nil
	}
	v := view{ledger: l, now: now, caller: caller, holdSince: l.holdSince(now, caller)}
	for _, s := range l.slots {
		switch {
		case s.seenBy(caller).sawError:
		case l.overdue(now, caller, &s.claim):
			// Adopting it would not help: the caller has stopped counting on it.
			return cmp.Or(s.failure, l.launchTimeout(caller))
		case s.failure != nil && v.due(&s.claim, s.failed) && !s.ownedBy(caller) && !slices.Contains(a.slots, s):
			return s.failure
		}
	}
	for _, m := range l.listed {
		if !m.live() || m.isRegistered() || m.refused || m.ownedBy(caller) || m.seenBy(caller).sawError {
			continue
		}
		m.vet(caller)
		if failure := m.reportable(caller); failure != nil && v.due(&m.claim, m.failed) {
			return failure
		}
	}
	return nil
}
