package capacity

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Release writes off up to that many missing slots, and returns how many there were.
func (c *Capacity) Release(now time.Time, slots int) int {
	inGap, promised := min(slots, c.slots(c.missing())), 0
	if p := &c.purchase; p.promised {
		promised = min(slots-inGap, p.slots-p.released)
		p.released += promised
	}
	c.writtenOff += inGap * c.slotUnits()
	c.lowering = pace{next: now.Add(timers.Retry)}
	c.balance()
	return inGap + promised
}

func (c *Capacity) slots(units int) int { return (units + c.slotUnits() - 1) / c.slotUnits() }

// lowest is how far the size may follow the target down: by what is written off, and never
// below the members. One that listings lack cannot be flagged, so it holds back any lowering.
func (c *Capacity) lowest() int {
	if c.has((*member).isUnlisted) || c.inDoubt() && (c.doubt.mayHide || c.traits.TriesOnce) {
		return c.size
	}
	return min(c.size, max(c.size-c.writtenOff, c.units((*member).mayExist), c.group.CloudMin))
}

// nextLower makes the size follow the target down, once a reading shows that the cloud could
// pick no member.
func (c *Capacity) nextLower(alarm *clock.Alarm) supply.Call {
	now := alarm.Now
	if c.writtenOff == 0 {
		return supply.Call{}
	}
	// The size should have followed by the time that the autoscaler's first backoff ends.
	doubtEnds := c.inDoubt() && alarm.Due(c.doubt.until)
	if c.lowest() == c.size && !doubtEnds || !c.mayLower(alarm) {
		return supply.Call{}
	}
	fresh := c.Fresh(now, cloud.Shrink) && !doubtEnds
	switch {
	case c.flagging || !fresh && !alarm.Due(c.lowering.next):
		return supply.Call{}
	case !fresh:
		return c.Read(alarm, cloud.Shrink)
	}
	c.fresh[cloud.Shrink] = time.Time{}
	c.lowering.wait(now, nil, timers.Loop)
	alarm.Due(c.lowering.next)
	shielded := c.group.Protection != cloud.Unprotected
	switch {
	case !c.group.Shrinkable || c.group.Launching || c.group.Desired != c.size:
		return supply.Call{}
	case shielded && c.has(c.lacksFlag):
		return c.flag(now)
	case shielded && c.has(func(m *member) bool { return m.mayExist() && !m.Protected }):
		return supply.Call{}
	}
	size := c.lowest()
	c.hold(now)
	c.watch(now, c.size-size, 0)
	return c.resize(now, news.Write{Kind: news.WriteLower, To: size, Reason: "capacity was written off"})
}

// mayLower rules out what no new reading or flag would change at once.
func (c *Capacity) mayLower(alarm *clock.Alarm) bool {
	switch {
	case !c.has((*member).mayExist):
		return true
	case c.group.OnlyShrinksEmpty:
		return false
	case c.group.Protection == cloud.Unprotected:
		return true
	}
	unflaggable := func(m *member) bool { return c.lacksFlag(m) && m.State == cloud.Creating }
	return c.shield.usable(alarm) && !c.has(unflaggable)
}
