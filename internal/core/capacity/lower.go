package capacity

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Release writes off up to that many missing slots, and returns how many there were.
func (c *Capacity) Release(now time.Time, slots int) int {
	inGap := min(slots, c.slots(c.missing()))
	c.gap.writtenOff += inGap * c.slotUnits()
	c.gap.fitInto(c.unfilled())

	// The slots of a purchase that is promised are not in the gap yet.
	inPurchase := 0
	if p := &c.purchase; p.promised {
		inPurchase = min(slots-inGap, p.Slots-p.released)
		p.released += inPurchase
	}
	// One short pause lets a burst of releases end in one write.
	c.lowering.Reset()
	c.lowering.Wait(now, nil, timers.Retry)
	return inGap + inPurchase
}

// lowestSize is how far the size may follow the target down: by what is written off, and never
// below the members.
func (c *Capacity) lowestSize() int {
	size := c.belief.size
	// The gap may be a working machine that listings lack, and that cannot be flagged.
	if c.inDoubt() || c.roster.has((*member).isUnlisted) {
		return size
	}
	return min(size, max(size-c.gap.writtenOff, c.roster.units((*member).mayExist), c.group.CloudMin))
}

// needsShield reports whether a Lower needs flags. In an empty group there is nothing to flag. A
// backend that has none to offer says in OnlyShrinksEmpty whether a Lower is safe without.
func (c *Capacity) needsShield() bool {
	return c.group.Protection != cloud.Unprotected && c.roster.has((*member).mayExist)
}

// wantsLower reports whether a Lower is due, as far as the last reading tells.
func (c *Capacity) wantsLower(role Role) bool {
	switch {
	case c.gap.writtenOff == 0 || !role.MayLower || role.Superseded || c.lowestSize() == c.belief.size:
		return false
	case c.group.OnlyShrinksEmpty && c.roster.has((*member).mayExist):
		return false
	case !c.needsShield():
		return true
	}
	// Flags would hold up the cloud's replacements, and make a refresh skip machines.
	cloudIsAtWork := c.isReplacing() || c.group.Refreshing
	return !cloudIsAtWork && !c.roster.has(c.shield.cannotCover) && !c.flagsMayBeAnotherPods()
}

// nextLower makes the size follow the target down (rule "the shield").
func (c *Capacity) nextLower(alarm *clock.Alarm, role Role) supply.Call {
	now := alarm.Now
	if call := c.nextFlagForLatecomers(alarm, role); call.Kind != supply.None {
		return call
	}
	if c.gap.writtenOff > 0 && role.MayLower && c.needsReadToSeeIfLowerIsDue(alarm) {
		return c.readForLower(alarm)
	}
	if !c.wantsLower(role) {
		return supply.Call{}
	}
	if c.needsShield() {
		if !c.shield.mayRaise(alarm) {
			return supply.Call{}
		}
		if c.shield.hasFlagsToSet() {
			return c.nextFlag(alarm)
		}
	}
	if !c.turns.IsFresh(now, cloud.Shrink) {
		return c.readForLower(alarm)
	}

	cloudIsAtRest := c.group.Shrinkable && !c.group.Launching && c.group.Desired == c.belief.size
	// Only a reading shows that the flags bind.
	allAreFlagged := !c.roster.has(func(m *member) bool { return c.shield.lacksFlag(m) || (m.mayExist() && !m.Protected) })
	if cloudIsAtRest && (allAreFlagged || !c.needsShield()) {
		if !c.lowering.Due(alarm) {
			return supply.Call{}
		}
		c.shield.holdForLower(now)
		return c.resize(now, supply.Lower, c.lowestSize())
	}

	// This reading does not allow the write, so the next one follows a pause.
	c.turns.Spend(cloud.Shrink)
	c.lowering.Wait(now, nil, c.longestLoweringPause())
	c.lowering.Due(alarm)
	if cloudIsAtRest && c.roster.has(c.shield.lacksFlag) {
		c.shield.takeOn(now, c.roster.members)
		return c.nextFlag(alarm)
	}
	return supply.Call{}
}

// needsReadToSeeIfLowerIsDue is true once a doubt has had its time. The size should have followed
// by the end of the autoscaler's first backoff, which the next listing might miss.
func (c *Capacity) needsReadToSeeIfLowerIsDue(alarm *clock.Alarm) bool {
	return c.readAt.Before(c.doubt.until) && alarm.Due(c.doubt.until)
}

func (c *Capacity) readForLower(alarm *clock.Alarm) supply.Call {
	if !c.lowering.Due(alarm) {
		return supply.Call{}
	}
	return c.turns.Read(alarm, cloud.Shrink)
}

// longestLoweringPause is short while flags are up, so that they come down soon.
func (c *Capacity) longestLoweringPause() time.Duration {
	if c.shield.isUp() {
		return timers.UrgentRetry
	}
	return timers.Loop
}

func (c *Capacity) nextFlag(alarm *clock.Alarm) supply.Call {
	if !c.shield.pace.Due(alarm) {
		return supply.Call{}
	}
	unset := c.shield.ours(func(f flag) bool { return f != set })
	machines := c.shield.sendFlags(alarm.Now, firstBatch(unset, c.habits.ProtectBatch))
	return supply.Call{Kind: supply.Flag, At: alarm.Now, Group: c.believedGroup(), Machines: machines}
}
