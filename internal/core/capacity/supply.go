package capacity

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Supply is what the group has now, as far as we know. It changes nothing.
func (c *Capacity) Supply() supply.Supply {
	g := c.group
	s := supply.Supply{
		Members: make([]supply.Member, 0, len(c.members)),
		Missing: c.slots(c.missing()), WrittenOff: c.writtenOff / c.slotUnits(), Min: g.Min, Max: g.Max,
		Launching: g.Launching, Frozen: g.Frozen, Failure: g.Failure, LaunchesUnread: g.LaunchesUnread, Departed: g.Departed,
		TriesOnce: c.traits.TriesOnce, ReadAt: c.readAt, CloudNow: g.Now,
	}
	switch {
	case g.Frozen != "":
	case c.isFilling():
		s.Filling = s.Missing
	default:
		s.Filling = min(s.Missing, c.slots(g.Filling))
	}
	if c.purchase.promised {
		s.Missing += c.purchase.slots - c.purchase.released
	}
	live := 0
	for i := range c.members {
		m := &c.members[i]
		shown := supply.Member{Machine: m.Machine, Key: m.key, Slots: c.slots(m.units()), Unlisted: !m.forgetAt.IsZero()}
		switch {
		case m.displaced || m.left && !m.forgetAt.IsZero():
			continue
		case m.removal.promised:
			shown.Place = supply.Removing
		case m.left:
			shown.Place = supply.Leaving
		default:
			live++
		}
		s.Members = append(s.Members, shown)
	}
	units, largest := c.units((*member).fillsPlace), c.largest()
	if c.kept() == 0 {
		s.Surplus = c.surplus(units) / largest
	}
	if largest > c.slotUnits() {
		// The bounds count units, so how many machines they allow depends on which have come.
		target, wanted := live+s.Missing-s.Surplus, max(c.size-c.writtenOff, units-s.Surplus*largest)
		s.Max = min(s.Max, target+max(0, g.CloudMax-wanted)/c.slotUnits())
		s.Min = min(s.Max, max(s.Min, target-max(0, wanted-g.CloudMin)/largest))
	}
	return s
}

// HoldsScaleDown reports whether a machine that is deleted now would be replaced, and that
// will soon pass: during a break, and while the cloud replaces machines launch-first, or may be.
func (c *Capacity) HoldsScaleDown(now time.Time) bool {
	// Launches that have not been read will be before a delete.
	return c.replacing || c.mayHideSurplus() && !c.group.LaunchesUnread || c.shield.onBreak(now)
}

// Size is the cloud's size, in its units.
func (c *Capacity) Size() int { return c.size }

// Watching reports whether news of the group could call for a write at any moment.
func (c *Capacity) Watching() bool {
	return !c.repair.Until.IsZero() || !c.unsure.Until.IsZero() ||
		c.has(func(m *member) bool {
			return m.removal.stage == sent || m.removal.stage == accepted && m.State != cloud.Leaving && m.forgetAt.IsZero()
		})
}

// Waiting reports whether a write is waiting for an omission to end. That needs readings too, but few.
func (c *Capacity) Waiting() bool {
	return c.writtenOff > 0 && c.inDoubt() || c.has((*member).isUnlisted)
}

// Busy reports whether a stop would leave work undone: a call, a hold, a watch or a promise.
func (c *Capacity) Busy() bool {
	owed := func(m *member) bool { return m.removal.promised && m.mayExist() && !c.group.Pause.ScaleDown }
	return c.writing || !c.shield.until.IsZero() || !c.deselected && (!c.repair.Until.IsZero() || c.has(owed))
}

// Note is what a successor would need to know. It must be saved before the next call is made.
func (c *Capacity) Note() supply.Note {
	s := &c.shield
	note := supply.Note{Size: c.size, Replaced: slices.Clone(c.replaced), Unsure: c.unsure, Repair: c.repair, Removing: slices.Clone(c.inherited)}
	if !s.until.IsZero() {
		note.Flags, note.HoldUntil = s.ours(), s.until
	}
	if !s.clearSent.IsZero() {
		note.ClearLandsUntil = s.clearSent.Add(timers.Effect)
	} else if s.clearLands.After(c.readAt) {
		note.ClearLandsUntil = s.clearLands
	}
	for i := range c.members {
		m := &c.members[i]
		if m.removal.promised && (m.mayExist() || !c.readAt.After(m.removal.showsBy)) {
			note.Removing = append(note.Removing, supply.Identity{Key: m.key, UID: m.UID, Launched: m.Launched})
		}
	}
	return note
}

// Status is what an operator may need to know.
type Status struct {
	// HeldSince is when the hold began, or zero.
	HeldSince time.Time
	// Denied is why the shield cannot be had, or nil.
	Denied error
	// Strays are the machines with flags that cover the group, and that nobody has cleared.
	Strays []string
	// Unlisted says that a lowering waits for machines that listings may lack, and Lowerable
	// that it waits for nothing of the kind.
	Unlisted, Lowerable bool
}

// Status changes nothing.
func (c *Capacity) Status(now time.Time) Status {
	s := &c.shield
	status := Status{
		HeldSince: s.since, Denied: s.denied,
		Unlisted: c.writtenOff > 0 && c.has((*member).isUnlisted), Lowerable: c.writtenOff > 0 && c.lowest() < c.size,
	}
	if !s.strangers || now.Before(s.strangersUntil) {
		return status
	}
	for i := range c.members {
		if m := &c.members[i]; c.isProtectedByOthers(m) {
			status.Strays = append(status.Strays, m.UID)
		}
	}
	return status
}
