package capacity

import (
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Observe takes in a reading that began at the given time, and reports whether it was new
// enough to be believed. One from a listing counts as a cloud.Poll.
func (c *Capacity) Observe(began, now time.Time, read cloud.Group, purpose cloud.Purpose) bool {
	if c.isOutdated(began, read, purpose) {
		return false
	}
	last := c.group
	if read.Now.IsZero() {
		read.Now = now
	}
	if purpose == cloud.Check {
		// Such a read leaves out what only launches and operations tell.
		read.Failure = last.Failure
		read.Launching = last.Launching
	}
	isFirst := c.readAt.IsZero()
	isRecreated := !isFirst && read.UID != last.UID
	if isRecreated {
		c.startAfresh(began)
	}
	// After a long time without a reading we know no more than a new process.
	wasBlind := began.Sub(c.readAt) > timers.Aftermath
	wanted, sizeBefore := c.missing(), c.belief.size
	writtenOffBefore := max(c.gap.writtenOff, c.gap.inherited)
	c.gap.inherited = 0

	c.group = read
	c.readAt = began
	c.turns.Believe(now, purpose)

	c.shield.followReading(began)
	c.followMembers(wasBlind)
	byOurDeletes := c.followSize(last.Version, isFirst || isRecreated)
	c.presumeGone()
	c.followOrders()
	c.followUnsure()
	c.gap.fitInto(c.unfilled())

	switch {
	case wasBlind || isRecreated:
		c.doubt.foundAt = now
		if c.foundGroupMayHide() {
			c.doubt.begin(now)
		}
	case c.habits.HidesNewMachines && c.mayHaveCreatedMachines(last, byOurDeletes):
		c.doubt.begin(now)
	case c.isNewToUs() && c.pickMayShowHiddenMachine():
		c.doubt.until = clock.Later(c.doubt.until, c.doubt.foundAt.Add(timers.Omission))
	}
	// These go by the doubt too.
	c.followWatch()
	c.followGrowHold()
	c.followLower()
	switch {
	case !c.habits.FillsOnlyWhenAsked:
	case !wasBlind:
		c.followFilling(wanted, max(0, c.belief.size-sizeBefore))
	case c.belief.size == sizeBefore:
		c.judgeFoundGap(writtenOffBefore)
	default:
		// The size has been written since, which had the cloud try the whole gap again.
		c.judgeFoundGap(0)
	}
	return true
}

// isOutdated reports whether a reading may be older than what we know.
func (c *Capacity) isOutdated(began time.Time, read cloud.Group, purpose cloud.Purpose) bool {
	if c.turns.OverlapsWrite(began) {
		return true
	}
	// A slow read for a write may be overtaken by polls. It still counts if they agree with it, or
	// the write would never be made.
	return began.Before(c.readAt) && (purpose == cloud.Poll || !agree(read, c.group))
}

// agree reports whether a later reading has shown nothing that would make a write on the slow one unsafe.
func agree(slow, later cloud.Group) bool {
	sameMachine := func(a, b cloud.Machine) bool {
		return a.ProviderID == b.ProviderID && a.Unhealthy == b.Unhealthy && a.Protected == b.Protected && a.State == b.State
	}
	sameSize := slow.Desired == later.Desired && slow.Version == later.Version
	if slow.Version != "" {
		// The cloud itself refuses a write whose version is out of date.
		return sameSize && slow.Pause == later.Pause
	}
	byID := func(a, b cloud.Machine) int { return strings.Compare(a.ProviderID, b.ProviderID) }
	sorted := func(machines []cloud.Machine) []cloud.Machine {
		return slices.SortedFunc(slices.Values(machines), byID)
	}
	// The slow read may know of more replacements, since not every poll reads the cloud's record.
	knowsEachReplacement := slow.Replacements.AtLeast >= later.Replacements.AtLeast
	return sameSize && slow.Pause == later.Pause && knowsEachReplacement && slices.EqualFunc(sorted(slow.Machines), sorted(later.Machines), sameMachine)
}

// startAfresh is for a new group under the old name.
func (c *Capacity) startAfresh(now time.Time) {
	c.forget(now, func(*member) bool { return true })
	c.belief.replaced = nil
	c.belief.endDispute()
	c.gap.writtenOff = 0
}

// followMembers brings the roster in line with the last reading.
func (c *Capacity) followMembers(wasBlind bool) {
	began := c.readAt
	listed := make(map[*member]bool, len(c.group.Machines))
	for _, machine := range c.group.Machines {
		key := supply.Key(machine.ProviderID)
		m := c.roster.byKey[key]
		isNew := m == nil || c.isNewLife(began, m, machine)
		switch {
		case m == nil:
			m = c.roster.add(key, machine)
		case isNew:
			c.closeOrder(key)
			c.roster.renew(m)
		}
		listed[m] = true
		m.list(machine, c.group.Now)
		if machine.State != cloud.Leaving {
			continue
		}
		if !isNew && !m.left {
			c.wentUnasked(m)
		}
		c.leave(began, m)
		m.staleUntil = began.Add(c.habits.Lag())
	}

	departed := make(map[string]bool, len(c.group.Departed))
	for _, departure := range c.group.Departed {
		departed[departure.UID] = true
	}
	for _, m := range c.roster.members {
		if listed[m] {
			continue
		}
		// While we were not looking, one omission may have ended and another begun.
		if !m.isOmitted() || wasBlind {
			m.forgetAt = began.Add(timers.Omission)
		}
		if departed[m.UID] && !m.left {
			c.depart(m)
		}
	}
	c.forget(began, func(m *member) bool { return m.isOmitted() && !began.Before(m.forgetAt) })
}

// leave is for a member that is known to be on its way out, or gone.
func (c *Capacity) leave(now time.Time, m *member) {
	if m.left {
		return
	}
	m.left = true
	m.staleUntil = now.Add(c.habits.Lag())
	c.shield.drop(m.ProviderID) // Its flag goes with it.
}

// depart is for an unlisted member that the backend says has left.
func (c *Capacity) depart(m *member) {
	c.wentUnasked(m)
	c.leave(c.readAt, m)
	if c.habits.HidesNewMachines {
		// Such a cloud keeps no record of that, so the backend has inferred it from the listing. If it
		// was only an omission, the machine is back before the size is lowered.
		c.doubt.begin(c.readAt)
	}
}

// wentUnasked is for a member that is going, unless that is for our delete.
func (c *Capacity) wentUnasked(m *member) {
	if order := c.orders.Find(m.key); order != nil && order.Stage != removal.Wanted {
		return
	}
	c.emit(news.Event{Kind: news.MachineWent, Machine: m.ProviderID})
	c.gap.writtenOff += c.watch.takeBack(m.units())
}

// forget drops members that have gone, and their orders.
func (c *Capacity) forget(now time.Time, match func(*member) bool) {
	for _, m := range c.roster.forget(now, match) {
		if !m.left {
			c.wentUnasked(m)
		}
		c.closeOrder(m.key)
	}
}

// presumeGone takes unlisted members out of the target if the size has no room for them, as when
// someone else has lowered it.
func (c *Capacity) presumeGone() {
	excess := c.roster.units((*member).fillsPlace) - c.belief.size
	for _, m := range c.roster.members {
		if !m.isUnlisted() || m.presumedGone || excess < m.units() {
			continue
		}
		m.presumedGone = true
		excess -= m.units()
		if c.habits.DeletesInOwnTime && c.orders.IsSent(m.key) {
			// Such a cloud may show no more of our delete than this.
			c.leave(c.readAt, m)
		}
	}
}

// followSize believes the size that was read, unless a write of ours lies over it. It reports
// whether our own deletes explain all that has happened to the size.
func (c *Capacity) followSize(lastVersion string, isFirst bool) (byOurDeletes bool) {
	size, b := c.group.Desired, &c.belief
	b.expire(c.readAt)
	meaning := b.interpret(size, c.group.Version, lastVersion, c.habits.SizeLag > 0)
	if meaning == nothingNew {
		return c.doubt.deletesDue > 0 // A delete changes the version before the size falls for it.
	}
	if meaning == ourWriteLanded {
		c.landed(size)
		return false
	}

	fall := b.size - size
	byOurDeletes = fall > 0 && fall <= c.doubt.deletesDue
	c.doubt.deletesDue = max(0, c.doubt.deletesDue-max(0, fall))
	if c.habits.FillsOnlyWhenAsked {
		c.gap.writtenOff -= max(0, fall)
	} else {
		// Whoever sets a size wants whatever is missing from it.
		c.gap.writtenOff = 0
	}
	from := b.size
	if meaning == mayBeOlderThanOurWrite {
		b.dispute(size)
	} else {
		b.size = size
	}
	if b.size != from && !isFirst && !byOurDeletes {
		c.emit(news.Event{Kind: news.ResizedByOthers, Write: news.Write{From: from, To: size}})
	}
	return byOurDeletes
}
