package placeholder

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/text"
)

// The cloud's text is cut to these lengths, in bytes.
const (
	maxCode    = 100
	maxMessage = 1024
)

// mark is a point in the history of a group's failures (rule "errors"). It is on the
// cloud's clock, so ours may be any distance from it. That clock only counts
// seconds, so the mark also names the failure that was already known.
type mark struct {
	at    time.Time
	known *cloud.Failure
}

func (l *Ledger) mark() mark { return mark{at: l.group.Now, known: l.group.Failure} }

// precedes reports whether the failure came after the mark.
func (m mark) precedes(f *cloud.Failure) bool {
	return f != nil && !f.Started.Before(m.at) && (m.known == nil || m.known.ID != f.ID)
}

// applyFailure puts the group's latest failure on the slots that it concerns, and
// takes it off those for which a later attempt has overtaken it. An error that
// has been listed stays, since the autoscaler is acting on it.
func (l *Ledger) applyFailure(now time.Time, purpose cloud.Purpose) {
	if purpose == cloud.Check {
		return
	}
	failure, failed := l.group.Failure, 0
	for _, s := range l.slots {
		switch {
		case s.rolledBack || s.errorShown():
		case !s.opened.precedes(failure):
			s.failure = nil
		default:
			if s.failure == nil || s.failure.ID != failure.ID {
				failed++
			}
			s.failure = failure
			if s.failedAt.IsZero() {
				s.failedAt = now
			}
		}
	}
	if failed > 0 {
		l.emit(Event{Kind: LaunchFailed, Count: failed, Failure: failure})
	}
}

// reportable returns the machine's own failure if the autoscaler may act on it.
// Unless the caller is waiting for the machine, it must be known to have no Node and
// never to have run: a running one may yet register.
func (m *machine) reportable(caller Caller) *cloud.Failure {
	if m.ownedBy(caller) || (m.node == noNode && m.State == cloud.Creating) {
		return m.Failure
	}
	return nil
}

// bounded returns a copy of the failure that is fit for the wire.
func bounded(f *cloud.Failure) *cloud.Failure {
	if f == nil {
		return nil
	}
	b := *f
	b.Code, b.Message = text.Clip(f.Code, maxCode), text.Clip(f.Message, maxMessage)
	if b.Code == "" {
		b.Code = "Unknown" // The autoscaler ignores an error that has no code.
	}
	return &b
}
