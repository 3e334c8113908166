package placeholder

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// withdrawnAfter is how long the size must stay too low for a slot, on top of any
// staleness, before that counts as a failure. The size and the machines are not read at
// one instant.
const withdrawnAfter = 3 * time.Second

// slot is one missing machine (rule "placeholders").
type slot struct {
	claim
	id string
	// serial orders slots by age.
	serial uint64
	// failure is why the machine is missing, and failedAt is when we first knew of
	// any reason.
	failure  *cloud.Failure
	failedAt time.Time
	// rolledBackAt is zero while the slot is open. Otherwise the cloud's size has had no
	// room for it since then, and it is kept only to carry a failure to the autoscaler.
	rolledBackAt time.Time
}

func (s *slot) isOpen() bool { return s.rolledBackAt.IsZero() }

func (s *slot) fail(now time.Time, failure *cloud.Failure) {
	if s.failure = failure; s.failedAt.IsZero() {
		s.failedAt = now
	}
}

// awaited reports whether anyone would miss the slot if it just went.
func (s *slot) awaited() bool { return s.owner != 0 || s.errorShown() }

// openSlots returns the slots that it opened, which are fewer than n at MaxSlots.
func (l *Ledger) openSlots(now time.Time, n int, c claim) []*slot {
	before := len(l.slots)
	for range min(n, MaxSlots-before) {
		id := l.nextID()
		l.slots = append(l.slots, &slot{claim: c.handOn(), id: id, serial: l.issued})
		l.movedAt = now
	}
	return l.slots[before:]
}

// unaccounted is the part of the gap that has no place yet. It is negative when
// the gap has narrowed.
func (l *Ledger) unaccounted() int {
	return l.gap() - count(l.slots, (*slot).isOpen) - l.writtenOff - l.awaitingDecrement
}

// fill gives a machine that has arrived the slot that it came for, and the slot's claim.
func (l *Ledger) fill(now time.Time, m *machine) {
	l.watch.arrivals++
	isNew := m.firstRead.Equal(now)
	i := l.slotFor(m, isNew)
	if m.parking != nil {
		m.parking.start.firstSlot = 0
	}
	switch {
	case i < 0 && !isNew:
	case i < 0 && l.writtenOff > 0:
		m.origin = unwanted
	case i < 0:
		m.origin = unrequested
	case l.slots[i].deaths() >= maxDeaths:
		// The next try must not hide the failure, as it has twice already.
		m.origin, l.slots[i].rolledBackAt = unwanted, now
	default:
		if !m.isRegistered() {
			m.claim = l.slots[i].handOn()
			m.earlier = slices.DeleteFunc(m.earlier, func(earlier *machine) bool { return earlier == m })
		}
		if m.owner != 0 && isNew {
			m.ruleOutNode(now)
		}
		l.slots = slices.Delete(l.slots, i, i+1)
		l.movedAt = now
	}
}

// slotFor returns the index of the open slot that a machine fills, or -1. One that is
// back takes the slot that it left, one that we started its own, and a new one the oldest
// that is not kept for one to come back.
func (l *Ledger) slotFor(m *machine, isNew bool) int {
	if m.parking != nil && m.parking.start.firstSlot != 0 {
		return m.parking.start.slotIn(l.slots)
	}
	first := func(match func(*slot) bool) int {
		return slices.IndexFunc(l.slots, func(s *slot) bool { return s.isOpen() && match(s) })
	}
	if !isNew {
		if own := first(func(s *slot) bool { return s.lastHolder() == m }); own >= 0 || l.writtenOff+l.awaitingDecrement > 0 {
			return own
		}
	}
	if i := first(func(s *slot) bool { return s.lastHolder() == nil || s.lastHolder().presence != unlisted }); i >= 0 {
		return i
	}
	return first(func(*slot) bool { return true })
}

// reopen finds a place for the capacity of a machine that was lost without our asking.
func (l *Ledger) reopen(now time.Time, m *machine, opened mark) {
	l.lostAt = now
	c := claim{opened: opened}
	if m.awaited() {
		c = m.handOn()
	}
	c.earlier = append(c.earlier[max(0, len(c.earlier)-maxDeaths):], m)
	m.earlier = nil
	switch {
	case m.awaited() && l.passToSurplus(m):
	case m.awaited():
		// The autoscaler is still waiting for it, whatever has become of the size.
		l.openSlots(now, 1, c)
	case l.unaccounted() <= 0:
	case m.origin == unwanted && !m.isRegistered():
		l.writtenOff++
	case l.gap()-l.group.Filling > l.awaitingDecrement:
		l.awaitingDecrement++
	default:
		l.openSlots(now, 1, c)
	}
}

// passToSurplus gives a lost machine's claim to an unrequested one. An overprovisioning
// cloud launches extra machines, and may keep other ones than took the slots.
func (l *Ledger) passToSurplus(lost *machine) bool {
	for _, m := range l.listed {
		if m.origin == unrequested && m.owner == 0 && m.promising() && !m.launched.Before(lost.launched) {
			if m.origin = requested; !m.isRegistered() {
				m.claim = lost.handOn()
			}
			return true
		}
	}
	return false
}

// balance restores the Ledger's invariant after the gap has changed, and returns the
// number of slots that it had to open.
func (l *Ledger) balance(now time.Time, opened mark) int {
	excess := -l.unaccounted()
	for _, s := range l.slots {
		if excess < 0 && !s.isOpen() && s.failure == nil {
			s.rolledBackAt = time.Time{} // The size has come back.
			excess++
		}
	}
	if excess <= 0 {
		return len(l.openSlots(now, -excess, claim{opened: opened}))
	}
	for _, pool := range []*int{&l.awaitingDecrement, &l.writtenOff} {
		n := min(excess, *pool)
		*pool -= n
		excess -= n
	}
	// Failed slots are the likeliest to have been rolled back, then those that nobody
	// waits for, and the newest of each first.
	for _, match := range []func(*slot) bool{
		func(s *slot) bool { return s.failure != nil },
		func(s *slot) bool { return !s.awaited() },
		func(*slot) bool { return true },
	} {
		for _, s := range slices.Backward(l.slots) {
			if excess > 0 && s.isOpen() && match(s) {
				s.rolledBackAt = now
				excess--
			}
		}
	}
	l.closeRolledBack(now)
	return 0
}

// closeRolledBack keeps only the rolled-back slots that an autoscaler has yet to act on.
// It lists a group every two minutes at the least.
func (l *Ledger) closeRolledBack(now time.Time) {
	l.slots = slices.DeleteFunc(l.slots, func(s *slot) bool {
		return !s.isOpen() && (!s.awaited() || now.Sub(s.rolledBackAt) > owedFor+l.config.PartialFillWait)
	})
}

// reopenUndecremented gives up waiting for a decrement if the cloud turns out to be
// filling that capacity, as AWS does once a suspended group is resumed.
func (l *Ledger) reopenUndecremented(purpose cloud.Purpose) {
	if purpose != cloud.Check && l.group.Filling >= l.gap() && l.members()+count(l.listed, (*machine).isStarting) == len(l.listed) {
		l.awaitingDecrement = 0
	}
}
