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
	if f == nil || f.Started.Before(m.at) {
		return false
	}
	knownAlready := m.known != nil && m.known.ID == f.ID
	return !knownAlready
}

// applyFailures gives each slot the reason why it is empty, if one is known.
func (v *View) applyFailures(now time.Time) {
	var fresh []*cloud.Failure
	starting := v.supply.Starting
	for _, s := range slices.Backward(v.slots) {
		switch {
		case s.errorShown():
			// The error stays, since the autoscaler is acting on it.
		case !s.isOpen() && s.failure != nil:
			// No later attempt can fill a slot that has been rolled back.
		case s.isOpen() && starting > 0:
			// The slots are alike, so the newest stand for the parked machines that are starting.
			// Those fail through failStart alone.
			s.failure = nil
			starting--
		default:
			failure := v.reasonFor(now, s)
			if s.isNews(failure) {
				fresh = append(fresh, failure)
			}
			s.setFailure(now, failure) // Nil withdraws one that a later attempt has overtaken.
		}
	}
	v.emitFailures(fresh)
}

// isNews reports whether a failure of the slot has not been an event yet.
func (s *slot) isNews(failure *cloud.Failure) bool {
	if failure == nil || failure == s.causeOfDeath() {
		return false // A machine's own failure was an event when it was read.
	}
	return s.failure == nil || s.failure.ID != failure.ID
}

// emitFailures makes one event of each run of slots that have failed for the same reason.
func (v *View) emitFailures(failures []*cloud.Failure) {
	for len(failures) > 0 {
		run := 1
		for run < len(failures) && failures[run].ID == failures[0].ID {
			run++
		}
		v.emit(news.Event{Kind: news.CapacityFailed, Count: run, Failure: failures[0]})
		failures = failures[run:]
	}
}

// emitMachineFailure is the event for one machine that will not join.
func (v *View) emitMachineFailure(m *machine, failure *cloud.Failure) {
	v.emit(news.Event{Kind: news.CapacityFailed, Count: 1, Machine: m.id(), Failure: failure})
}

// reasonFor returns the most exact reason that is known for an empty slot, or nil.
func (v *View) reasonFor(now time.Time, s *slot) *cloud.Failure {
	// The size and the machines are not read at one instant, so a rollback has to last before it is believed.
	staysRolledBack := !s.isOpen() && now.Sub(s.rolledBackAt) >= timers.Jitter+v.config.StaleFor
	switch died := s.causeOfDeath(); {
	case died != nil:
		return died
	case s.opened.precedes(v.supply.Failure):
		return v.supply.Failure
	case s.deaths() >= maxDeaths:
		return machinesLost
	case staysRolledBack && !v.supply.Launching:
		return capacityWithdrawn
	}
	return nil
}

// reportable returns the machine's own failure if the autoscaler may act on it.
// Unless the caller is waiting for the machine, it must be known to have no Node and
// never to have run: a running one may yet register.
func (m *machine) reportable(caller Caller) *cloud.Failure {
	neverRan := m.lacksNode(caller) && m.State == cloud.Creating
	if m.ownedBy(caller) || neverRan {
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
	b.Code = text.Clip(f.Code, maxCode)
	b.Message = text.Clip(f.Message, maxMessage)
	if b.Code == "" {
		b.Code = "Unknown" // The autoscaler ignores an error that has no code.
	}
	return &b
}
