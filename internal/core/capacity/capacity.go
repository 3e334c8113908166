package capacity

import (
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/core/turns"
)

// Capacity is the state of one group. Sizes count the cloud's units. It is not safe for
// concurrent use.
type Capacity struct {
	habits supply.Habits
	// turns and orders are shared with the group's other parts.
	turns  *turns.Turns
	orders *removal.Book

	// group is the last reading, which began at readAt. Its size and machines may be out of
	// date: belief and roster say what we go by.
	group  cloud.Group
	readAt time.Time

	roster   roster
	belief   belief
	gap      gap
	doubt    doubt
	shield   shield
	watch    watch
	purchase purchase

	// inChargeSince is since when the Role has allowed a Lower, or zero. Before then, another pod may have made one.
	inChargeSince time.Time
	// takenOff is what a Lower has taken off the size and no write has put back, until its hold ends.
	takenOff int
	// resizing is why the size was last written, unless that was by a delete or by a predecessor.
	resizing supply.Intent
	// absorbRefused says that the next delete must do without an Absorb, and keep the size if need be.
	absorbRefused bool
	// lowering paces the reads and writes of a Lower, for which nobody is waiting.
	lowering turns.Pace

	outcomes []supply.Outcome
	events   []news.Event
}

// New returns a group that has not been read yet.
func New(habits supply.Habits, turns *turns.Turns, orders *removal.Book) *Capacity {
	return &Capacity{habits: habits, turns: turns, orders: orders}
}

// Role is what this process may do unasked.
type Role struct {
	// MayLower says that an autoscaler is calling this process, and that scale-down is not paused.
	// Without the first, another autoscaler may be counting on the capacity.
	MayLower bool
	// Superseded says that another process has the note, and so the flags in it.
	Superseded bool
}

// Next hands out the most urgent call that may be made now, if there is one.
func (c *Capacity) Next(alarm *clock.Alarm, role Role) supply.Call {
	c.followRole(alarm.Now, role)
	if c.readAt.IsZero() {
		return supply.Call{}
	}
	c.matchOrders(alarm.Now)
	if c.turns.IsWriting() {
		return supply.Call{}
	}
	// A group that is no longer ours gets no write, but our flags must not stay on it.
	if !c.turns.IsDeselected() {
		if call := c.nextWrite(alarm, role); call.Kind != supply.None {
			return call
		}
	}
	return c.nextClear(alarm, role)
}

// nextWrite hands out a write, or the read or the flags that it needs first.
func (c *Capacity) nextWrite(alarm *clock.Alarm, role Role) supply.Call {
	restoredSize, needsRestore := c.sizeToRestore(role)
	switch {
	case c.turns.IsReading(cloud.Grow):
		// Somebody is waiting for that reading, and a write would put it out of date.
		return supply.Call{}
	case c.belief.isUnsure():
		// The lost write could land after the next one, and undo it.
		return c.nextSettle(alarm)
	case needsRestore:
		return c.nextRestore(alarm, restoredSize)
	case c.repairNeeded() > 0:
		return c.nextRepair(alarm)
	case c.belief.isDisputed():
		return c.nextInDispute(alarm, role)
	case c.purchase.stage == Unsent:
		return c.nextGrow(alarm, role)
	}
	if call, busy := c.nextRemove(alarm); busy {
		return call
	}
	// A predecessor's flags may be all that keeps the cloud from picking for an overshoot.
	if size, needed := c.sizeForInheritedOvershoot(); needed && !role.Superseded {
		if read, ready := c.readyToWrite(alarm); !ready {
			return read
		}
		return c.resize(alarm.Now, supply.Absorb, size)
	}
	return c.nextLower(alarm, role)
}

// nextSettle looks at once for a write whose reply was lost. Polls do the rest.
func (c *Capacity) nextSettle(alarm *clock.Alarm) supply.Call {
	if !c.turns.OverlapsWrite(c.readAt) {
		return supply.Call{}
	}
	return c.turns.Read(alarm, cloud.Check)
}

// nextInDispute is for while we cannot tell whether a size that we have read is older than our
// last write, or newer (rule "the floor"). Polls settle that within seconds.
func (c *Capacity) nextInDispute(alarm *clock.Alarm, role Role) supply.Call {
	// Adding to the higher of the two sizes is safe, whichever is true.
	if c.purchase.stage == Unsent && !c.belief.mayBeLower {
		return c.nextGrow(alarm, role)
	}
	c.putOffRemovals(alarm.Now, c.dueOrders(alarm.Now))
	return supply.Call{}
}

// readyToWrite reports whether an urgent write may be decided now. If not, it hands out the read
// that is needed first, if it can.
func (c *Capacity) readyToWrite(alarm *clock.Alarm) (read supply.Call, ready bool) {
	switch {
	case !c.turns.Urgent.Due(alarm):
		return supply.Call{}, false
	case !c.turns.IsFresh(alarm.Now, cloud.Grow):
		return c.turns.Read(alarm, cloud.Grow), false
	}
	return supply.Call{}, true
}

// Done takes in the result of a call that Next handed out, or of any read. A reading goes to
// Observe as well.
func (c *Capacity) Done(now time.Time, call supply.Call, result supply.Result) {
	switch call.Kind {
	case supply.Read:
		c.readEnded(now, call.Purpose, result.Err)
	case supply.Flag:
		c.flagEnded(now, call, result.Err)
		if call.Intent == supply.Grow {
			c.flagForGrowEnded(result.Err)
		}
	case supply.Unflag:
		c.clearEnded(now, call, result.Err)
	case supply.Resize:
		c.resizeEnded(now, call, result.Err)
	case supply.Delete:
		c.deleteEnded(now, call, result.Removals)
	}
	c.gap.fitInto(c.unfilled())
}

func (c *Capacity) readEnded(now time.Time, purpose cloud.Purpose, err error) {
	c.turns.EndRead(now, purpose, err)
	switch {
	case err == nil:
	case purpose == cloud.Shrink:
		c.lowering.Wait(now, err, timers.Loop)
	case purpose == cloud.Poll:
		c.shield.pace.Wait(now, err, timers.Call)
	}
}

// Take returns what has happened since it was last called.
func (c *Capacity) Take() ([]supply.Outcome, []news.Event) {
	outcomes, events := c.outcomes, c.events
	c.outcomes = nil
	c.events = nil
	return outcomes, events
}

// HasNews reports whether Take would return anything.
func (c *Capacity) HasNews() bool { return len(c.outcomes)+len(c.events) > 0 }

func (c *Capacity) emit(event news.Event) { c.events = append(c.events, event) }

// Check returns an error if a part has broken its invariant, which is a bug.
func (c *Capacity) Check() error {
	return errors.Join(c.roster.check(), c.belief.check(), c.gap.check(c.unfilled()), c.shield.check(), c.watch.check())
}

// firstBatch returns as many as the cloud takes in one call. A batch of zero means no limit.
func firstBatch[T any](all []T, batch int) []T {
	if batch > 0 && len(all) > batch {
		return all[:batch]
	}
	return all
}
