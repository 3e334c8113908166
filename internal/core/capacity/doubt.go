package capacity

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// doubt covers the time in which listings may lack a machine that we have never been shown. A gap
// may then be a working machine, so the size is not lowered.
type doubt struct {
	// until is when any such omission has ended. Only a reading from then on ends the doubt.
	until time.Time
	// foundAt is when we began to watch the group, or last began again.
	foundAt time.Time
	// deletesDue is how far the size has yet to fall for our own deletes, on a cloud that does that
	// in its own time. A change that they explain has created no machine.
	deletesDue int
}

func (d *doubt) begin(now time.Time) { d.until = now.Add(timers.Omission) }

// inDoubt also holds until the size has fallen for our deletes, since someone may have raised it meanwhile.
func (c *Capacity) inDoubt() bool { return c.readAt.Before(c.doubt.until) || c.doubt.deletesDue > 0 }

// foundGroupMayHide reports whether a group that we have not been watching has room for a machine
// that its listing lacks: in a gap, or behind a surplus.
func (c *Capacity) foundGroupMayHide() bool {
	read := c.group
	if c.habits.HidesNewMachines {
		return true // An operation may have just ended.
	}
	// The reading's own size counts too, since it may be from before a predecessor's write.
	hasGap := c.unfilled() > 0 || read.Desired > c.unitsRead()
	hasSurplus := c.surplus(c.unitsRead()) > 0
	mayHaveSurplus := read.Replacements.AtMost > 0 || read.ScaledIn || read.ScaleInHeld || read.LaunchesUnread
	// An unhealthy machine is listed beside its replacement, and so can seem to fill a gap.
	mayHaveGap := c.roster.has(func(m *member) bool { return m.isListed() && m.Unhealthy })
	return hasGap || mayHaveGap || hasSurplus || mayHaveSurplus
}

// mayHaveCreatedMachines reports whether an operation that can create machines has run since the
// reading before. A delete cannot, so scale-downs do not put a Lower off.
func (c *Capacity) mayHaveCreatedMachines(last cloud.Group, byOurDeletes bool) bool {
	// Any write of the size has the cloud fill what is missing of it. A listing that lags can make
	// it seem that nothing was.
	wasWritten := c.group.Version != last.Version && !byOurDeletes
	return c.group.Launching || last.Launching || wasWritten
}

// pickMayShowHiddenMachine reports whether the cloud has picked for an excess that we may never
// have seen, of a machine that listings lack. Our own Lower explains a pick, unless weights are mixed.
func (c *Capacity) pickMayShowHiddenMachine() bool {
	return c.group.ScaledIn && (!c.shield.hasLowered || c.isWeighted())
}

// overshootMayHide reports whether a small machine that we have never been shown may be the excess
// of a weighted group. A decrement could leave the size too small for it. It takes a Node that
// belongs to no known machine, so it costs nothing on an ordinary day.
func (c *Capacity) overshootMayHide(o *removal.Order) bool {
	return o.BesideUnplacedNodes && c.isNewToUs() && c.isWeighted()
}

// isNewToUs reports whether an omission may have lasted for as long as we have watched the group.
func (c *Capacity) isNewToUs() bool { return c.readAt.Sub(c.doubt.foundAt) < timers.Omission }
