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
	// takenIn is the loop in which the autoscaler last did back off.
	takenIn loopID
}

func (v *View) owes(now time.Time) bool {
	return v.owedBackoff.reason != nil && now.Sub(v.owedBackoff.at) < timers.FirstBackoff
}

// noteGivenUp follows the caller's delete of capacity that never arrived.
func (v *View) noteGivenUp(now time.Time, caller Caller, c *claim, reason *cloud.Failure) {
	seen := c.seenBy(caller)
	switch {
	case !caller.IsClient():
		// Only an autoscaler backs off.
	case c.ownedBy(caller) && (seen.sawError || seen.timedOut):
		// Its own request has failed, so it has backed off by itself.
		v.owedBackoff = owedBackoff{takenIn: caller.loop()}
	case v.owedBackoff.takenIn == caller.loop():
		// One backoff covers the whole group.
	default:
		v.owe(now, reason)
	}
}

// mayHaveLostItsNode reports whether a machine without a Node is no sign of a failed launch. It was past
// its time to join when the caller first saw it, so it may have worked until someone deleted its Node.
func (v *View) mayHaveLostItsNode(caller Caller, m *machine) bool {
	neverRan := m.State == cloud.Creating
	if neverRan || m.ownedBy(caller) {
		return false
	}
	return m.seenBy(caller).shown.Sub(m.launched) > v.ProvisionTime(caller)
}

func (v *View) owe(now time.Time, reason *cloud.Failure) {
	v.owedBackoff.reason = reason
	v.owedBackoff.at = now
}

// NoteBackedOff records that the autoscaler's own status shows a backoff, so that none is owed.
func (v *View) NoteBackedOff() { v.owedBackoff.reason = nil }

// isBackoffDue reports whether the increase is the one to refuse. A refusal would have what is on its
// way bought again in another group, so it is not made while anything is.
func (v *View) isBackoffDue(now time.Time, plan Increase) bool {
	if !plan.caller.IsClient() || !v.owes(now) {
		return false
	}
	awaitsItsOwn := v.awaitedBy(now, plan.caller) > 0
	onlyAdoptsMachines := plan.Added == 0 && len(plan.adoption.machines) > 0
	return !awaitsItsOwn && !onlyAdoptsMachines
}

// noteTimeout handles the decrease with which autoscaler 1.36 follows a backoff
// by its own clock. No backoff is owed for the machines that it was waiting for.
func (v *View) noteTimeout(caller Caller) {
	for _, m := range v.members {
		if !m.ownedBy(caller) || m.isDelivered() {
			continue
		}
		m.viewOf(caller).timedOut = true
		if m.missedDeadline() && v.owedBackoff.reason == m.startup.failure {
			v.NoteBackedOff()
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
			// The caller has dealt with it.
		case v.overdue(now, caller, &s.claim):
			// Adopting it would not help: the caller has stopped counting on it.
			return cmp.Or(s.failure, v.launchTimeout(caller))
		case s.failure == nil || !l.due(&s.claim, s.failedAt):
			// The listing would show no error.
		case !s.ownedBy(caller) && !slices.Contains(a.slots, s):
			// The error is of another request, and this increase does not take the slot over.
			return s.failure
		}
	}
	for _, m := range v.members {
		mayGetError := m.isLive() && !m.isRegistered() && !m.undeletable(now)
		if !mayGetError || m.ownedBy(caller) || m.seenBy(caller).sawError {
			continue
		}
		if failure := m.reportable(caller); failure != nil && l.due(&m.claim, m.failedAt) {
			return failure
		}
	}
	return nil
}
