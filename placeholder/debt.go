package placeholder

import (
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// debtLasts is the autoscaler's first backoff, which a debt stands in for.
const debtLasts = 5 * time.Minute

// debt is a backoff that the autoscaler should have taken and did not (rule 10).
type debt struct {
	// reason is nil if nothing is owed.
	reason *cloud.Failure
	at     time.Time
	// backedOff is the client and loop in which the autoscaler last did back off.
	// One backoff covers the whole group, so that loop runs up no debt.
	backedOff struct{ caller, loop uint64 }
}

// collectDebt refuses an increase if a backoff is owed, once. A refusal is the
// only way left to make the autoscaler back off, and saves it a second timeout.
func (l *Ledger) collectDebt(now time.Time, caller Caller) error {
	if !caller.IsClient() || !l.owes(now) {
		return nil
	}
	reason := l.debt.reason
	l.debt = debt{}
	l.emit(Event{Kind: BackoffOwed, Count: 1, Failure: reason})
	return fmt.Errorf("%w: %w", ErrOwedBackoff, reason)
}

func (l *Ledger) owes(now time.Time) bool {
	return l.debt.reason != nil && now.Sub(l.debt.at) < debtLasts
}

// owe notes that the caller has deleted capacity that never arrived.
func (l *Ledger) owe(now time.Time, caller Caller, c *claim, reason *cloud.Failure) {
	switch seen := c.seenBy(caller); {
	case !caller.IsClient():
	case c.ownedBy(caller) && (seen.sawError || seen.timedOut):
		l.noteBackoff(caller)
	case l.debt.backedOff.caller != caller.ID || l.debt.backedOff.loop != caller.Loop:
		l.debt.reason, l.debt.at = reason, now
	}
}

func (l *Ledger) noteBackoff(caller Caller) {
	l.debt = debt{}
	l.debt.backedOff.caller, l.debt.backedOff.loop = caller.ID, caller.Loop
}

// noteTimeout handles the decrease with which autoscaler 1.36 follows a backoff
// by its own clock. The machines that it goes on to delete are paid for.
func (l *Ledger) noteTimeout(caller Caller) {
	for _, m := range l.listed {
		if m.ownedBy(caller) && !m.isRegistered() {
			m.sight(caller).timedOut = true
		}
	}
}
