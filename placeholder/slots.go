package placeholder

import (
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
}

func (s *slot) isOpen() bool { return s.rolledBackAt.IsZero() }

func (s *slot) fail(now time.Time, failure *cloud.Failure) {
	s.failure = failure
	if s.failedAt.IsZero() {
		s.failedAt = now
	}
}

func (s *slot) rollBack(now time.Time, failure *cloud.Failure) {
	s.fail(now, failure)
	s.rolledBackAt, s.unconfirmed = now, false
}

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

// unopened is how many more slots the supply calls for. It is negative if too many are open.
func (v *View) unopened() int { return v.supply.Missing - count(v.slots, (*slot).isOpen) }

// fill gives a machine that has arrived the oldest open slot, and that slot's claim. A large
// machine closes further slots.
func (v *View) fill(now time.Time, m *machine, hadWrittenOff bool) {
	if v.supply.TriesOnce {
		// There it comes for the latest request. An older slot's deadline could end it while it boots.
		slices.Reverse(v.slots)
		defer func() { slices.Reverse(v.slots) }()
	}
	i, isNew := slices.IndexFunc(v.slots, (*slot).isOpen), m.firstRead.Equal(now)
	switch {
	case !isNew && v.unopened() >= 0:
		return // It is back, and its place was never a slot.
	case i < 0 && hadWrittenOff:
		m.origin = unwanted
		return
	case i < 0:
		m.origin = unrequested
		return
	case v.slots[i].deaths() >= maxDeaths:
		// The next try must not hide the failure, as it has twice already.
		m.origin, v.slots[i].rolledBackAt = unwanted, now
		return
	}
	if !m.isRegistered() {
		m.claim = v.slots[i].handOn()
		m.earlier = slices.DeleteFunc(m.earlier, func(earlier *machine) bool { return earlier == m })
	}
	if m.owner != 0 && isNew {
		m.ruleOutNode(now)
	}
	filled := 1 + max(0, min(m.Slots-1, -v.unopened()-1))
	v.slots = slices.DeleteFunc(v.slots, func(s *slot) bool {
		closes := s.isOpen() && filled > 0
		if closes {
			filled--
		}
		return closes
	})
	v.movedAt = now
}

// reopen is for a machine that was lost while a caller waited for it. The caller is still waiting,
// whatever has become of the size.
func (v *View) reopen(now time.Time, lost *machine) {
	// An overprovisioning cloud launches extra machines, and may keep other ones than took the slots.
	for _, m := range v.members {
		if m.origin != unrequested || m.owner != 0 || !m.promising(now) || m.launched.Before(lost.launched) {
			continue
		}
		m.origin = requested
		if !m.isRegistered() {
			m.claim = lost.handOn()
		}
		return
	}
	v.openSlots(now, 1, lost.handOn().after(lost))
}

// failNewest rolls back up to n of the newest open slots, with the reason.
func (v *View) failNewest(now time.Time, n int, failure *cloud.Failure) {
	for _, s := range slices.Backward(v.slots) {
		if n > 0 && s.isOpen() && !s.errorShown() {
			s.rollBack(now, failure)
			n--
		}
	}
}

// failStart rolls back the newest slot that was open when the start began, or else the oldest. A later
// request is not to blame.
func (v *View) failStart(now time.Time, failure *cloud.Failure) {
	var failed *slot
	for _, s := range v.slots {
		later := !failure.Started.IsZero() && s.opened.at.After(failure.Started)
		if s.isOpen() && !s.errorShown() && (failed == nil || !later) {
			failed = s
		}
	}
	if failed != nil {
		failed.rollBack(now, failure)
	}
}

// balance opens or rolls back slots until the open ones are as many as are missing.
func (v *View) balance(now time.Time, opened mark) {
	excess := -v.unopened()
	// During a surge, machines that are already there fill part of an increase.
	v.slots = slices.DeleteFunc(v.slots, func(s *slot) bool {
		needless := s.unconfirmed && s.isOpen() && excess > 0
		if needless {
			excess--
		}
		s.unconfirmed = false
		return needless
	})
	for _, s := range v.slots {
		if excess < 0 && !s.isOpen() && s.failure == nil {
			s.rolledBackAt = time.Time{} // The size has come back.
			excess++
		}
	}
	v.openSlots(now, -excess, claim{opened: opened})
	// Failed slots are the likeliest to have been rolled back, then those that nobody
	// waits for, and the newest of each first.
	for _, match := range []func(*slot) bool{
		func(s *slot) bool { return s.failure != nil },
		func(s *slot) bool { return !s.awaited() },
		func(*slot) bool { return true },
	} {
		for _, s := range slices.Backward(v.slots) {
			if excess > 0 && s.isOpen() && match(s) {
				s.rolledBackAt = now
				excess--
			}
		}
	}
	v.closeRolledBack(now)
}

// closeRolledBack keeps only the rolled-back slots that an autoscaler has yet to act on.
// It lists a group every two minutes at the least.
func (v *View) closeRolledBack(now time.Time) {
	v.slots = slices.DeleteFunc(v.slots, func(s *slot) bool {
		return !s.isOpen() && (!s.awaited() || now.Sub(s.rolledBackAt) > timers.FirstBackoff+v.config.PartialFillWait)
	})
}
