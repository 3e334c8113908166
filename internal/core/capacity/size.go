package capacity

import (
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// resize hands out a write of the size. Until its reply it is unsure, so that the note tells a
// successor of it.
func (c *Capacity) resize(now time.Time, write news.Write) supply.Call {
	write.From = c.size
	if write.Kind != news.WriteRepair {
		c.unsure = supply.Unsure{Until: c.showsBy(now), Size: write.To}
	}
	c.BeginWrite()
	return supply.Call{Kind: supply.Resize, At: now, Group: c.current(), Write: write}
}

// current is the last reading, with the size that we believe.
func (c *Capacity) current() cloud.Group {
	group := c.group
	group.Desired = c.size
	return group
}

// showsBy is when readings show a call that was sent at the given time, if it ever takes effect.
func (c *Capacity) showsBy(sent time.Time) time.Time {
	return sent.Add(timers.Effect + c.traits.StaleFor)
}

func (c *Capacity) resized(now time.Time, call supply.Call, err error) {
	write := call.Write
	c.events = append(c.events, news.Event{Kind: news.Wrote, Write: write, Err: err})
	switch {
	case errors.Is(err, cloud.ErrAmbiguous):
		c.unsure = supply.Unsure{Until: c.showsBy(call.At), Size: write.To}
		c.urgent = pace{}
		return
	case write.Kind == news.WriteRepair:
		c.repaired(now, call, err)
		return
	}
	c.unsure = supply.Unsure{}
	c.replied(now, time.Time{})
	switch {
	case err == nil:
		c.took(now, write.To, call.Group.Version)
	case c.purchase.stage == sent:
		c.endPurchase(err)
		if cloud.MayPass(err) {
			c.urgent.wait(now, err, timers.UrgentRetry)
		}
	default:
		c.repair.Lowered = max(0, c.repair.Lowered-max(0, write.From-write.To))
		c.lowering.wait(now, err, timers.Loop)
		c.urgent.wait(now, err, timers.UrgentRetry)
	}
}

// wrote records a change of the size that is ours.
func (c *Capacity) wrote(now time.Time, size int, version string) {
	until := now.Add(c.lag())
	// What we took for someone else's size may have been older than our last write.
	if len(c.replaced) > 0 && c.written != c.size {
		c.replaced = append(c.replaced, supply.Replaced{Size: c.written, Version: version, Until: until})
	}
	c.replaced = append(c.replaced, supply.Replaced{Size: c.size, Version: version, Until: until})
	c.size, c.written = size, size
	if c.traits.TriesOnce {
		c.doubt.until = now.Add(timers.Omission)
	}
}

// took records that a write of ours has made the size what it is.
func (c *Capacity) took(now time.Time, size int, version string) {
	fall := max(0, c.size-size)
	c.wrote(now, size, version)
	if c.purchase.stage == sent {
		c.group.Launching, c.fillingUntil = true, now.Add(c.traits.ListingLag)
		c.endPurchase(nil)
	} else {
		c.writtenOff -= fall
	}
	c.urgent, c.lowering = pace{}, pace{}
}

// landed is for a reading that shows the unsure write, or a step of it.
func (c *Capacity) landed(began time.Time, size int) {
	for c.unsure.Stepwise && c.size > size+1 {
		c.took(began, c.size-1, c.group.Version) // A later reading may show any step.
	}
	if size == c.unsure.Size {
		c.unsure = supply.Unsure{}
	}
	c.took(began, size, "")
}

// nextSettle looks once, at once, for a write whose reply was lost. Polls do the rest.
func (c *Capacity) nextSettle(alarm *clock.Alarm) supply.Call {
	if !c.readAt.Before(c.wroteAt) && alarm.Now.Sub(c.readAt) < c.traits.ListEvery {
		return supply.Call{}
	}
	return c.Read(alarm, cloud.Check)
}

// followUnsure gives up on a write that can no longer land. It is never sent again.
func (c *Capacity) followUnsure(began time.Time) {
	if c.unsure.Until.IsZero() || began.Before(c.unsure.Until) {
		return
	}
	c.unsure = supply.Unsure{}
	if c.purchase.stage == sent {
		c.endPurchase(errNeverLanded)
	}
}

var errNeverLanded = errors.New("the cloud never answered the write, and it has had no effect")
