package placeholder

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// slot is one missing machine (rule "placeholders").
type slot struct {
	claim
	id string
	// opened tells the failures that concern the slot from older ones.
	opened mark
	// failure is why the machine is missing, and failedAt is when we first knew of
	// any reason.
	failure  *cloud.Failure
	failedAt time.Time
	// rolledBack says that the cloud has rolled its size back over the slot. It is
	// no part of the gap, and no machine will come for it.
	rolledBack bool
}

func (s *slot) isOpen() bool { return !s.rolledBack }

func (l *Ledger) openSlots(now time.Time, n int, owner uint64, opened mark) {
	for range min(n, MaxSlots-len(l.slots)) {
		l.slots = append(l.slots, &slot{claim: claim{owner: owner}, id: l.nextID(), opened: opened})
		l.movedAt = now
	}
}

// unaccounted is the part of the gap that has no place yet. It is negative when
// the gap has narrowed.
func (l *Ledger) unaccounted() int {
	return l.gap() - count(l.slots, (*slot).isOpen) - l.writtenOff - l.awaitingDecrement
}

// fill gives the oldest open slot to a machine that has arrived.
func (l *Ledger) fill(now time.Time, m *machine) {
	if m.firstRead.Equal(now) {
		l.watch.arrivals++
	}
	i := slices.IndexFunc(l.slots, (*slot).isOpen)
	if i < 0 || m.undeletable() {
		m.unrequested = true
		return
	}
	m.owner = l.slots[i].owner
	if m.owner != 0 && m.firstRead.Equal(now) {
		m.ruleOutNode(now)
	}
	l.slots = slices.Delete(l.slots, i, i+1)
	l.movedAt = now
}

// reopen finds a place for the capacity of a machine that the cloud has ended.
func (l *Ledger) reopen(now time.Time, m *machine, opened mark) {
	l.lostAt = now
	awaited := m.owner != 0 && !m.isRegistered()
	switch {
	case awaited && l.handOver(m):
	case awaited && m.Failure != nil && len(l.slots) < MaxSlots:
		// The autoscaler is still waiting for it, and has yet to learn why.
		l.openSlots(now, 1, m.owner, opened)
		s := l.slots[len(l.slots)-1]
		s.failure, s.failedAt, s.rolledBack = m.Failure, m.failedAt, l.unaccounted() < 0
	case l.unaccounted() <= 0:
	case l.gap()-l.group.Filling > l.awaitingDecrement:
		l.awaitingDecrement++
	case awaited:
		l.openSlots(now, 1, m.owner, opened)
	}
}

// handOver passes a lost machine's owner to an unrequested one. An overprovisioning
// cloud launches extra machines, and may keep other ones than took the slots.
func (l *Ledger) handOver(lost *machine) bool {
	for _, m := range l.listed {
		if m.unrequested && m.owner == 0 && m.promising() && !m.launched.Before(lost.launched) {
			m.owner, m.unrequested = lost.owner, false
			return true
		}
	}
	return false
}

// rejoin opens again the slots that were rolled back with no failure yet. If the size
// is still too low for them, balance finds that out.
func (l *Ledger) rejoin() {
	for _, s := range l.slots {
		s.rolledBack = s.rolledBack && s.failure != nil
	}
}

// balance restores the Ledger's invariant after the gap has changed.
func (l *Ledger) balance(now time.Time, opened mark) {
	excess := -l.unaccounted()
	if excess <= 0 {
		l.openSlots(now, -excess, 0, opened)
		return
	}
	for _, pool := range []*int{&l.awaitingDecrement, &l.writtenOff} {
		n := min(excess, *pool)
		*pool -= n
		excess -= n
	}
	// A rollback must not hide a failure from the autoscaler (rule "errors").
	for _, s := range l.slots {
		if excess > 0 && s.isOpen() && s.failure != nil {
			s.rolledBack = true
			excess--
		}
	}
	for i := len(l.slots) - 1; excess > 0; i-- {
		switch s := l.slots[i]; {
		case s.rolledBack:
			continue
		case s.owner != 0 && l.group.Launching:
			// The rollback can show before the failure that caused it does.
			s.rolledBack = true
		default:
			l.slots = slices.Delete(l.slots, i, i+1)
		}
		excess--
	}
}

// reclaimUndecremented writes capacity off if the cloud turns out to be filling it
// and not taking it off the size, as AWS does once a suspended group is resumed.
func (l *Ledger) reclaimUndecremented(purpose cloud.Purpose) {
	if purpose != cloud.Check && l.group.Filling >= l.gap() && l.live() == len(l.listed) {
		l.writtenOff += l.awaitingDecrement
		l.awaitingDecrement = 0
	}
}
