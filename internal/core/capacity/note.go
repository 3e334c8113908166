package capacity

import (
	"slices"

	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
)

// Note is what a successor would need to know. It must be saved before the next call is made.
func (c *Capacity) Note() supply.Note {
	note := supply.Note{
		Size:            c.belief.size,
		Replaced:        slices.Clone(c.belief.replaced),
		Unsure:          c.belief.unsure,
		Watch:           supply.Watch{Until: c.watch.until(), Since: c.watch.since},
		ClearLandsUntil: clock.Later(c.shield.clearLandsUntil, c.shield.lostClearUntil),
		Removing:        c.orders.Owed(removal.End, c.readAt),
		Parking:         c.orders.Owed(removal.Park, c.readAt),
	}
	if c.watch.isOpen() {
		// A successor repairs only while the size is the one that we wrote.
		note.Size = c.sizeToRepairFrom()
	}
	if c.habits.FillsOnlyWhenAsked {
		note.WrittenOff = max(c.gap.writtenOff, c.gap.inherited)
	}
	if c.shield.isUp() {
		note.Flags = c.shield.ours(anyFlag)
		note.HoldUntil = c.shield.clearAt()
	}
	if note.IsEmpty() {
		return supply.Note{}
	}
	return note
}

// sizeToRepairFrom is our last write, or the size that the unsure one starts from.
func (c *Capacity) sizeToRepairFrom() int {
	if c.belief.isUnsure() {
		return c.belief.size
	}
	return c.belief.written
}

// Inherit takes on the unfinished work in another process's note.
func (c *Capacity) Inherit(note supply.Note) {
	c.shield.inherit(note)
	c.orders.Inherit(note)
	if !c.readAt.IsZero() {
		c.matchOrders(c.readAt)
	}

	// What the note says of the size is news only until readings cannot lag behind its writes.
	isRecent := func(r supply.Replaced) bool { return r.Until.After(c.readAt) }
	knowsBetter := slices.ContainsFunc(note.Replaced, isRecent) || note.Unsure.Until.After(c.readAt)
	// A Grow does not wait for the note, so our own write may be the later one (rule "the floor").
	hasOwnWrite := c.turns.IsWriting() || !c.belief.isShownByReadings()
	if hasOwnWrite || note.IsEmpty() {
		return
	}
	if c.readAt.IsZero() || knowsBetter {
		c.belief = belief{size: note.Size, written: note.Size, replaced: slices.Clone(note.Replaced), unsure: note.Unsure}
		c.resizing = supply.NoIntent
	}
	if c.readAt.IsZero() {
		c.gap.inherited = note.WrittenOff
	}
	if !note.Watch.Until.IsZero() && !c.watch.isOpen() {
		c.belief.written = note.Size
		c.watch = watch{aftermath: aftermath{settled: note.Watch.Until}, since: note.Watch.Since}
	}
	c.gap.fitInto(c.unfilled())
}

// Disown forgets our flags, since another process has taken the note that lists them.
func (c *Capacity) Disown() {
	for _, id := range c.shield.ours(anyFlag) {
		c.shield.drop(id)
	}
}
