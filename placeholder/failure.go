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

// The error codes of capacity that failed without a word from the cloud.
const (
	// LaunchTimeout is on a slot for which no machine came.
	LaunchTimeout = "LaunchTimeout"
	// RegistrationTimeout is on a machine for which no Node came.
	RegistrationTimeout = "RegistrationTimeout"
	// CapacityWithdrawn is on a slot that the cloud's size no longer has room for.
	CapacityWithdrawn = "CapacityWithdrawn"
	// MachinesLost is on a slot whose machines keep ending before they join.
	MachinesLost = "MachinesLost"
)

var (
	capacityWithdrawn = &cloud.Failure{
		ID: CapacityWithdrawn, Code: CapacityWithdrawn, Class: cloud.Other,
		Message: "the group's size fell before the machine joined: a spot machine was evicted, or someone else lowered the size",
	}
	machinesLost = &cloud.Failure{
		ID: MachinesLost, Code: MachinesLost, Class: cloud.Other,
		Message: "one machine after another was ended before it joined, and the cloud gave no reason",
	}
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

// applyFailures gives each slot the reason why it is empty, if one is known. An error
// that has been listed stays, since the autoscaler is acting on it.
func (l *Ledger) applyFailures(now time.Time, purpose cloud.Purpose) {
	if purpose == cloud.Check {
		return
	}
	var news []Event
	for _, s := range l.slotsOfLaunches() {
		if s.errorShown() || !s.isOpen() && s.failure != nil {
			continue
		}
		failure := l.reasonFor(now, s)
		if failure == nil {
			s.failure = nil // A later attempt has overtaken it.
			continue
		}
		// A machine's own failure was an event when it was read.
		if (s.failure == nil || s.failure.ID != failure.ID) && failure != s.causeOfDeath() {
			if len(news) == 0 || news[len(news)-1].Failure.ID != failure.ID {
				news = append(news, Event{Kind: LaunchFailed, Failure: failure})
			}
			news[len(news)-1].Count++
		}
		s.fail(now, failure)
	}
	l.events = append(l.events, news...)
}

func (l *Ledger) reasonFor(now time.Time, s *slot) *cloud.Failure {
	switch died := s.causeOfDeath(); {
	case died != nil:
		return died
	case s.opened.precedes(l.group.Failure):
		return l.group.Failure
	case s.deaths() >= maxDeaths:
		return machinesLost
	case !s.isOpen() && !l.group.Launching && now.Sub(s.rolledBackAt) >= withdrawnAfter+l.config.StaleFor:
		return capacityWithdrawn
	}
	return nil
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
