package capacity

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Observe takes in a reading that began at the given time, and reports whether it was new
// enough to be believed. One from a listing counts as a cloud.Poll.
func (c *Capacity) Observe(began, now time.Time, read cloud.Group, purpose cloud.Purpose) bool {
	// A slow read for a write may be overtaken by polls, and still counts if they agree with it.
	agrees := purpose != cloud.Poll && read.Desired == c.group.Desired && read.Version == c.group.Version
	if c.writing || began.Before(c.wroteAt) || began.Before(c.readAt) && !agrees {
		return false
	}
	last, missing, size := c.group, c.missing(), c.size
	if read.Now.IsZero() {
		read.Now = now
	}
	if purpose == cloud.Check {
		read.Failure, read.Launching = last.Failure, last.Launching
	}
	if c.readAt.IsZero() {
		c.TakeOver(now)
	}
	recreated := !c.readAt.IsZero() && read.UID != last.UID
	if recreated {
		c.forget(func(*member) bool { return true })
		c.replaced, c.writtenOff = nil, 0
	}
	// After a long time without a reading we know no more than a new process.
	blind := began.Sub(c.readAt) > timers.Aftermath
	c.group, c.readAt, c.deselected, c.fresh[purpose] = read, began, false, now.Add(timers.Fresh)

	c.shield.followReading(began)
	c.followMembers(began, blind)
	c.followSize(began)
	c.makeRoom(began)
	c.followDoubt(now, last, blind || recreated)
	c.followRemovals(began)
	c.followUnsure(began)
	c.followFlags(now)
	c.followDoubles(began)
	c.followRepair(began)
	c.replacing = !c.traits.TriesOnce && c.surplus(c.units((*member).isListed)) > 0 && c.kept() == 0
	c.balance()
	if c.traits.TriesOnce {
		c.followFilling(began, missing, c.risen(size, blind))
	}
	return true
}

// followSize believes the size that was read, unless a write of ours lies over it.
func (c *Capacity) followSize(began time.Time) {
	read := c.group.Desired
	c.replaced = slices.DeleteFunc(c.replaced, func(r supply.Replaced) bool { return r.Until.Before(began) })
	stale := slices.ContainsFunc(c.replaced, func(r supply.Replaced) bool { return r.Size == read && r.Version == c.group.Version })
	u := c.unsure
	switch {
	case stale:
		return
	case !u.Until.IsZero() && (read == u.Size || u.Stepwise && u.Size < read && read < c.size):
		c.landed(began, read)
		return
	case read == c.size:
		return
	case c.traits.TriesOnce:
		c.writtenOff -= max(0, c.size-read)
	default:
		// Whatever is missing from their size, they want. And it is theirs to say who goes.
		c.writtenOff, c.repair = 0, supply.Repair{}
		if len(c.replaced) > 0 && read > c.size {
			c.shield.suspectSurplus(began) // This may be a size that we have just overwritten.
		}
	}
	c.size = read
}
