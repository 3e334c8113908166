package capacity

import (
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

var errNeverLanded = errors.New("the cloud never answered the write, and it has had no effect")

// resize hands out a write of the size. Until its reply it is unsure, so that the note tells a
// successor of it.
func (c *Capacity) resize(now time.Time, intent supply.Intent, size int) supply.Call {
	c.resizing = intent
	c.belief.unsure = supply.Unsure{Until: c.showsBy(now), Size: size}
	// A repair opens no minute of its own, or one could lead to the next without end.
	if intent != supply.Repair {
		c.openWatch(now)
	}
	c.turns.BeginWrite()
	return supply.Call{Kind: supply.Resize, At: now, Group: c.believedGroup(), Intent: intent, Size: size}
}

// believedGroup is the last reading, with the size that we believe.
func (c *Capacity) believedGroup() cloud.Group {
	group := c.group
	group.Desired = c.belief.size
	return group
}

// showsBy is when readings show a call that was sent at the given time, if it ever takes effect.
func (c *Capacity) showsBy(sent time.Time) time.Time {
	return sent.Add(timers.Effect + c.habits.SizeLag)
}

func (c *Capacity) resizeEnded(now time.Time, call supply.Call, err error) {
	if errors.Is(err, cloud.ErrThrottled) {
		// The reading stands while it is fresh. Another would use up the calls that the write needs.
		c.turns.EndBatch(now)
	} else {
		c.turns.EndWrite(now)
	}
	c.emit(news.Event{Kind: news.Wrote, Write: c.describe(call), Err: err})
	switch {
	case errors.Is(err, cloud.ErrAmbiguous):
		// It stays unsure, and the read that may settle it goes at once.
		c.turns.Urgent.Reset()
	case err == nil:
		c.writeSettled(now, true)
		c.resized(now, call.Size, call.Group.Version)
	default:
		c.writeSettled(now, false)
		c.resizeFailed(now, err)
	}
}

// describe puts a Resize as the log has it.
func (c *Capacity) describe(call supply.Call) news.Write {
	write := news.Write{Kind: news.WriteIncrease}
	switch call.Intent {
	case supply.Grow:
		write = c.describePurchase()
	case supply.Absorb:
		write.Reason = "the machines overshoot the size"
	case supply.Lower:
		write = news.Write{Kind: news.WriteLower, Reason: "capacity was written off"}
	case supply.Repair:
		write = news.Write{Kind: news.WriteRepair, Reason: "a write left too little room for the machines"}
	case supply.Restore:
		write = news.Write{Kind: news.WriteRepair, Reason: "a machine came as the size was lowered, and cannot be protected"}
	}
	write.From = call.Group.Desired
	write.To = call.Size
	return write
}

// writeSettled is for the unsure write, once it is known that it cannot land later.
func (c *Capacity) writeSettled(now time.Time, tookEffect bool) {
	c.belief.unsure = supply.Unsure{}
	c.watch.settle(now, tookEffect)
	c.shield.hold.settle(now, tookEffect)
	c.shield.growHold.settle(now, tookEffect)
}

// resized records that a write of ours has made the size what it is, whether a reply or a reading says so.
func (c *Capacity) resized(now time.Time, size int, oldVersion string) {
	from := c.belief.size
	switch c.resizing {
	case supply.Lower:
		c.watch.lowerBy(from - size)
		c.gap.writtenOff -= from - size
		if c.lowerCanBeCrossed() {
			c.takenOff += from - size
		}
	case supply.Repair, supply.Restore:
		c.watch.repaired(size - c.belief.written)
		c.emit(news.Event{Kind: news.Repaired, Count: size - c.belief.written})
	}
	// Any raise gives room back to the launches that could cross a Lower.
	c.takenOff = max(0, c.takenOff-max(0, size-from))
	unfilledBefore := c.unfilled()
	c.belief.wrote(size, oldVersion, now.Add(c.habits.Lag()))
	if c.resizing == supply.Restore {
		c.gap.writtenOff += c.unfilled() - unfilledBefore // Nobody wants it any more than before.
	}
	if c.purchase.stage == Sent {
		c.group.Launching = true
		c.gap.fillingUntil = now.Add(c.habits.ListingLag)
		c.endPurchase(nil)
	}
	if c.habits.HidesNewMachines {
		// The cloud now tries to fill any gap, including one that a lagging listing hides.
		c.doubt.begin(now)
	}
	c.turns.Urgent.Reset()
	c.lowering.Reset()
}

// resizeFailed is for a write that has had no effect.
func (c *Capacity) resizeFailed(now time.Time, err error) {
	switch c.resizing {
	case supply.Grow:
		c.endPurchase(err)
		if !cloud.MayPass(err) {
			return // The caller gets the error, and the next request need not wait.
		}
	case supply.Lower:
		c.lowering.Wait(now, err, c.longestLoweringPause())
		return
	case supply.Absorb:
		c.absorbRefused = cloud.IsRefusal(err)
	case supply.Restore:
		if cloud.IsRefusal(err) {
			c.takenOff = 0 // A smaller repair may yet be taken.
		}
	case supply.Repair:
		if cloud.IsRefusal(err) {
			// Asking again would not help, and would keep every other write waiting, and our flags up.
			c.watch = watch{}
		}
	}
	c.turns.Urgent.Wait(now, err, timers.UrgentRetry)
}

// landed is for a reading that shows the unsure write, or a step of it.
func (c *Capacity) landed(size int) {
	unsure := c.belief.unsure
	// A later reading may show any step on the way, so each is recorded as overwritten.
	for unsure.Stepwise && c.belief.size > size+1 {
		c.resized(c.readAt, c.belief.size-1, c.group.Version)
	}
	if size == unsure.Size {
		c.writeSettled(c.readAt, true)
	}
	// The reading has the new version. On a cloud that has versions, no reading shows the old size again.
	c.resized(c.readAt, size, "")
}

// followUnsure gives up on a write that can no longer land. It is never sent again.
func (c *Capacity) followUnsure() {
	if !c.belief.isUnsure() || c.readAt.Before(c.belief.unsure.Until) {
		return
	}
	// It may have landed and been overwritten, so the watch and the hold run their full time.
	c.belief.unsure = supply.Unsure{}
	c.watch.giveUp()
	c.shield.hold.giveUp()
	c.shield.growHold.giveUp()
	if c.purchase.stage == Sent {
		c.endPurchase(errNeverLanded)
	}
}
