package capacity

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/supply"
	"github.com/scaleshim/scaleshim/internal/timers"
)

// doubt covers the time in which replies may lack machines that we have never been shown.
type doubt struct {
	until time.Time
	// mayHide says that something has looked like such a machine: a gap that we did not watch
	// open, or a surplus that could cover one.
	mayHide bool
}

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
	// A cloud that tries once hides new machines too, so each operation is cause for doubt.
	operated := c.traits.TriesOnce && (read.Launching || last.Launching || read.Version != last.Version)
	c.doubt.mayHide = c.inDoubt() && c.doubt.mayHide || read.Replacing || read.ScaledIn || read.ScaleInHeld
	if blind || recreated || operated {
		c.doubt.until = now.Add(timers.Omission)
		c.doubt.mayHide = c.doubt.mayHide || c.gap() > 0 || read.Desired > c.unitsRead() || c.surplus(c.unitsRead()) > 0
	}
	c.followRemovals(began)
	c.followUnsure(began)
	c.followFlags(now)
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

// wrote records a change of the size that is ours.
func (c *Capacity) wrote(now time.Time, size int, version string) {
	until := now.Add(c.lag())
	c.replaced = append(c.replaced, supply.Replaced{Size: c.size, Version: version, Until: until})
	c.size = size
	if c.traits.TriesOnce {
		c.doubt.until = now.Add(timers.Omission)
	}
}

// risen is by how much the size has just been raised without us: by someone else since the last
// reading, when it was as given, or by a predecessor that left a note.
func (c *Capacity) risen(size int, blind bool) int {
	switch {
	case !blind:
	case len(c.replaced) > 0:
		size = c.replaced[0].Size
	default:
		return 0
	}
	return max(0, c.size-size)
}

// isFilling reports whether the machines of an operation that went well may still appear.
func (c *Capacity) isFilling() bool { return c.readAt.Before(c.fillingUntil) && !c.group.GaveUp }

// followFilling writes off a gap that is not ours and that nobody is filling. missing is
// what was missing before the reading.
func (c *Capacity) followFilling(began time.Time, missing, risen int) {
	if c.group.Filling > 0 || risen > 0 {
		c.fillingUntil = began.Add(c.traits.ListingLag)
	}
	expected := max(c.bought, c.group.Filling)
	if c.isFilling() {
		expected = max(expected, missing+risen)
	}
	c.writtenOff = max(c.writtenOff, c.gap()-expected)
}

// gap is what the members leave of the size.
func (c *Capacity) gap() int { return max(0, c.size-c.units((*member).fillsPlace)) }

// missing is the part of the gap that is wanted.
func (c *Capacity) missing() int { return c.gap() - c.writtenOff }

// balance fits the parts of the gap into it. A machine that arrives fills what is wanted first.
func (c *Capacity) balance() {
	c.writtenOff = min(max(c.writtenOff, 0), c.gap())
	c.bought = min(c.bought, c.missing())
}

// inDoubt goes by the last reading, since only a reading can end an omission.
func (c *Capacity) inDoubt() bool { return c.readAt.Before(c.doubt.until) }
