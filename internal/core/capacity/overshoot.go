package capacity

import (
	"errors"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// The cloud may fill a Grow with a machine that is larger than the gap, and then end any member that
// fits into the excess. That takes no fault, and the pick can come before any reading shows the
// excess. So those members are flagged first (rule "mixed weights").

// fitsOvershoot reports whether the member is smaller than a machine that may come. None is in a
// group whose machines all count the same.
func (c *Capacity) fitsOvershoot(m *member) bool {
	return m.mayExist() && m.units() < c.group.LargestUnits
}

// needsFlagForGrow reports whether the member is at risk from the purchase, and can take a flag.
func (c *Capacity) needsFlagForGrow(m *member) bool {
	if m.isUnlisted() {
		// What was last seen of its state and its flag may no longer hold.
		return c.fitsOvershoot(m) && c.shield.flags[m.ProviderID] != set
	}
	// A hook can hold a machine out of service for hours, and pods must not wait for that.
	takesFlag := !c.shield.cannotCover(m) && !slices.Contains(c.purchase.refusedFlags, m.ProviderID)
	return c.fitsOvershoot(m) && takesFlag && c.shield.lacksFlag(m)
}

// mayFlagForGrow is false where the repair alone has to do, since the group could otherwise never grow.
func (c *Capacity) mayFlagForGrow(role Role) bool {
	return c.group.Protection != cloud.Unprotected && !role.Superseded && !c.purchase.goesWithoutFlags
}

// shieldGrow reports whether the Grow may be sent. If not, it hands out the flags that it needs, if it can.
func (c *Capacity) shieldGrow(alarm *clock.Alarm, role Role) (call supply.Call, ready bool) {
	s := &c.shield
	// A gap that we did not see open may be a machine that listings lack, and that cannot be flagged.
	// One that the cloud is filling closes within seconds.
	gapMayBeSmallMachine := c.inDoubt() && c.unfilled() > 0 && c.slotUnits() < c.group.LargestUnits
	needsFlags := gapMayBeSmallMachine || c.roster.has(c.needsFlagForGrow)
	if !needsFlags || !c.mayFlagForGrow(role) {
		return supply.Call{}, true
	}
	c.purchase.awaitsFlags = true
	mayHaveOthersFlag := func(m *member) bool { return c.needsFlagForGrow(m) && s.cannotTellWhoseFlag(m) }
	if gapMayBeSmallMachine || c.roster.has(mayHaveOthersFlag) {
		// Only a new reading can change that.
		c.turns.Spend(cloud.Grow)
		c.turns.Urgent.Wait(alarm.Now, nil, timers.UrgentRetry)
		c.turns.Urgent.Due(alarm)
		return supply.Call{}, false
	}
	// A clear whose reply was lost could land late, and undo the new flags.
	if s.calling || !alarm.Due(s.lostClearUntil) {
		return supply.Call{}, false
	}
	var providerIDs []string
	for _, m := range c.roster.members {
		if c.needsFlagForGrow(m) {
			providerIDs = append(providerIDs, m.ProviderID)
		}
	}
	s.takeOnForGrow(alarm.Now, providerIDs)
	if !s.pace.Due(alarm) {
		return supply.Call{}, false
	}
	// The flags outlast the pause between two attempts, so that they are not cleared and set again.
	s.growHold.extend(alarm.Now.Add(timers.Call))
	machines := s.sendFlags(alarm.Now, firstBatch(providerIDs, c.habits.ProtectBatch))
	return supply.Call{Kind: supply.Flag, Intent: supply.Grow, At: alarm.Now, Group: c.believedGroup(), Machines: machines}, false
}

// holdForOvershoot is for a write that is about to open a gap. It makes the small members' flags outlast that.
func (c *Capacity) holdForOvershoot(now time.Time) {
	if c.roster.has(c.fitsOvershoot) {
		c.shield.holdForGrow(now)
	}
}

// flagForGrowEnded lets the purchase go on without the flags that it cannot get.
func (c *Capacity) flagForGrowEnded(err error) {
	refused, err := refusedIn(err)
	c.purchase.refusedFlags = append(c.purchase.refusedFlags, refused...)
	// A note that cannot be saved counts as unreachable, and scaling must go on without Kubernetes.
	if cloud.IsRefusal(err) || errors.Is(err, cloud.ErrUnreachable) {
		c.purchase.goesWithoutFlags = true
		c.shield.dropUnsent()
	}
}

// omissionMayHideOvershoot reports whether a member could fit into an excess that we cannot see. The
// repair counts only what is listed, so the watch and the flags wait for the omission to end.
func (c *Capacity) omissionMayHideOvershoot() bool {
	if !c.watch.isOpen() || !c.roster.has(c.fitsOvershoot) {
		return false
	}
	return c.inDoubt() || c.roster.has((*member).isUnlisted)
}

// sizeForInheritedOvershoot is the size that must be written before a predecessor's flags are cleared.
// Its note had to be saved for the flags, but not for the Grow, so we may know of no write to repair.
func (c *Capacity) sizeForInheritedOvershoot() (size int, needed bool) {
	if !c.shield.isInherited() || c.absorbRefused {
		return 0, false
	}
	size = c.unitsThatStay((*member).isListed)
	excess := size - c.belief.size
	isKeptByOurFlag := func(m *member) bool { return c.fitsOvershoot(m) && m.units() <= excess && c.shield.owns(m.ProviderID) }
	// If there has been room for all, or no machine could have caused the excess, someone has lowered the size.
	mayHaveOvershot := func(m *member) bool { return m.isListed() && m.FilledGap && !m.hadRoom && m.units() > excess }
	return size, c.roster.has(isKeptByOurFlag) && c.roster.has(mayHaveOvershot) && c.checkGrowth(size) == nil
}

// followGrowHold ends it with the first reading that shows the gap filled, and room for all. Flags
// hold up the cloud's replacements, and a busy group would otherwise never be without them.
func (c *Capacity) followGrowHold() {
	if !c.shield.isUp() || !c.belief.isShownByReadings() || c.purchase.stage != NoPurchase {
		return
	}
	excess := c.unitsThatStay((*member).isListed) - c.belief.size
	smallest, _ := c.roster.extremes((*member).mayExist)
	if isFilled := 0 <= excess && excess < smallest; isFilled {
		c.shield.growHold = aftermath{}
	}
}
