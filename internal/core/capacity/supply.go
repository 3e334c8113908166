package capacity

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
)

// Supply is what the group has now, as far as we know. It changes nothing.
func (c *Capacity) Supply() supply.Supply {
	g := c.group
	s := supply.Supply{
		Members: make([]supply.Member, 0, len(c.roster.members)),
		Missing: c.slots(c.missing()), WrittenOff: c.gap.writtenOff / c.slotUnits(), Min: g.Min, Max: g.Max,
		Launching: g.Launching, Frozen: g.Frozen, Failure: g.Failure, LaunchesUnread: g.LaunchesUnread, Departed: g.Departed,
		FillsOnlyWhenAsked: c.habits.FillsOnlyWhenAsked, ReadAt: c.readAt, CloudNow: g.Now,
	}
	switch {
	case g.Frozen != "":
	case c.isFilling():
		s.Filling = s.Missing
	default:
		s.Filling = min(s.Missing, c.slots(g.Filling))
	}
	if p := &c.purchase; p.promised {
		s.Missing += p.Slots - p.released
	}

	live, promisedUnits := 0, 0
	for _, m := range c.roster.members {
		if hasGone := m.presumedGone || (m.left && m.isOmitted()); hasGone {
			continue
		}
		place := c.placeOf(m)
		if place == supply.Live {
			live++
		} else if m.mayExist() {
			promisedUnits += m.units()
		}
		s.Members = append(s.Members, supply.Member{
			Machine: m.Machine, Key: m.key, Life: m.life, Place: place, Slots: c.slots(m.units()), Unlisted: m.isOmitted(),
		})
	}
	units, largest := c.roster.units((*member).fillsPlace), c.largest()
	if surplus := c.surplus(units); surplus > 0 && c.lastingExcess() == 0 {
		s.Surplus = max(1, surplus/largest)
	}
	if c.isWeighted() {
		// The cloud's bounds count units, so how many machines they allow depends on which have come.
		target := live + s.Missing - s.Surplus
		wanted := max(c.belief.size-c.gap.writtenOff, units-s.Surplus*largest) - promisedUnits
		s.Max = min(s.Max, target+max(0, g.CloudMax-wanted)/c.slotUnits())
		s.Min = min(s.Max, max(s.Min, target-max(0, wanted-g.CloudMin)/largest))
	}
	return s
}

func (c *Capacity) placeOf(m *member) supply.Place {
	order := c.orders.Find(m.key)
	switch {
	case order != nil && order.Promised && order.Way == removal.End && !order.Unmatched:
		return supply.Removing
	case m.left:
		return supply.Leaving
	}
	return supply.Live
}

// Progress is the work that is under way.
type Progress struct {
	Purchase Stage
	// HeldUp says that the purchase waits only for a dispute or for flags, which take seconds.
	HeldUp bool
	// Watching says that news of the group could call for a write at any moment.
	Watching bool
	// Lagging says that readings have yet to show our write. If it has crossed another, the repair
	// has only seconds from the first one that does.
	Lagging bool
	// Waiting says that a write is waiting for an omission to end. That needs readings too, but few.
	Waiting bool
	// Busy says that a stop would leave work undone: a call, a hold, a watch or a promise.
	Busy bool
}

// Progress changes nothing.
func (c *Capacity) Progress() Progress {
	var deleting, unmatched, owed bool
	for _, o := range c.orders.All() {
		m := c.roster.byKey[o.Machine.Key]
		switch {
		case o.Way != removal.End:
		case o.Unmatched:
			unmatched = true
			owed = true
		case m != nil:
			showsNoEffectYet := o.Stage == removal.Accepted && m.State != cloud.Leaving && !m.isOmitted()
			deleting = deleting || o.Stage == removal.Sent || showsNoEffectYet || (o.IsWaiting() && !c.group.Pause.ScaleDown)
			owed = owed || (o.Promised && m.mayExist())
		}
	}
	owesWrite := c.watch.isOpen() || owed
	// Flags that the cloud refuses to clear are no reason to stay.
	owesClear := c.shield.isUp() && !cloud.IsRefusal(c.shield.clearErr)
	return Progress{
		Purchase: c.purchase.stage,
		HeldUp:   c.purchase.stage == Unsent && (c.belief.isDisputed() || c.purchase.awaitsFlags) && !c.belief.isUnsure(),
		Watching: c.watch.isOpen() || c.belief.isUnsure() || c.shield.phase == raised || deleting,
		Lagging:  c.belief.isDisputed() || (c.watch.isOpen() && c.lastReadingLags()),
		Waiting:  unmatched || (c.gap.writtenOff > 0 && c.inDoubt()) || c.roster.has((*member).isUnlisted),
		Busy:     c.turns.IsWriting() || owesClear || (owesWrite && !c.turns.IsDeselected()),
	}
}

// lastReadingLags reports whether a reading from after our write has failed to show it.
func (c *Capacity) lastReadingLags() bool {
	return len(c.belief.replaced) > 0 && !c.turns.OverlapsWrite(c.readAt) && c.group.Desired != c.belief.written
}

// Status is what an operator may need to know.
type Status struct {
	// Size is what we believe the cloud's to be, in its units.
	Size int
	// FlaggedSince is since when there have been flags for us to clear, or zero.
	FlaggedSince time.Time
	// Denied is why flags cannot be set, or nil.
	Denied error
	// Uncleared are the provider IDs of the machines whose flags we cannot clear, and ClearErr is why.
	Uncleared []string
	ClearErr  error
	// Unlisted says that a Lower waits for machines that listings lack, and Lowerable that it waits
	// for nothing of the kind.
	Unlisted, Lowerable bool
}

// Status changes nothing.
func (c *Capacity) Status() Status {
	s := &c.shield
	status := Status{Size: c.belief.size, FlaggedSince: s.flaggedSince, Denied: s.denied}
	if c.gap.writtenOff > 0 {
		status.Unlisted = c.roster.has((*member).isUnlisted)
		status.Lowerable = c.lowestSize() < c.belief.size
	}
	if s.clearErr != nil && !cloud.MayPass(s.clearErr) {
		status.Uncleared = s.ours(anyFlag)
		status.ClearErr = s.clearErr
	}
	return status
}
