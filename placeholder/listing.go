package placeholder

import (
	"cmp"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
)

// Instance is a machine or a placeholder, as a caller is shown it.
type Instance struct {
	ID    string
	State State
	// Failure is set only on a Creating instance, and gets it deleted undrained.
	Failure *cloud.Failure
}

// State is the state of an Instance.
type State int

// The states that the autoscaler knows.
const (
	Running State = iota
	Creating
	Deleting
)

// ShowInstances lists the machines and then the placeholders, and records what the caller has been shown.
// Deadlines count from that, and are judged here.
func (v *View) ShowInstances(now time.Time, caller Caller) []Instance {
	l := v.newListing(now, caller)
	l.givesUpAfter = v.noteListing(now, caller)
	instances := make([]Instance, 0, len(v.members)+len(v.slots))
	for _, m := range v.members {
		if m.hidden {
			continue
		}
		instance := l.showMachine(m)
		booting := m.isLive() && !m.isRegistered()
		if booting && l.hides(instance, &m.claim) {
			continue
		}
		instances = append(instances, instance)
	}
	for _, s := range v.slots {
		instance := l.showSlot(s)
		if !l.hides(instance, &s.claim) {
			instances = append(instances, instance)
		}
	}
	if l.expired > 0 {
		v.emit(news.Event{Kind: news.CapacityFailed, Count: l.expired, Failure: v.launchTimeout(caller)})
	}
	if l.told.Count > 0 && caller.IsClient() {
		v.emit(l.told)
	}
	return instances
}

// listing is one reply in the making.
type listing struct {
	view   *View
	now    time.Time
	caller Caller
	// Failures that became known after holdSince are not listed yet (rule "partial fill").
	holdSince time.Time
	// givesUpAfter, if set, is a shorter provision time that the caller goes by for now,
	// because the group's options are being withheld from it.
	givesUpAfter time.Duration
	// expired counts the slots that timed out in this listing, and told the errors that are new to the caller.
	expired int
	told    news.Event
}

func (v *View) newListing(now time.Time, caller Caller) *listing {
	return &listing{view: v, now: now, caller: caller, holdSince: v.holdSince(now, caller), told: news.Event{Kind: news.Told}}
}

func (l *listing) showMachine(m *machine) Instance {
	v := l.view
	if !m.isLive() {
		return Instance{ID: m.id(), State: Deleting}
	}
	instance := Instance{ID: m.id(), State: Running}
	if m.isRegistered() {
		return instance // An error would get it deleted undrained (rule "registered machines").
	}
	if m.State == cloud.Creating {
		instance.State = Creating
	}
	if m.lacksNode(l.caller) {
		m.ruleOutNode(l.now)
	}
	if m.undeletable(l.now) || v.ownership.foreign {
		// With an error, the autoscaler would try to delete it in every loop, and on 1.30 do
		// nothing else (rule "errors").
		return instance
	}

	seen := m.noteShown(l.now, l.caller)
	// Only the owner's machines time out. Others may be working ones whose Nodes
	// carry another provider ID, and the autoscaler spares the minimum of those.
	overdue := m.ownedBy(l.caller) && v.overdue(l.now, l.caller, &m.claim)
	switch failure := m.reportable(l.caller); {
	case failure != nil && (overdue || l.due(&m.claim, m.failedAt)):
		return l.showError(m.id(), seen, failure)
	case overdue:
		failure = cmp.Or(m.Setback, m.causeOfDeath(), v.registrationTimeout(l.caller))
		seen.sawTimeout = true
		if !seen.sawError {
			v.emitMachineFailure(m, failure)
		}
		return l.showError(m.id(), seen, failure)
	}
	return instance
}

func (l *listing) showSlot(s *slot) Instance {
	v := l.view
	instance := Instance{ID: s.id, State: Creating}
	if v.ownership.foreign {
		return instance // The autoscaler could not delete it.
	}
	seen := s.noteShown(l.now, l.caller)
	overdue := v.overdue(l.now, l.caller, &s.claim)
	if overdue && s.failure == nil {
		s.setFailure(l.now, v.launchTimeout(l.caller))
		l.expired++
	}
	if s.failure != nil && (overdue || l.due(&s.claim, s.failedAt)) {
		return l.showError(s.id, seen, s.failure)
	}
	return instance
}

func (l *listing) showError(id string, seen *callerView, failure *cloud.Failure) Instance {
	if !seen.sawError {
		l.told.Count++
		l.told.Failure = failure
	}
	seen.sawError = true
	return Instance{ID: id, State: Creating, Failure: failure}
}

// hides reports whether to leave out capacity that the caller would give up on before
// its time, were it to see it while the group's options are withheld.
func (l *listing) hides(instance Instance, c *claim) bool {
	if l.givesUpAfter == 0 || instance.Failure != nil {
		return false
	}
	return c.ownedBy(l.caller) && l.now.Sub(c.seenBy(l.caller).shown) >= l.givesUpAfter
}

// due reports whether a failure, known since the given time, is to be listed.
func (l *listing) due(c *claim, failed time.Time) bool {
	return c.seenBy(l.caller).sawError || !failed.After(l.holdSince)
}
