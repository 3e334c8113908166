package placeholder

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// owedFor is the autoscaler's first backoff, which a refusal stands in for.
const owedFor = 5 * time.Minute

// owedBackoff is a backoff that the autoscaler should have taken and did not (rule "owed backoff").
type owedBackoff struct {
	// reason is nil if nothing is owed.
	reason *cloud.Failure
	at     time.Time
	// backedOff is the client and loop in which the autoscaler last did back off.
	// One backoff covers the whole group, so nothing is owed for that loop.
	backedOff struct{ caller, loop uint64 }
}

// refuseOnce refuses an increase if a backoff is owed, once. A refusal is the
// only way left to make the autoscaler back off, and saves it a second timeout.
func (l *Ledger) refuseOnce(now time.Time, caller Caller) error {
	if !caller.IsClient() || !l.owes(now) {
		return nil
	}
	reason := l.owedBackoff.reason
	l.owedBackoff = owedBackoff{}
	l.emit(Event{Kind: BackoffOwed, Count: 1, Failure: reason})
	return fmt.Errorf("%w: %w", ErrOwedBackoff, reason)
}

func (l *Ledger) owes(now time.Time) bool {
	return l.owedBackoff.reason != nil && now.Sub(l.owedBackoff.at) < owedFor
}

// owe notes that the caller has deleted capacity that never arrived.
func (l *Ledger) owe(now time.Time, caller Caller, c *claim, reason *cloud.Failure) {
	switch seen := c.seenBy(caller); {
	case !caller.IsClient():
	case c.ownedBy(caller) && (seen.sawError || seen.timedOut):
		l.noteBackoff(caller)
	case l.owedBackoff.backedOff.caller != caller.ID || l.owedBackoff.backedOff.loop != caller.Loop:
		l.owedBackoff.reason, l.owedBackoff.at = reason, now
	}
}

func (l *Ledger) noteBackoff(caller Caller) {
	l.owedBackoff = owedBackoff{}
	l.owedBackoff.backedOff.caller, l.owedBackoff.backedOff.loop = caller.ID, caller.Loop
}

// noteTimeout handles the decrease with which autoscaler 1.36 follows a backoff
// by its own clock. No backoff is owed for the machines that it goes on to delete.
func (l *Ledger) noteTimeout(caller Caller) {
	for _, m := range l.listed {
		if m.ownedBy(caller) && !m.isRegistered() {
			m.viewOf(caller).timedOut = true
		}
	}
}

// unseenError returns an error that the caller has not seen only because its listing
// is cached. After an increase it would list the group, blame the new request for
// that error, and stop watching what it had just bought for a whole provision time.
// So the increase is refused instead.
func (l *Ledger) unseenError(now time.Time, caller Caller, a adoption) *cloud.Failure {
	if !caller.IsClient() || l.ownership.foreign {
		return nil
	}
	v := view{ledger: l, now: now, caller: caller, holdSince: l.holdSince(now, caller)}
	for _, s := range l.slots {
		switch {
		case s.seenBy(caller).sawError:
		case l.overdue(now, caller, &s.claim):
			// Adopting it would not help: the caller has stopped counting on it.
			return cmp.Or(s.failure, l.launchTimeout(caller))
		case s.failure != nil && v.due(&s.claim, s.failedAt) && !s.ownedBy(caller) && !slices.Contains(a.slots, s):
			return s.failure
		}
	}
	for _, m := range l.listed {
		if !m.isLive() || m.isRegistered() || m.undeletable() || m.ownedBy(caller) || m.seenBy(caller).sawError {
			continue
		}
		m.checkForNode(now, caller)
		if failure := m.reportable(caller); failure != nil && v.due(&m.claim, m.failedAt) {
			return failure
		}
	}
	return nil
}
