package capacity

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// watch is for a write that is about to take units off the size. A cloud that tries once picks
// at once, so nothing could be saved there.
func (c *Capacity) watch(now time.Time, lowered, decremented int) {
	if c.traits.TriesOnce {
		return
	}
	r := &c.repair
	r.Lowered, r.Decremented = r.Lowered+lowered, r.Decremented+decremented
	r.HadGap = r.HadGap || c.gap() > 0
	r.Until, r.Effect = now.Add(timers.Aftermath), c.cloudTime(now).Add(timers.Effect)
}

// cloudTime is no earlier than the cloud's clock, which readings give in whole seconds.
func (c *Capacity) cloudTime(now time.Time) time.Time {
	return c.group.Now.Add(now.Sub(c.readAt) + time.Second)
}

func (c *Capacity) shortenWatch(now, effect time.Time) {
	r := &c.repair
	if effect.IsZero() {
		effect = c.cloudTime(now)
	}
	r.Until, r.Effect = clock.Earlier(r.Until, now.Add(timers.Hold)), clock.Earlier(r.Effect, effect)
}

// followDoubles is for another pod's delete of a machine that we have removed too. The second
// fall of the size is no operator's wish, so it is repaired like our own.
func (c *Capacity) followDoubles(began time.Time) {
	if c.surplus(c.units((*member).mayExist)) == 0 {
		return
	}
	for i := range c.members {
		m := &c.members[i]
		if m.removal.stage == accepted && !m.removal.doubled && slices.Contains(c.group.DecrementedTwice, m.UID) {
			m.removal.doubled = true
			c.watch(began, 0, m.units())
		}
	}
}

// followRepair ends the watch with the first reading that would have shown any harm.
func (c *Capacity) followRepair(began time.Time) {
	if !began.Before(c.repair.Until) && c.roomNeeded() == 0 {
		c.repair = supply.Repair{}
	}
}

// roomNeeded is how much of what our writes took must be given back, so that the cloud ends no
// machine that may be working.
func (c *Capacity) roomNeeded() int {
	took := c.repair.Lowered + c.repair.Decremented
	if took == 0 {
		return 0
	}
	// A promised machine that is still listed may be a predecessor's, which has gone already.
	units := c.units(func(m *member) bool { return m.mayExist() && (!m.removal.promised || m.removal.stage != sent) })
	// The cloud picks among the machines without a flag. It is left to, if they are too young to work.
	if !c.group.ScaleInHeld && !c.has(c.isExposed) {
		units -= c.units(c.lacksFlag)
	}
	if !c.has(func(m *member) bool { return m.mayExist() && !c.isProtectedByOthers(m) }) {
		return 0
	}
	needed := min(c.surplus(units), took)
	if c.group.CloudMax > 0 {
		needed = min(needed, c.group.CloudMax-c.size)
	}
	return needed
}

// isExposed reports whether the cloud could pick the member once it has joined. One that was launched
// after the write is picked before it can have booted, unless a second launch crosses the write too.
func (c *Capacity) isExposed(m *member) bool {
	launched := m.Launched
	if launched.IsZero() && !c.group.LaunchesUnread {
		launched = m.appeared
	}
	mayBoot := launched.Before(c.repair.Effect) || c.repair.HadGap
	return c.lacksFlag(m) && !m.Protected && mayBoot && c.group.Now.Sub(launched) >= timers.Boot-c.traits.StaleFor
}

// nextCover flags a machine that has come during the watch, and that the size has room for. The cloud
// could otherwise pick it for a launch that lands later.
func (c *Capacity) nextCover(alarm *clock.Alarm) supply.Call {
	bare := func(m *member) bool { return c.needsCover(m) && m.isListed() && m.State != cloud.Creating }
	switch {
	case c.repair.Until.IsZero() || c.group.Protection == cloud.Unprotected || c.flagging || c.shield.denied != nil:
	case c.has(bare) && c.surplus(c.units((*member).mayExist)) == 0 && c.shield.usable(alarm) && alarm.Due(c.raising.next):
		return c.flag(alarm.Now)
	}
	return supply.Call{}
}

func (c *Capacity) nextRepair(alarm *clock.Alarm, needed int) supply.Call {
	now := alarm.Now
	switch {
	case !alarm.Due(c.urgent.next):
		return supply.Call{}
	case c.readAt.Before(c.wroteAt) || now.Sub(c.readAt) > timers.Call+timers.Fresh:
		return c.Read(alarm, cloud.Check)
	}
	size := c.size + needed
	if !c.unsure.Until.IsZero() {
		size = max(size, c.unsure.Size) // It must not lower the size, whether or not that has landed.
	}
	return c.resize(now, news.Write{Kind: news.WriteRepair, To: size, Reason: "a write left too little room for the machines"})
}

func (c *Capacity) repaired(now time.Time, call supply.Call, err error) {
	raised := call.Write.To - call.Write.From
	switch {
	case cloud.IsRefusal(err):
		c.repair = supply.Repair{}
	case err != nil:
		c.urgent.wait(now, err, timers.UrgentRetry)
	default:
		if c.unsure.Stepwise {
			c.unsure.Size += raised
		}
		c.wrote(now, call.Write.To, call.Group.Version)
		// Decrements are given back once. If the surplus was a replacement, the cloud has
		// just launched another, and so it would go on.
		c.repair.Lowered, c.repair.Decremented = max(0, c.repair.Lowered-raised), 0
		c.events = append(c.events, news.Event{Kind: news.Repaired, Count: raised})
	}
}
