package capacity

import (
	"slices"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/supply"
)

// A latecomer is a machine that a Lower's flags have missed: a replacement, or a launch that crossed the
// write. It may have joined by the time that another launch crosses, and the cloud could then pick it before
// any reading shows a surplus. So it is flagged too, or else the Lower is undone (rule "latecomers").

// lowerCanBeCrossed is false where the cloud refuses such a write, or a backend says that it needs no flags.
func (c *Capacity) lowerCanBeCrossed() bool {
	isSafeBare := c.group.Protection == cloud.Unprotected && !c.group.OnlyShrinksEmpty
	return !c.habits.PicksAtOnce && !isSafeBare
}

// launchCanCross reports whether a launch for the size before a Lower could still cost a machine.
func (c *Capacity) launchCanCross() bool { return c.takenOff > 0 }

// followLower ends that with the first reading from after the hold, or that shows someone else's size.
func (c *Capacity) followLower() {
	if !c.readAt.Before(c.shield.hold.until()) || (c.belief.size != c.belief.written && !c.belief.isDisputed()) {
		c.takenOff = 0
	}
}

func (c *Capacity) isLatecomer(m *member) bool { return m.isListed() && c.shield.lacksFlag(m) }

func (c *Capacity) lacksRoom() bool { return c.unitsThatStay((*member).mayExist) > c.belief.size }

func (c *Capacity) mayFlagLatecomers(role Role) bool {
	return c.group.Protection != cloud.Unprotected && c.shield.denied == nil && !role.Superseded
}

// nextFlagForLatecomers begins a hold if there is none, as after the Lower of an empty group.
func (c *Capacity) nextFlagForLatecomers(alarm *clock.Alarm, role Role) supply.Call {
	s := &c.shield
	isHolding := c.launchCanCross() && alarm.Now.Before(s.hold.until())
	if !isHolding || s.calling || s.phase == clearing || !c.mayFlagLatecomers(role) {
		return supply.Call{}
	}
	// One for which there is no room had better be picked now, than an older machine later.
	if c.lacksRoom() {
		return supply.Call{}
	}
	latecomers := slices.DeleteFunc(slices.Clone(c.roster.members), func(m *member) bool {
		return !c.isLatecomer(m) || s.cannotCover(m) || s.cannotTellWhoseFlag(m)
	})
	if len(latecomers) == 0 {
		return supply.Call{}
	}
	s.takeOn(alarm.Now, latecomers)
	return c.nextFlag(alarm)
}

// sizeToRestore is for a latecomer that can run pods without a flag. One that is merely starting can
// do neither yet. The size then has room for every launch again, and may buy spares.
func (c *Capacity) sizeToRestore(role Role) (size int, needed bool) {
	if !c.launchCanCross() || c.belief.isDisputed() {
		return 0, false
	}
	// No flag is set while there is a surplus, and a repair ends only one of launches that filled a gap.
	surplusStays := c.lacksRoom() && c.watch.isOpen() && c.group.Desired == c.belief.written && !c.mayNeedRepair()
	getsNoFlags := surplusStays || !c.mayFlagLatecomers(role)
	staysBare := func(m *member) bool { return c.isLatecomer(m) && (m.RefusesFlag || getsNoFlags) }
	size = c.belief.size + max(c.takenOff, c.repairNeeded())
	if limit := c.group.CloudMax; limit > 0 {
		size = min(size, limit)
	}
	return size, size > c.belief.size && c.roster.has(staysBare)
}

func (c *Capacity) nextRestore(alarm *clock.Alarm, size int) supply.Call {
	if read, ready := c.readyToWrite(alarm); !ready {
		return read
	}
	if c.roster.has(c.fitsOvershoot) {
		c.shield.holdForGrow(alarm.Now) // Like a Grow, it opens a gap.
	}
	return c.resize(alarm.Now, supply.Restore, size)
}
