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

// Instances lists the machines and then the placeholders. It is not a pure read:
// deadlines count from what the caller is shown, and are judged here.
func (v *View) Instances(now time.Time, caller Caller) []Instance {
	l := v.newListing(now, caller)
	l.givesUpAfter = v.noteListing(now, caller)
	instances := make([]Instance, 0, len(v.members)+len(v.slots))
	for _, m := range v.members {
		if m.hidden {
			continue
		}
		instance := l.machine(m)
		if m.isRegistered() || !m.isLive() || !l.hides(instance, &m.claim) {
			instances = append(instances, instance)
		}
	}
	for _, s := range v.slots {
		instance := l.slot(s)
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
	view      *View
	now       time.Time
	caller    Caller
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

func (l *listing) machine(m *machine) Instance {
	v, instance := l.view, Instance{ID: m.id()}
	switch {
	case !m.isLive():
		instance.State = Deleting
		return instance
	case m.isRegistered():
		return instance
	case m.State == cloud.Creating:
		instance.State = Creating
	}
	m.checkForNode(l.now, l.caller)
	if m.undeletable(l.now) || v.ownership.foreign {
		// The autoscaler would try to delete it in every loop, and on 1.30 do
		// nothing else (rule "errors").
		return instance
	}

	seen := l.show(&m.claim)
	// Only the owner's machines time out. Others may be working ones whose Nodes
	// carry another provider ID, and the autoscaler spares the minimum of those.
	overdue := m.ownedBy(l.caller) && v.overdue(l.now, l.caller, &m.claim)
	switch failure := m.reportable(l.caller); {
	case failure != nil && (overdue || l.due(&m.claim, m.failedAt)):
		return l.failed(m.id(), seen, failure)
	case overdue:
		failure = cmp.Or(m.Setback, m.causeOfDeath(), v.registrationTimeout(l.caller))
		seen.sawTimeout = true
		if !seen.sawError {
			v.emit(news.Event{Kind: news.CapacityFailed, Count: 1, Machine: m.id(), Failure: failure})
		}
		return l.failed(m.id(), seen, failure)
	}
	return instance
}

func (l *listing) slot(s *slot) Instance {
	v, instance := l.view, Instance{ID: s.id, State: Creating}
	if v.ownership.foreign {
		return instance
	}
	seen := l.show(&s.claim)
	overdue := v.overdue(l.now, l.caller, &s.claim)
	if overdue && s.failure == nil {
		s.fail(l.now, v.launchTimeout(l.caller))
		l.expired++
	}
	if s.failure != nil && (overdue || l.due(&s.claim, s.failedAt)) {
		return l.failed(s.id, seen, s.failure)
	}
	return instance
}

func (l *listing) failed(id string, seen *callerView, failure *cloud.Failure) Instance {
	if !seen.sawError {
		l.told.Count, l.told.Failure = l.told.Count+1, failure
	}
	seen.sawError = true
	return Instance{ID: id, State: Creating, Failure: failure}
}

// hides reports whether to leave out capacity that the caller would give up on before
// its time, were it to see it while the group's options are withheld.
func (l *listing) hides(instance Instance, c *claim) bool {
	limit := l.givesUpAfter
	return limit > 0 && instance.Failure == nil && c.ownedBy(l.caller) && l.now.Sub(c.seenBy(l.caller).shown) >= limit
}

func (l *listing) show(c *claim) *callerView {
	seen := c.viewOf(l.caller)
	if seen.shown.IsZero() {
		seen.shown = l.caller.loopStart(l.now)
	}
	return seen
}

// due reports whether a failure, known since the given time, is to be listed.
func (l *listing) due(c *claim, failed time.Time) bool {
	return c.seenBy(l.caller).sawError || !failed.After(l.holdSince)
}
