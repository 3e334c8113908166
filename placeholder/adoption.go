package placeholder

import (
	"time"

	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// adoption is the capacity in flight that a client does not know it has.
type adoption struct {
	slots    []*slot
	machines []*machine
	// overlooked counts what is the client's own already, and keeps its deadlines.
	overlooked int
}

func (a adoption) count() int { return len(a.slots) + len(a.machines) + a.overlooked }

// overlooked is by how much a client, in one loop, underrates the capacity that is coming.
type overlooked struct {
	caller, loop uint64
	by           int
}

// NoteDeleted looks at the Nodes of a delete, before it is carried out.
func (v *View) NoteDeleted(caller Caller, nodes []Node) {
	v.noteOverlooked(caller, count(nodes, func(node Node) bool {
		m := v.machines[supply.Key(node.ProviderID)]
		return node.Kind == Invented && (m == nil || !m.isLive())
	}))
}

// noteOverlooked follows the delete of unregistered instances that were gone already. The client
// took them from its cache, and has subtracted them from a target that no longer holds them.
func (v *View) noteOverlooked(caller Caller, gone int) {
	if caller.IsClient() {
		v.overlooked = overlooked{caller: caller.ID, loop: caller.Loop, by: v.overlooked.of(caller) + gone}
	}
}

func (o overlooked) of(caller Caller) int {
	if o.caller != caller.ID || o.loop != caller.Loop {
		return 0
	}
	return o.by
}

// Adoptable is how much capacity is in flight that is not the caller's own, and so counts
// toward its next increase.
func (v *View) Adoptable(now time.Time, caller Caller) int { return v.adoptable(now, caller).count() }

// adoptable finds what counts toward the caller's next increase (rule "adoption"). A
// restarted autoscaler 1.36 has forgotten its scale-ups and asks for them again.
// One that really wanted more will ask again in its next loop.
func (v *View) adoptable(now time.Time, caller Caller) adoption {
	var a adoption
	if !caller.IsClient() || v.ownership.foreign {
		return a
	}
	coming := v.supply.Filling - count(v.slots, func(s *slot) bool { return s.isOpen() && s.ownedBy(caller) })
	for _, s := range v.slots {
		if len(a.slots) < coming && s.isOpen() && !s.ownedBy(caller) && !s.seenBy(caller).sawError {
			a.slots = append(a.slots, s)
		}
	}
	for _, m := range v.members {
		known := m.seenBy(caller).registered
		// By then its pods have been scheduled.
		settled := !known.IsZero() && now.Sub(known) >= timers.Loop
		late := !m.isRegistered() && v.halfOverdue(now, caller, &m.claim)
		if m.promising(now) && v.isYoung(now, caller, m) && !settled && !late && !m.ownedBy(caller) {
			a.machines = append(a.machines, m)
		}
	}
	// The machines of a surge replace others, and add no room.
	a.machines = a.machines[min(v.supply.Surplus, len(a.machines)):]
	a.overlooked = min(v.overlooked.of(caller), v.awaitedBy(now, caller))
	return a
}

// awaitedBy counts the caller's own capacity that has neither joined nor failed.
func (v *View) awaitedBy(now time.Time, caller Caller) int {
	return count(v.slots, func(s *slot) bool { return s.isOpen() && s.ownedBy(caller) && s.failure == nil }) +
		count(v.members, func(m *machine) bool { return m.promising(now) && m.ownedBy(caller) && !m.isRegistered() })
}

// adopt makes the capacity the caller's own. The request is a new one, so the
// failures of the old one no longer count.
func (v *View) adopt(now time.Time, plan Increase) {
	caller, a := plan.caller, plan.adoption
	for _, s := range a.slots {
		s.owner, s.ownedAt, s.opened, s.earlier = caller.ID, now, plan.opened, nil
		s.failure, s.failedAt = nil, time.Time{}
		for i := range s.seen {
			s.seen[i].sawError = false
		}
	}
	for _, m := range a.machines {
		m.owner, m.ownedAt, m.opened, m.origin = caller.ID, now, plan.opened, requested
	}
	if a.overlooked > 0 {
		v.overlooked = overlooked{}
	}
	if a.count() > 0 {
		v.emit(news.Event{Kind: news.Adopted, Count: a.count()})
	}
}
