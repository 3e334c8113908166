package capacity

import (
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// watch is the time after our writes in which machines may appear that the size has no room for
// (rule "the repair").
//
// Invariant: a watch that is closed remembers nothing.
type watch struct {
	aftermath
	// since is on the cloud's clock. A machine launched before then did not cross any of the writes.
	since time.Time
	// lowered is what its Lowers took off the size, and restored how much of that repairs have put back.
	lowered, restored int
	hasRepaired       bool
}

func (w *watch) check() error {
	if !w.isOpen() && !w.since.IsZero() {
		return errors.New("a watch has closed, and still has its start")
	}
	return nil
}

func (w *watch) isOpen() bool { return !w.until().IsZero() }

func (w *watch) settle(now time.Time, tookEffect bool) {
	w.aftermath.settle(now, tookEffect)
	if !w.isOpen() {
		*w = watch{}
	}
}

// lowerBy records a Lower. One that follows a repair does not count: if it too is crossed, its gap
// stays wanted. Lowers and late repairs could otherwise take turns without end.
func (w *watch) lowerBy(units int) {
	if !w.hasRepaired {
		w.lowered += units
	}
}

// repaired records that a repair has added that many units.
func (w *watch) repaired(units int) {
	restored := min(units, w.lowered)
	w.lowered -= restored
	w.restored += restored
	w.hasRepaired = true
}

// takeBack is for a machine that has gone. If the repair of a Lower came too late for it, nobody
// wants its place. It returns the units that are written off again.
func (w *watch) takeBack(units int) int {
	taken := min(units, w.restored)
	w.restored -= taken
	return taken
}

// openWatch is for a write that is about to be sent.
func (c *Capacity) openWatch(now time.Time) {
	if c.habits.PicksAtOnce {
		return
	}
	if !c.watch.isOpen() {
		// The reading that decided the write lags, and may omit a machine until it has booted.
		c.watch.since = c.group.Now.Add(-c.habits.SizeLag - timers.Boot)
	}
	c.watch.send(now)
}

// followWatch closes the watch with the first reading that would have shown any harm. After a
// restart or an outage, that may be long after the minute.
func (c *Capacity) followWatch() {
	hasRoomForAll := c.roster.units((*member).mayExist) <= min(c.belief.size, c.group.Desired) && !c.omissionMayHideOvershoot()
	// While readings can be older than our write, the room that they show may be gone.
	if hasRoomForAll && c.belief.isShownByReadings() {
		for _, m := range c.roster.members {
			m.hadRoom = true
		}
	}
	if !c.readAt.Before(c.watch.until()) && !c.mayNeedRepair() {
		c.watch = watch{}
	}
}

// mayNeedRepair reports whether a repair is needed, or the cloud's record is too patchy to tell.
func (c *Capacity) mayNeedRepair() bool {
	return c.repairNeeded() > 0 || (c.group.LaunchesUnread && c.excessOverOurWrite() > 0) || c.omissionMayHideOvershoot()
}

// isWatchingOurSize reports whether the watch is open, and the reading shows the size that we wrote.
// Once someone else has set the size, it is theirs to say how many machines go.
func (c *Capacity) isWatchingOurSize() bool {
	return c.watch.isOpen() && c.group.Desired == c.belief.written
}

// excessOverOurWrite is by how much the members exceed the size that we wrote, if the cloud could
// end one for that.
func (c *Capacity) excessOverOurWrite() int {
	if !c.isWatchingOurSize() {
		return 0
	}
	// An unlisted member may have gone. Room for it would then buy a spare, which would call for the
	// next repair. One that we have just flagged is the exception, since the cloud cannot have picked it.
	// The flags of a Grow need no such guess: they stay until the omission has ended.
	isFlaggedForLower := func(m *member) bool {
		return c.shield.owns(m.ProviderID) && (c.shield.hasLowered || !c.fitsOvershoot(m))
	}
	counts := func(m *member) bool { return m.isListed() || (m.mayExist() && isFlaggedForLower(m)) }
	excess := c.unitsThatStay(counts) - c.belief.written
	// With weights, it could end any member that fits into the excess.
	if smallest, _ := c.roster.extremes((*member).mayExist); excess < smallest {
		return 0
	}
	return max(0, excess)
}

// unitsThatStay leaves out the machines that the cloud is replacing, which it ends whatever the size.
func (c *Capacity) unitsThatStay(counts func(*member) bool) int {
	isHealthy := func(m *member) bool { return counts(m) && !m.Unhealthy }
	return c.roster.units(isHealthy) - c.group.Replacements.AtMost
}

// repairNeeded is by how much the size must rise to keep the machines that crossed our writes.
func (c *Capacity) repairNeeded() int {
	excess := c.excessOverOurWrite()
	if excess == 0 {
		return 0
	}
	// A launch ahead of the machine that it replaces, or with no record, never counts. Room for it
	// would have the cloud launch yet another, and so on.
	crossed := c.roster.units(func(m *member) bool {
		return m.isListed() && m.FilledGap && !m.hadRoom && !m.Launched.Before(c.watch.since)
	})
	needed := min(excess, crossed)
	if limit := c.group.CloudMax; limit > 0 {
		needed = min(needed, max(0, limit-c.belief.written))
	}
	return needed
}

// nextRepair raises the size for machines that exist already, so it buys nothing.
func (c *Capacity) nextRepair(alarm *clock.Alarm) supply.Call {
	if read, ready := c.readyToWrite(alarm); !ready {
		return read
	}
	// A higher size that is in dispute may be an operator's latest, which must not be lowered.
	return c.resize(alarm.Now, supply.Repair, max(c.belief.written+c.repairNeeded(), c.belief.size))
}
