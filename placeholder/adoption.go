package placeholder

import "time"

// settledAfter is how long a client must have known a machine's Node before the
// machine stops counting as in flight. By then its pods have been scheduled.
const settledAfter = time.Minute

// adoption is the capacity in flight that a client does not know it has.
type adoption struct {
	slots    []*slot
	machines []*machine
	// overlooked counts what is the client's own already, and keeps its deadlines.
	overlooked int
}

func (a adoption) count() int { return len(a.slots) + len(a.machines) + a.overlooked }

// miscount is by how much a client, in one loop, underrates the capacity that is coming.
type miscount struct {
	caller, loop uint64
	by           int
}

// NoteDeleted looks at the Nodes of a delete, before it is carried out.
func (l *Ledger) NoteDeleted(caller Caller, nodes []Node) {
	l.noteMiscount(caller, count(nodes, func(node Node) bool {
		m := l.machines[Key(node.ProviderID)]
		return node.Kind == Invented && (m == nil || !m.isLive())
	}))
}

// noteMiscount follows the delete of unregistered instances that were gone already. The client
// took them from its cache, and has subtracted them from a target that no longer holds them.
func (l *Ledger) noteMiscount(caller Caller, gone int) {
	if caller.IsClient() {
		l.miscount = miscount{caller: caller.ID, loop: caller.Loop, by: l.miscount.of(caller) + gone}
	}
}

func (m miscount) of(caller Caller) int {
	if m.caller != caller.ID || m.loop != caller.Loop {
		return 0
	}
	return m.by
}

// Adoptable is how much capacity is in flight that is not the caller's own, and so counts
// toward its next increase.
func (l *Ledger) Adoptable(now time.Time, caller Caller) int { return l.adoptable(now, caller).count() }

// adoptable finds what counts toward the caller's next increase (rule "adoption"). A
// restarted autoscaler 1.36 has forgotten its scale-ups and asks for them again.
// One that really wanted more will ask again in its next loop.
func (l *Ledger) adoptable(now time.Time, caller Caller) adoption {
	var a adoption
	if !caller.IsClient() || l.ownership.foreign {
		return a
	}
	coming := l.group.Filling - count(l.slots, func(s *slot) bool { return s.isOpen() && s.ownedBy(caller) })
	for _, s := range l.slots {
		if len(a.slots) < coming && s.isOpen() && !s.ownedBy(caller) && !s.seenBy(caller).sawError {
			a.slots = append(a.slots, s)
		}
	}
	for _, m := range l.listed {
		known := m.seenBy(caller).registered
		settled := !known.IsZero() && now.Sub(known) >= settledAfter
		late := !m.isRegistered() && l.halfOverdue(now, caller, &m.claim)
		if m.promising() && m.young(now, caller) && !settled && !late && !m.ownedBy(caller) {
			a.machines = append(a.machines, m)
		}
	}
	// The machines of a surge replace others, and add no room.
	a.machines = a.machines[min(l.surplus(), len(a.machines)):]
	a.overlooked = min(l.miscount.of(caller), l.awaitedBy(caller))
	return a
}

// awaitedBy counts the caller's own capacity that has neither joined nor failed.
func (l *Ledger) awaitedBy(caller Caller) int {
	return count(l.slots, func(s *slot) bool { return s.isOpen() && s.ownedBy(caller) && s.failure == nil }) +
		count(l.listed, func(m *machine) bool { return m.promising() && m.ownedBy(caller) && !m.isRegistered() })
}

// adopt makes the capacity the caller's own. The request is a new one, so the
// failures of the old one no longer count.
func (l *Ledger) adopt(now time.Time, caller Caller, a adoption) {
	for _, s := range a.slots {
		s.owner, s.ownedAt, s.opened, s.earlier = caller.ID, now, l.mark(), nil
		s.failure, s.failedAt = nil, time.Time{}
		for i := range s.seen {
			s.seen[i].sawError = false
		}
	}
	for _, m := range a.machines {
		m.owner, m.ownedAt, m.opened, m.origin = caller.ID, now, l.mark(), requested
	}
	if a.overlooked > 0 {
		l.miscount = miscount{}
	}
	if a.count() > 0 {
		l.emit(Event{Kind: Adopted, Count: a.count()})
	}
}
