package placeholder

import (
	"time"

	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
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

// overlooked is by how much a client, in one loop, underrates the capacity that is coming. That follows the
// delete of unregistered instances that were gone already. The client took them from its cache, and has
// subtracted them from a target that no longer holds them.
type overlooked struct {
	loop loopID
	by   int
}

func (o overlooked) of(caller Caller) int {
	if o.loop != caller.loop() {
		return 0
	}
	return o.by
}

// NoteDeleted looks at the Nodes of a delete, before it is carried out.
func (v *View) NoteDeleted(caller Caller, nodes []Node) {
	goneAlready := func(node Node) bool {
		m := v.machineOf(node)
		return node.Kind == Invented && (m == nil || !m.isLive())
	}
	v.noteOverlooked(caller, count(nodes, goneAlready))
}

func (v *View) noteOverlooked(caller Caller, gone int) {
	if caller.IsClient() {
		v.overlooked = overlooked{loop: caller.loop(), by: v.overlooked.of(caller) + gone}
	}
}

// Adoptable is how much capacity is in flight that is not the caller's own, and so counts
// toward its next increase.
func (v *View) Adoptable(now time.Time, caller Caller) int { return v.adoptable(now, caller).count() }

// adoptable finds what counts toward the caller's next increase (rule "adoption"). A
// restarted autoscaler 1.36 has forgotten its scale-ups and asks for them again.
// One that really wanted more will ask again in its next loop.
func (v *View) adoptable(now time.Time, caller Caller) adoption {
	if !caller.IsClient() || v.ownership.foreign {
		return adoption{}
	}
	return adoption{
		slots:      v.adoptableSlots(caller),
		machines:   v.adoptableMachines(now, caller),
		overlooked: min(v.overlooked.of(caller), v.awaitedBy(now, caller)),
	}
}

// adoptableSlots are those that the cloud is still filling for someone else.
func (v *View) adoptableSlots(caller Caller) (slots []*slot) {
	own := count(v.slots, func(s *slot) bool { return s.isOpen() && s.ownedBy(caller) })
	coming := v.supply.Filling - own
	for _, s := range v.slots {
		// The caller is about to delete a slot whose error it has seen.
		available := s.isOpen() && !s.ownedBy(caller) && !s.seenBy(caller).sawError
		if available && len(slots) < coming {
			slots = append(slots, s)
		}
	}
	return slots
}

// adoptableMachines are the young ones that pods may still be waiting for.
func (v *View) adoptableMachines(now time.Time, caller Caller) (machines []*machine) {
	for _, m := range v.members {
		if m.ownedBy(caller) || !m.promising(now) || !v.isYoung(now, caller, m) {
			continue
		}
		met := m.seenBy(caller).registered
		// A loop after the caller has met a usable Node, its pods have been scheduled.
		inUse := m.isDelivered() && !met.IsZero() && now.Sub(clock.Later(met, m.deliveredAt)) >= timers.Loop
		late := !m.isDelivered() && v.halfOverdue(now, caller, &m.claim)
		if !inUse && !late {
			machines = append(machines, m)
		}
	}
	// The machines of a surge replace others, and add no room.
	return machines[min(v.supply.Surplus, len(machines)):]
}

// awaitedBy counts the caller's own capacity that has neither been delivered nor failed.
func (v *View) awaitedBy(now time.Time, caller Caller) int {
	slots := count(v.slots, func(s *slot) bool { return s.ownedBy(caller) && s.isOpen() && s.failure == nil })
	machines := count(v.members, func(m *machine) bool { return m.ownedBy(caller) && m.promising(now) && !m.isDelivered() })
	return slots + machines
}

// adopt makes the capacity the caller's own.
func (v *View) adopt(now time.Time, plan Increase) {
	a := plan.adoption
	for _, s := range a.slots {
		s.passTo(now, plan)
		// The request is a new one, so the failures of the old one no longer count.
		s.forgetFailures()
	}
	for _, m := range a.machines {
		m.passTo(now, plan)
		m.origin = requested
	}
	if a.overlooked > 0 {
		v.overlooked = overlooked{}
	}
	if a.count() > 0 {
		v.emit(news.Event{Kind: news.Adopted, Count: a.count()})
	}
}
