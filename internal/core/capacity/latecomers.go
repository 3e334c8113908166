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

// followLower stops guarding latecomers once the last reading shows that there is no need, or no right.
func (c *Capacity) followLower() {
	holdIsOver := !c.readAt.Before(c.shield.hold.until())
	// Undoing the Lower would then undo their change too. A size in dispute may only be an old one.
	othersHaveResized := c.belief.size != c.belief.written && !c.belief.isDisputed()
	if holdIsOver || othersHaveResized {
		c.takenOff = 0
	}
}

// isLatecomer is for after a Lower, which is made only once every member has a flag.
func (c *Capacity) isLatecomer(m *member) bool { return m.isListed() && c.shield.lacksFlag(m) }

// lacksRoom reports whether the members that stay exceed the size, so that the cloud may pick one.
func (c *Capacity) lacksRoom() bool { return c.unitsThatStay((*member).mayExist) > c.belief.size }

// mayFlagLatecomers is false where flags are off or denied, or another process has the note for them.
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

// sizeToRestore undoes the Lower, if a latecomer could run pods and will get no flag. The size then has
// room for every launch again, and may buy spares. One that is merely starting is flagged once it is in service.
func (c *Capacity) sizeToRestore(role Role) (size int, needed bool) {
	if !c.launchCanCross() || c.belief.isDisputed() {
		return 0, false
	}
	// No flag is set while there is a surplus. If no repair will make room, none ever is.
	surplusStays := c.lacksRoom() && c.isWatchingOurSize() && !c.mayNeedRepair()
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
	c.holdForOvershoot(alarm.Now) // Like a Grow, it opens a gap.
	return c.resize(alarm.Now, supply.Restore, size)
}
