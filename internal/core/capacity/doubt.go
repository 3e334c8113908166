package capacity

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// doubt covers the time in which replies may lack a machine that we have never been shown.
type doubt struct {
	until time.Time
	// mayHide says that something has looked like such a machine: a gap that we did not watch
	// open, or a surplus that could cover one.
	mayHide bool
	// unplaced says that a Node could be such a machine's.
	unplaced bool
}

// inDoubt goes by the last reading, since only a reading can end an omission.
func (c *Capacity) inDoubt() bool { return c.readAt.Before(c.doubt.until) }

// followDoubt compares a new reading with the one before. afresh says that we had not been watching.
func (c *Capacity) followDoubt(now time.Time, last cloud.Group, afresh bool) {
	read, d := c.group, &c.doubt
	d.mayHide = c.inDoubt() && d.mayHide

	// A cloud that tries once hides new machines too, so each operation is cause for doubt.
	operated := c.traits.TriesOnce && (read.Launching || last.Launching || read.Version != last.Version)
	if !afresh && !operated {
		return
	}
	// The reading's own size counts too, since it may be from before a predecessor's write.
	listed := c.unitsRead()
	mayHaveSurplus := read.Replacing || read.ScaledIn || read.ScaleInHeld
	d.until = now.Add(timers.Omission)
	d.mayHide = d.mayHide || mayHaveSurplus || c.gap() > 0 || read.Desired > listed || c.surplus(listed) > 0
}

// mayHideSurplus reports whether the machines may be more than the size although no gap or surplus
// shows. An unlisted machine can hide behind a replacement, or behind a large one's overshoot.
func (c *Capacity) mayHideSurplus() bool {
	return c.inDoubt() && (c.doubt.mayHide && c.group.Replacing || c.doubt.unplaced && c.largest() > c.slotUnits())
}
