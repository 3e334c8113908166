package placeholder

import (
	"cmp"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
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
func (l *Ledger) Instances(now time.Time, caller Caller) []Instance {
	v := view{ledger: l, now: now, caller: caller, holdSince: l.holdSince(now, caller)}
	instances := make([]Instance, 0, len(l.listed)+len(l.slots))
	for _, m := range l.listed {
		if m.isHidden() || m.isParking() {
			continue
		}
		if instance := v.machine(m); m.isRegistered() || !m.isLive() || !v.hides(instance, &m.claim) {
			instances = append(instances, instance)
		}
	}
	for _, s := range l.slots {
		if instance := v.slot(s); !v.hides(instance, &s.claim) {
			instances = append(instances, instance)
		}
	}
	if v.expired > 0 {
		l.emit(Event{Kind: TimedOut, Count: v.expired, Failure: l.launchTimeout(caller)})
	}
	return instances
}

// view is one listing in the making.
type view struct {
	ledger    *Ledger
	now       time.Time
	caller    Caller
	holdSince time.Time
	// expired counts the slots that timed out in this listing.
	expired int
}

func (v *view) machine(m *machine) Instance {
	instance := Instance{ID: m.id()}
	switch {
	case !m.isLive():
		instance.State = Deleting
		return instance
	case m.isRegistered():
		return instance
	case m.State == cloud.Creating:
		instance.State = Creating
	}
	m.checkForNode(v.now, v.caller)
	if m.undeletable() || v.ledger.ownership.foreign {
		// The autoscaler would try to delete it in every loop, and on 1.30 do
		// nothing else (rule "errors").
		return instance
	}

	seen := v.show(&m.claim)
	// Only the owner's machines time out. Others may be working ones whose Nodes
	// carry another provider ID, and the autoscaler spares the minimum of those.
	overdue := m.ownedBy(v.caller) && v.ledger.overdue(v.now, v.caller, &m.claim)
	switch failure := m.reportable(v.caller); {
	case failure != nil && (overdue || v.due(&m.claim, m.failedAt)):
		instance.Failure = failure
	case overdue:
		instance.Failure = cmp.Or(m.causeOfDeath(), v.ledger.registrationTimeout(v.caller))
		if seen.sawTimeout = true; !seen.sawError {
			v.ledger.emit(Event{Kind: TimedOut, Count: 1, Machine: m.id(), Failure: instance.Failure})
		}
	default:
		return instance
	}
	instance.State, seen.sawError = Creating, true
	return instance
}

func (v *view) slot(s *slot) Instance {
	instance := Instance{ID: s.id, State: Creating}
	if v.ledger.ownership.foreign {
		return instance
	}
	seen := v.show(&s.claim)
	overdue := v.ledger.overdue(v.now, v.caller, &s.claim)
	if overdue && s.failure == nil {
		s.fail(v.now, v.ledger.launchTimeout(v.caller))
		v.expired++
	}
	if s.failure != nil && (overdue || v.due(&s.claim, s.failedAt)) {
		instance.Failure, seen.sawError = s.failure, true
	}
	return instance
}

// hides reports whether to leave out capacity that the caller would give up on before
// its time, were it to see it while the group's options are withheld.
func (v *view) hides(instance Instance, c *claim) bool {
	limit := v.caller.GivesUpAfter
	return limit > 0 && instance.Failure == nil && c.ownedBy(v.caller) && v.now.Sub(c.seenBy(v.caller).shown) >= limit
}

func (v *view) show(c *claim) *callerView {
	seen := c.viewOf(v.caller)
	if seen.shown.IsZero() {
		seen.shown = v.caller.loopStart(v.now)
	}
	return seen
}

// due reports whether a failure, known since the given time, is to be listed.
func (v *view) due(c *claim, failed time.Time) bool {
	return c.seenBy(v.caller).sawError || !failed.After(v.holdSince)
}
