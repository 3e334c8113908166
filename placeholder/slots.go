package placeholder

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// slot is one missing machine (rule 1).
type slot struct {
	claim
	id string
	// opened tells the failures that concern the slot from older ones.
	opened mark
	// failure is why the machine is missing, and failed is when we first knew of
	// any reason.
	failure *cloud.Failure
	failed  time.Time
	// detached says that the cloud has rolled its size back over the slot. It is
	// no part of the gap, and no machine will come for it.
	detached bool
}

func (s *slot) attached() bool { return !s.detached }

func (l *Ledger) open(now time.Time, n int, owner uint64, opened mark) {
	for range min(n, MaxSlots-len(l.slots)) {
		l.slots = append(l.slots, &slot{claim: claim{owner: owner}, id: l.nextID(), opened: opened})
		l.movedAt = now
	}
}

// unaccounted is the part of the gap that has no place yet. It is negative when
// the gap has narrowed.
func (l *Ledger) unaccounted() int {
	return l.gap() - count(l.slots, (*slot).attached) - l.writtenOff - l.departed
}

// fill gives the oldest open slot to a machine that has arrived.
func (l *Ledger) fill(now time.Time, m *machine) {
	if m.firstRead.Equal(now) {
		l.watch.arrivals++
	}
	i := slices.IndexFunc(l.slots, (*slot).attached)
	if i < 0 || m.refused {
		m.spare = true
		return
	}
	m.owner = l.slots[i].owner
	m.vetted = m.vetted || (m.owner != 0 && m.firstRead.Equal(now))
	l.slots = slices.Delete(l.slots, i, i+1)
	l.movedAt = now
}

// lose finds a place for the capacity of a machine that the cloud has ended.
func (l *Ledger) lose(now time.Time, m *machine, opened mark) {
	l.lostAt = now
	awaited := m.owner != 0 && !m.isRegistered()
	switch {
	case awaited && l.handOver(m):
	case awaited && m.Failure != nil && len(l.slots) < MaxSlots:
		// The autoscaler is still waiting for it, and has yet to learn why.
		l.open(now, 1, m.owner, opened)
		s := l.slots[len(l.slots)-1]
		s.failure, s.failed, s.detached = m.Failure, m.failed, l.unaccounted() < 0
	case l.unaccounted() <= 0:
	case l.gap()-l.group.Filling > l.departed:
		l.departed++
	case awaited:
		l.open(now, 1, m.owner, opened)
	}
}

// handOver passes a lost machine's owner to a spare one. An overprovisioning
// cloud launches extra machines, and may keep other ones than took the slots.
func (l *Ledger) handOver(lost *machine) bool {
	for _, m := range l.listed {
		if m.spare && m.owner == 0 && m.promising() && !m.launched.Before(lost.launched) {
			m.owner, m.spare = lost.owner, false
			return true
		}
	}
	return false
}

// rejoin gives slots that were detached only to await a verdict another chance.
func (l *Ledger) rejoin() {
	for _, s := range l.slots {
		s.detached = s.detached && s.failure != nil
	}
}

// balance restores the Ledger's invariant after the gap has changed.
func (l *Ledger) balance(now time.Time, opened mark) {
	excess := -l.unaccounted()
	if excess <= 0 {
		l.open(now, -excess, 0, opened)
		return
	}
	for _, pool := range []*int{&l.departed, &l.writtenOff} {
		n := min(excess, *pool)
		*pool -= n
		excess -= n
	}
	// A rollback must not hide a failure from the autoscaler (rule 2).
	for _, s := range l.slots {
		if excess > 0 && s.attached() && s.failure != nil {
			s.detached = true
			excess--
		}
	}
	for i := len(l.slots) - 1; excess > 0; i-- {
		switch s := l.slots[i]; {
		case s.detached:
			continue
		case s.owner != 0 && l.group.Launching:
			// The rollback can show before the failure that caused it does.
			s.detached = true
		default:
			l.slots = slices.Delete(l.slots, i, i+1)
		}
		excess--
	}
}

// reclaimDeparted writes departed capacity off if the cloud turns out to be
// filling it, as AWS does once a suspended group is resumed.
func (l *Ledger) reclaimDeparted(purpose cloud.Purpose) {
	if purpose != cloud.Check && l.group.Filling >= l.gap() && l.live() == len(l.listed) {
		l.writtenOff += l.departed
		l.departed = 0
	}
}
