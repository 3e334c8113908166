package placeholder

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// The cloud's text is cut to these lengths, in bytes.
const (
	maxCode    = 100
	maxMessage = 1024
)

var (
	capacityWithdrawn = &cloud.Failure{
		ID: cloud.CapacityWithdrawn, Code: cloud.CapacityWithdrawn, Class: cloud.Other,
		Message: "the group's size fell before the machine joined: a spot machine was evicted, or someone else lowered the size",
	}
	machinesLost = &cloud.Failure{
		ID: cloud.MachinesLost, Code: cloud.MachinesLost, Class: cloud.Other,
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

func (v *View) mark() mark { return mark{at: v.supply.CloudNow, known: v.supply.Failure} }

// precedes reports whether the failure came after the mark.
func (m mark) precedes(f *cloud.Failure) bool {
	return f != nil && !f.Started.Before(m.at) && (m.known == nil || m.known.ID != f.ID)
}

// applyFailures gives each slot the reason why it is empty, if one is known. An error
// that has been listed stays, since the autoscaler is acting on it.
func (v *View) applyFailures(now time.Time) {
	var failures []news.Event
	starting := v.supply.Starting
	for _, s := range slices.Backward(v.slots) {
		if starting > 0 && s.isOpen() && !s.errorShown() {
			// The slots are alike, so the newest stand for the starts. Those fail by themselves.
			s.failure, starting = nil, starting-1
			continue
		}
		if s.errorShown() || !s.isOpen() && s.failure != nil {
			continue
		}
		failure := v.reasonFor(now, s)
		if failure == nil {
			s.failure = nil // A later attempt has overtaken it.
			continue
		}
		// A machine's own failure was an event when it was read.
		if (s.failure == nil || s.failure.ID != failure.ID) && failure != s.causeOfDeath() {
			if len(failures) == 0 || failures[len(failures)-1].Failure.ID != failure.ID {
				failures = append(failures, news.Event{Kind: news.CapacityFailed, Failure: failure})
			}
			failures[len(failures)-1].Count++
		}
		s.fail(now, failure)
	}
	v.events = append(v.events, failures...)
}

func (v *View) reasonFor(now time.Time, s *slot) *cloud.Failure {
	switch died := s.causeOfDeath(); {
	case died != nil:
		return died
	case s.opened.precedes(v.supply.Failure):
		return v.supply.Failure
	case s.deaths() >= maxDeaths:
		return machinesLost
	case !s.isOpen() && !v.supply.Launching && now.Sub(s.rolledBackAt) >= timers.Jitter+v.config.StaleFor:
		// The size and the machines are not read at one instant.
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
