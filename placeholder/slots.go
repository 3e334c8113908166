package placeholder

import (
	"iter"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// slot is one missing machine (rule "placeholders").
type slot struct {
	claim
	id string
	// failure is why the machine is missing, and failedAt is when we first knew of
	// any reason.
	failure  *cloud.Failure
	failedAt time.Time
	// rolledBackAt is zero while the slot is open. Otherwise the cloud's size has had no
	// room for it since then, and it is kept only to carry a failure to the autoscaler.
	rolledBackAt time.Time
	// unconfirmed says that an increase has opened it, and no Sync has followed yet.
	unconfirmed bool
	// bought says the same once a Sync has. Any other slot was found missing.
	bought bool
}

func (s *slot) isOpen() bool { return s.rolledBackAt.IsZero() }

// setFailure gives the slot a reason, or with nil takes it back. The time of the first one stays,
// so that a series of attempts does not put the error off for ever.
func (s *slot) setFailure(now time.Time, failure *cloud.Failure) {
	s.failure = failure
	if failure != nil && s.failedAt.IsZero() {
		s.failedAt = now
	}
}

// forgetFailures makes the slot as good as new.
func (s *slot) forgetFailures() {
	s.earlier = nil
	s.failure = nil
	s.failedAt = time.Time{}
	for i := range s.seen {
		s.seen[i].sawError = false
	}
}

func (s *slot) rollBack(now time.Time, failure *cloud.Failure) {
	s.setFailure(now, failure)
	s.rolledBackAt = now
	s.unconfirmed = false
}

// mayFail reports whether the slot can still be given a new error.
func (s *slot) mayFail() bool { return s.isOpen() && !s.errorShown() }

// awaited reports whether anyone would miss the slot if it just went.
func (s *slot) awaited() bool { return s.owner != 0 || s.errorShown() }

// openSlots returns the slots that it opened, which are fewer than n at MaxSlots.
func (v *View) openSlots(now time.Time, n int, c claim) []*slot {
	before := len(v.slots)
	for range min(n, MaxSlots-before) {
		v.slots = append(v.slots, &slot{claim: c.handOn(), id: v.nextID()})
		v.movedAt = now
	}
	return v.slots[before:]
}

// closeSlots takes slots out of the target and the listing.
func (v *View) closeSlots(slots []*slot) {
	closed := make(map[*slot]bool, len(slots))
	for _, s := range slots {
		closed[s] = true
	}
	v.slots = slices.DeleteFunc(v.slots, func(s *slot) bool { return closed[s] })
}

// unopened is how many more slots the supply calls for. It is negative if too many are open.
func (v *View) unopened() int { return v.supply.Missing - count(v.slots, (*slot).isOpen) }

// excess is how many more slots are open than the supply calls for, or zero.
func (v *View) excess() int { return max(0, -v.unopened()) }

func (v *View) oldestFirst() iter.Seq2[int, *slot] { return slices.All(v.slots) }

func (v *View) newestFirst() iter.Seq2[int, *slot] { return slices.Backward(v.slots) }

// pick returns the first n slots that match, or all of them if there are fewer.
func pick(slots iter.Seq2[int, *slot], n int, match func(*slot) bool) (picked []*slot) {
	for _, s := range slots {
		if len(picked) >= n {
			break
		}
		if match(s) {
			picked = append(picked, s)
		}
	}
	return picked
}

// nextToFill returns up to n open slots, in the order in which machines take them (rule "claims").
func (v *View) nextToFill(n int) []*slot {
	if v.supply.FillsOnlyWhenAsked {
		// There a machine comes for the latest request. An older slot's deadline could end it while it boots.
		return pick(v.newestFirst(), n, (*slot).isOpen)
	}
	return pick(v.oldestFirst(), n, (*slot).isOpen)
}

// fill gives a machine that has arrived an open slot's claim, and closes the slot.
func (v *View) fill(now time.Time, m *machine, hadWrittenOff bool) {
	isNew := m.firstRead.Equal(now)
	excess := v.excess()
	if !isNew && excess == 0 {
		return // It is back, and its place was never a slot.
	}
	// A large machine fills several slots, but no more than have ceased to be missing.
	filled := v.nextToFill(max(1, min(m.Slots, excess)))
	switch {
	case len(filled) == 0 && hadWrittenOff:
		m.origin = unwanted
		return
	case len(filled) == 0:
		m.origin = unrequested
		return
	case filled[0].deaths() >= maxDeaths:
		// The next try must not hide the failure, as it has twice already.
		m.origin = unwanted
		filled[0].rolledBackAt = now
		return
	}
	if !m.isRegistered() {
		m.claim = filled[0].handOn()
		// A machine that is back did not die.
		m.earlier = slices.DeleteFunc(m.earlier, func(earlier *machine) bool { return earlier == m })
	}
	if isNew && m.owner != 0 {
		m.ruleOutNode(now) // We saw it being bought.
	}
	v.closeSlots(filled)
	v.movedAt = now
}

// reopen is for a machine that was lost while a caller waited for it. The caller is still waiting,
// whatever has become of the size.
func (v *View) reopen(now time.Time, lost *machine) {
	// An overprovisioning cloud launches extra machines, and may keep other ones than took the slots.
	for _, m := range v.members {
		isExtra := m.origin == unrequested && m.owner == 0 && !m.launched.Before(lost.launched)
		if !isExtra || !m.promising(now) {
			continue
		}
		m.origin = requested
		if !m.isRegistered() {
			m.claim = lost.handOn()
		}
		return
	}
	v.openSlotAfter(now, lost, lost.handOn())
}

// openSlotAfter opens a slot in the place of a machine that was lost.
func (v *View) openSlotAfter(now time.Time, lost *machine, c claim) {
	c.noteLost(lost)
	v.openSlots(now, 1, c)
}

// failNewest rolls back up to n of the newest open slots, with the reason.
func (v *View) failNewest(now time.Time, n int, failure *cloud.Failure) {
	for _, s := range pick(v.newestFirst(), n, (*slot).mayFail) {
		s.rollBack(now, failure)
	}
}

// failStart rolls back the newest slot that was open when the start began, or else the oldest. A later
// request is not to blame.
func (v *View) failStart(now time.Time, failure *cloud.Failure) {
	wasOpenAtStart := func(s *slot) bool {
		openedLater := !failure.Started.IsZero() && s.opened.at.After(failure.Started)
		return s.mayFail() && !openedLater
	}
	failed := pick(v.newestFirst(), 1, wasOpenAtStart)
	if len(failed) == 0 {
		failed = pick(v.oldestFirst(), 1, (*slot).mayFail)
	}
	for _, s := range failed {
		s.rollBack(now, failure)
	}
}

// balance opens or rolls back slots until the open ones are as many as are missing.
func (v *View) balance(now time.Time, opened mark) {
	v.confirmSlots()
	// The size has come back for slots that were rolled back without a reason.
	for _, s := range pick(v.oldestFirst(), v.unopened(), func(s *slot) bool { return !s.isOpen() && s.failure == nil }) {
		s.rolledBackAt = time.Time{}
	}
	v.openSlots(now, v.unopened(), claim{opened: opened})
	// Failed slots are the likeliest to have been rolled back, and then those that nobody waits for.
	v.rollBackExcess(now, func(s *slot) bool { return s.isOpen() && s.failure != nil })
	v.rollBackExcess(now, func(s *slot) bool { return s.isOpen() && !s.awaited() })
	v.rollBackExcess(now, (*slot).isOpen)
	v.closeRolledBack(now)
}

// confirmSlots closes the slots of a new increase that were never missing. During a surge, machines that
// are there already fill part of it.
func (v *View) confirmSlots() {
	v.closeSlots(pick(v.oldestFirst(), v.excess(), func(s *slot) bool { return s.isOpen() && s.unconfirmed }))
	for _, s := range v.slots {
		s.bought = s.bought || s.unconfirmed
		s.unconfirmed = false
	}
}

// rollBackExcess rolls back the newest slots that match, while too many are open.
func (v *View) rollBackExcess(now time.Time, match func(*slot) bool) {
	for _, s := range pick(v.newestFirst(), v.excess(), match) {
		s.rolledBackAt = now
	}
}

// closeRolledBack keeps only the rolled-back slots that an autoscaler has yet to act on.
func (v *View) closeRolledBack(now time.Time) {
	v.slots = slices.DeleteFunc(v.slots, func(s *slot) bool {
		if s.isOpen() {
			return false
		}
		// An autoscaler lists a group every two minutes at the least.
		hadItsChance := now.Sub(s.rolledBackAt) > timers.FirstBackoff+v.config.PartialFillWait
		return !s.awaited() || hadItsChance
	})
}
