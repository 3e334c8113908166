// Package capacity keeps what the cloud has and should have for one group, and decides each
// call that changes it. It is the only code that can make the cloud pick a victim.
//
// It does no I/O and reads no clock. Its owner feeds it readings with Observe, says what is
// wanted with Buy, Remove and Release, makes the calls that Next hands out, and reports
// their results to Done. The rules are in docs/architecture.md.
package capacity

import (
	"errors"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Capacity is the state of one group. Sizes count the cloud's units. It is not safe for
// concurrent use.
type Capacity struct {
	traits cloud.Traits

	// group is the last reading, which began at readAt. Its size and machines may be out of
	// date: size and members say what we believe.
	group  cloud.Group
	readAt time.Time
	// deselected says that the last reply showed the group not to be ours.
	deselected bool
	// replacing says that it showed a surplus which the cloud is about to remove.
	replacing bool

	members []member
	doubt   doubt
	// inherited are the removals that an earlier process promised. The first reading takes them.
	inherited []supply.Identity

	// written is the size that our last write left.
	size, written int
	// replaced are the sizes that we have overwritten, and that readings may still show.
	replaced []supply.Replaced
	unsure   supply.Unsure
	// writtenOff and bought are parts of the gap, and together never exceed it. Nobody wants
	// the first any more. The second is ours, and is wanted whatever the cloud is doing.
	writtenOff, bought int
	// fillingUntil is how long the machines of a finished operation may still appear.
	fillingUntil time.Time

	purchase purchase
	shield   shield
	repair   supply.Repair

	// reading, flagging and writing are the calls that are under way.
	reading           [cloud.Shrink + 1]bool
	flagging, writing bool
	// wroteAt is when the last write ended. A reading that began earlier is ignored.
	wroteAt time.Time
	// fresh is how long the last reading made for each purpose may decide a write.
	fresh [cloud.Shrink + 1]time.Time
	// urgent paces the calls that a caller or a machine is waiting for.
	urgent, lowering, raising, clearing pace

	outcomes []supply.Outcome
	events   []news.Event
}

// New returns a group that has not been read yet. The note is an earlier process's, or zero.
func New(traits cloud.Traits, note supply.Note) *Capacity {
	return &Capacity{
		traits: traits, size: note.Size, written: note.Size, replaced: slices.Clone(note.Replaced), unsure: note.Unsure,
		inherited: note.Removing, repair: note.Repair, shield: inheritShield(note),
	}
}

// Next returns the most urgent call that may be made now, if there is one. leading says that
// an autoscaler is looping on this process.
func (c *Capacity) Next(alarm *clock.Alarm, leading bool) supply.Call {
	if c.writing || c.readAt.IsZero() {
		return supply.Call{}
	}
	call := supply.Call{}
	if !c.deselected {
		call = c.nextWrite(alarm, leading)
	}
	if call.Kind == supply.None && !c.deselected {
		call = c.nextCover(alarm)
	}
	if call.Kind == supply.None {
		call = c.nextClear(alarm)
	}
	return call
}

func (c *Capacity) nextWrite(alarm *clock.Alarm, leading bool) supply.Call {
	switch needed := c.roomNeeded(); {
	case needed > 0:
		return c.nextRepair(alarm, needed)
	case c.reading[cloud.Grow]:
		return supply.Call{} // A request is waiting for it, and a write would put it out of date.
	case !c.unsure.Until.IsZero():
		return c.nextSettle(alarm)
	case c.purchase.stage == wanted:
		return c.nextGrow(alarm, leading)
	case c.hasRemovals(alarm):
		return c.nextRemove(alarm)
	case leading:
		return c.nextLower(alarm)
	}
	return supply.Call{}
}

// Done takes in the result of a call that Next or Read handed out. A reading goes to Observe as well.
func (c *Capacity) Done(now time.Time, call supply.Call, result supply.Result) {
	switch call.Kind {
	case supply.Read:
		c.readEnded(now, call.Purpose, result.Err)
	case supply.Flag:
		c.flagged(now, call, result.Err)
	case supply.Unflag:
		c.cleared(now, result.Err)
	case supply.Resize:
		c.EndWrite(now)
		c.resized(now, call, result.Err)
	case supply.Delete:
		c.removed(now, call, result.Removals)
	}
	c.balance()
}

// Read returns a read for the purpose, unless one is under way, a write is, or a failure is being waited out.
func (c *Capacity) Read(alarm *clock.Alarm, purpose cloud.Purpose) supply.Call {
	urgent := purpose == cloud.Grow || purpose == cloud.Check
	if c.reading[purpose] || c.writing || urgent && !alarm.Due(c.urgent.next) {
		return supply.Call{}
	}
	c.reading[purpose] = true
	return supply.Call{Kind: supply.Read, At: alarm.Now, Purpose: purpose}
}

// HeldUp returns the error that keeps reads and writes for a caller from being tried until then, if any.
func (c *Capacity) HeldUp(until time.Time) error {
	if c.urgent.next.Before(until) {
		return nil
	}
	return c.urgent.err
}

// Writing reports whether a write is under way.
func (c *Capacity) Writing() bool { return c.writing }

func (c *Capacity) readEnded(now time.Time, purpose cloud.Purpose, err error) {
	c.reading[purpose] = false
	switch {
	case err == nil:
	case purpose == cloud.Shrink:
		c.lowering.wait(now, err, timers.Loop)
	case purpose == cloud.Poll:
		c.clearing.wait(now, err, timers.Call)
	default:
		c.urgent.wait(now, err, timers.UrgentRetry)
	}
}

// Fresh reports whether a reading made for the purpose may decide a write.
func (c *Capacity) Fresh(now time.Time, purpose cloud.Purpose) bool {
	return now.Before(c.fresh[purpose]) && !c.writing && !c.deselected
}

// BeginWrite comes before a write, ours or another part's. Only one is under way at a time.
func (c *Capacity) BeginWrite() { c.writing, c.shield.waitUntil = true, time.Time{} }

// EndWrite follows a write. No reading that overlaps it is believed.
func (c *Capacity) EndWrite(now time.Time) {
	c.writing, c.wroteAt, c.fresh = false, now, [len(c.fresh)]time.Time{}
}

// Deselect stops every write until a reading selects the group again. Our flags are still cleared.
func (c *Capacity) Deselect() { c.deselected = true }

// HasNews reports whether Take would return anything.
func (c *Capacity) HasNews() bool { return len(c.outcomes)+len(c.events) > 0 }

// Take returns what has happened since it was last called.
func (c *Capacity) Take() (outcomes []supply.Outcome, events []news.Event) {
	outcomes, events, c.outcomes, c.events = c.outcomes, c.events, nil, nil
	return outcomes, events
}

// pace spaces the attempts at one kind of work.
type pace struct {
	attempts int
	next     time.Time
	err      error
}

func (p *pace) wait(now time.Time, err error, longest time.Duration) {
	if now.Sub(p.next) > longest {
		p.attempts = 0 // That was another spell of trouble.
	}
	p.attempts, p.err = p.attempts+1, err
	p.next = now.Add(timers.Backoff(p.attempts, timers.Retry, longest))
	if throttled, ok := errors.AsType[cloud.ThrottledError](err); ok {
		p.next = clock.Later(p.next, throttled.Until)
	}
}
