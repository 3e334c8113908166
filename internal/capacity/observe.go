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
	// found is the gap that was there when we began to look, and left the units that have
	// gone since without a decrement of ours.
	found, left int
	// hadSurplus says that those may have been a surplus, which hid a gap.
	hadSurplus bool
}

// Observe takes in a reading that began at the given time, and reports whether it was new
// enough to be believed. One from a listing counts as a cloud.Poll.
func (c *Capacity) Observe(began, now time.Time, read cloud.Group, purpose cloud.Purpose) bool {
	if c.writing || began.Before(c.wroteAt) || purpose == cloud.Poll && began.Before(c.readAt) {
		return false
	}
	last, missing := c.group, c.missing()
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
	lowered := c.followSize(began)
	dropped := c.makeRoom(lowered)
	// A cloud that tries once hides new machines too, so each operation is cause for doubt.
	operated := c.traits.TriesOnce && (read.Launching || read.Version != last.Version)
	if blind || recreated || dropped || operated {
		c.doubt = doubt{until: now.Add(timers.Omission), found: c.gap()}
	}
	c.doubt.hadSurplus = c.doubt.hadSurplus || read.Replacing || read.ScaledIn || read.ScaleInHeld
	c.followRemovals(began)
	c.followUnsure(began)
	c.followFlags(now)
	c.followRepair(began)
	c.replacing = c.group.Surging && !c.traits.TriesOnce && c.surplus(c.units((*member).isListed)) > 0 && !c.has(c.isProtectedByOthers)
	c.balance()
	c.followFilling(began, missing)
	return true
}

// followSize reports whether someone else has lowered the size.
func (c *Capacity) followSize(began time.Time) (lowered bool) {
	read := c.group.Desired
	c.replaced = slices.DeleteFunc(c.replaced, func(r supply.Replaced) bool { return r.Until.Before(began) })
	stale := slices.ContainsFunc(c.replaced, func(r supply.Replaced) bool { return r.Size == read && r.Version == c.group.Version })
	u := c.unsure
	switch {
	case stale:
		return false
	case !u.Until.IsZero() && (read == u.Size || u.Stepwise && u.Size < read && read < c.size):
		c.landed(began, read)
		return false
	case read == c.size:
		return false
	case c.traits.TriesOnce:
		c.writtenOff -= max(0, c.size-read)
	default:
		// Whatever is missing from their size, they want. And it is theirs to say who goes.
		c.writtenOff, c.repair = 0, supply.Repair{}
	}
	lowered, c.size = read < c.size, read
	return lowered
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

// followFilling writes off a gap that is not ours and that nobody is filling. missing is
// what was missing before the reading.
func (c *Capacity) followFilling(began time.Time, missing int) {
	if !c.traits.TriesOnce {
		return
	}
	if c.group.Filling > 0 {
		c.fillingUntil = began.Add(c.traits.ListingLag)
	}
	expected := max(c.bought, c.group.Filling)
	if began.Before(c.fillingUntil) && !c.group.GaveUp {
		expected = max(expected, missing)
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
