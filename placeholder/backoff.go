package placeholder

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// owedBackoff is a backoff that the autoscaler should have taken and did not (rule "owed backoff").
// Refusing its next increase is the only way left to make it back off, and saves it a second timeout.
type owedBackoff struct {
	// reason is nil if nothing is owed.
	reason *cloud.Failure
	at     time.Time
	// backedOff is the client and loop in which the autoscaler last did back off.
	// One backoff covers the whole group, so nothing is owed for that loop.
	backedOff struct{ caller, loop uint64 }
}

func (v *View) owes(now time.Time) bool {
	return v.owedBackoff.reason != nil && now.Sub(v.owedBackoff.at) < timers.FirstBackoff
}

// owe notes that the caller has deleted capacity that never arrived.
func (v *View) owe(now time.Time, caller Caller, c *claim, reason *cloud.Failure) {
	switch seen := c.seenBy(caller); {
	case !caller.IsClient():
	case c.ownedBy(caller) && (seen.sawError || seen.timedOut):
		v.noteBackoff(caller)
	case v.owedBackoff.backedOff.caller != caller.ID || v.owedBackoff.backedOff.loop != caller.Loop:
		v.owedBackoff.reason, v.owedBackoff.at = reason, now
	}
}

func (v *View) noteBackoff(caller Caller) {
	v.owedBackoff = owedBackoff{}
	v.owedBackoff.backedOff.caller, v.owedBackoff.backedOff.loop = caller.ID, caller.Loop
}

// noteTimeout handles the decrease with which autoscaler 1.36 follows a backoff
// by its own clock. No backoff is owed for the machines that it goes on to delete.
func (v *View) noteTimeout(caller Caller) {
	for _, m := range v.members {
		if m.ownedBy(caller) && !m.isRegistered() {
			m.viewOf(caller).timedOut = true
		}
	}
}

// unseenError returns an error that the caller has not seen only because its listing
// is cached. After an increase it would list the group, blame the new request for
// that error, and stop watching what it had just bought for a whole provision time.
// So the increase is refused instead.
func (v *View) unseenError(now time.Time, caller Caller, a adoption) *cloud.Failure {
	if !caller.IsClient() || v.ownership.foreign {
		return nil
	}
	l := v.newListing(now, caller)
	for _, s := range v.slots {
		switch {
		case s.seenBy(caller).sawError:
		case v.overdue(now, caller, &s.claim):
			// Adopting it would not help: the caller has stopped counting on it.
			return cmp.Or(s.failure, v.launchTimeout(caller))
		case s.failure != nil && l.due(&s.claim, s.failedAt) && !s.ownedBy(caller) && !slices.Contains(a.slots, s):
			return s.failure
		}
	}
	for _, m := range v.members {
		if !m.isLive() || m.isRegistered() || m.undeletable(now) || m.ownedBy(caller) || m.seenBy(caller).sawError {
			continue
		}
		m.checkForNode(now, caller)
		if failure := m.reportable(caller); failure != nil && l.due(&m.claim, m.failedAt) {
			return failure
		}
	}
	return nil
}
