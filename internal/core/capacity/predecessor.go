package capacity

import (
	"time"

	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// The pod that was in charge before may still be finishing a hold. Unless its note has reached us, its
// flags look like an operator's. A Lower that relied on them would be left bare when it clears them.

// followRole notes since when this process has been in charge without a break.
func (c *Capacity) followRole(now time.Time, role Role) {
	switch {
	case !role.MayLower:
		c.inChargeSince = time.Time{}
	case c.inChargeSince.IsZero():
		c.inChargeSince = now
	}
}

// flagsMayBeAnotherPods reports whether a member's flag may belong to a hold that the pod before has yet to end.
func (c *Capacity) flagsMayBeAnotherPods() bool {
	// An outage that has kept us from reading has kept that pod from clearing too.
	inChargeFor := c.readAt.Sub(clock.Later(c.inChargeSince, c.doubt.foundAt))
	if inChargeFor >= timers.LongestHold || !c.roster.has(c.shield.isFlaggedByOthers) {
		return false
	}
	// One call sets or clears all flags of a hold, or none. With several, any part of them may be up.
	if batch := c.habits.ProtectBatch; batch > 0 && len(c.roster.members) > batch {
		return true
	}
	// Any hold covers the smallest machines that were there before it. If one is left out, the flags are an operator's.
	smallest, _ := c.roster.extremes((*member).mayExist)
	holdsBeganAfter := c.group.Now.Add(-inChargeFor - timers.LongestHold)
	isLeftOut := func(m *member) bool {
		return m.isListed() && m.units() == smallest && m.Launched.Before(holdsBeganAfter) && !c.shield.isFlaggedByOthers(m)
	}
	return !c.roster.has(isLeftOut)
}
