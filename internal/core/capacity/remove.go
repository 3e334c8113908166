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

// removal is the wish to end one member.
type removal struct {
	stage stage
	// by is the last time at which it may be sent, and showsBy when readings show its effect at the latest.
	by, showsBy time.Time
	// promised says that a caller has been told that it is done, so it is tried until it is.
	promised bool
	// doubled says that the size has fallen for it a second time.
	doubled bool
	// probe is the cloud's answer to a flag on the machine. Unlike a reading, that never lags.
	probe  probe
	reason string
}

type probe uint8

const (
	unprobed probe = iota
	inService
	notInService
)

// Remove asks for members to be ended, and returns the keys of those that have left already. Each
// of the others gets an outcome for every attempt, until its time runs out or it is called off.
func (c *Capacity) Remove(keys []string, by time.Time, reason string) (gone []string) {
	pending := make(map[string]bool, len(keys))
	c.each(keys, func(m *member) {
		switch r := &m.removal; {
		case m.left:
			return
		case r.stage == unwanted, r.stage == wanted && !r.promised:
			*r = removal{stage: wanted, by: clock.Later(r.by, by), reason: reason}
		}
		pending[m.key] = true
	})
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return pending[key] })
}

// IsPromised reports whether a caller has been told that the member's removal is done.
func (c *Capacity) IsPromised(key string) bool {
	return c.has(func(m *member) bool { return m.key == key && m.removal.promised })
}

// SentRemovals returns the members whose removal is under way, or has lost its reply.
func (c *Capacity) SentRemovals() (keys []string) {
	for i := range c.members {
		if m := &c.members[i]; m.removal.stage == sent {
			keys = append(keys, m.key)
		}
	}
	return keys
}

// PromiseRemovals makes the members count as gone before the cloud has answered.
func (c *Capacity) PromiseRemovals(keys []string) {
	c.each(keys, func(m *member) { m.removal.promised = m.removal.stage != unwanted })
}

// CancelRemovals calls off what has not been sent. Nothing more is sent for those members.
func (c *Capacity) CancelRemovals(keys []string) {
	if len(keys) == 0 {
		return
	}
	c.each(keys, func(m *member) {
		switch m.removal.stage {
		case wanted:
			m.removal = removal{}
		case sent, accepted:
			m.removal.promised, m.removal.by = false, time.Time{}
		}
	})
	c.shield.waitUntil = time.Time{}
}

func (m *member) isToBeRemoved(now time.Time) bool {
	r := m.removal
	return r.stage == wanted && (r.promised && m.isListed() || !r.promised && m.mayExist() && now.Before(r.by))
}

func (c *Capacity) hasRemovals(alarm *clock.Alarm) bool {
	return !c.group.Pause.ScaleDown && c.has(func(m *member) bool { return m.isToBeRemoved(alarm.Now) })
}

// nextRemove ends machines by ID. It sends no more than the cloud takes at once, so that what
// counts as sent really has been.
func (c *Capacity) nextRemove(alarm *clock.Alarm) supply.Call {
	now := alarm.Now
	switch {
	case !alarm.Due(c.urgent.next):
		return supply.Call{}
	case !c.Fresh(now, cloud.Grow):
		return c.Read(alarm, cloud.Grow)
	}
	victims, by := c.victims(now)
	if size, needed := c.sizeToAbsorb(victims); needed {
		if call, waits := c.raise(alarm, by); waits {
			return call
		}
		c.hold(now)
		return c.resize(now, news.Write{Kind: news.WriteIncrease, To: size, Reason: "the machines overshoot the size"})
	}
	removals, taken := c.planRemovals(victims, func(*member) bool { return true })
	shielded := c.group.Protection != cloud.Unprotected
	if taken > 0 && shielded {
		ready := c.shield.usable(alarm) && !c.has(c.needsCover) && victims[0].removal.probe != unprobed
		if !ready {
			if call, waits := c.raise(alarm, by); waits {
				return call
			}
		}
		removals, taken = c.planRemovals(victims, func(m *member) bool { return c.shieldAllows(alarm, m) })
	}

	group := c.current()
	for _, m := range victims {
		m.removal.stage, m.removal.showsBy = sent, c.showsBy(now)
		if m.isUnlisted() {
			group.Machines = append(slices.Clip(group.Machines), m.Machine)
		}
	}
	if taken > 0 && !c.traits.TriesOnce {
		c.unsure = supply.Unsure{Until: c.showsBy(now), Size: c.size - taken, Stepwise: true}
		c.hold(now)
		c.watch(now, 0, taken)
	}
	c.BeginWrite()
	return supply.Call{Kind: supply.Delete, At: now, Group: group, Removals: removals}
}

// victims are the members to end next, and the time by which all of them are wanted. Those that
// have been probed go without the rest, which would otherwise keep them waiting.
func (c *Capacity) victims(now time.Time) (victims []*member, by time.Time) {
	probed := c.has(func(m *member) bool { return m.isToBeRemoved(now) && m.removal.probe != unprobed })
	by = now.Add(timers.Write)
	for i := range c.members {
		m := &c.members[i]
		full := c.traits.DeleteBatch > 0 && len(victims) == c.traits.DeleteBatch
		if full || !m.isToBeRemoved(now) || probed && m.removal.probe == unprobed {
			continue
		}
		victims = append(victims, m)
		if !m.removal.promised {
			by = clock.Earlier(by, m.removal.by)
		}
	}
	return victims, by
}

// planRemovals gives a removal the decrement only if the size then still has room for every other
// member, and returns the units that the decrements take.
func (c *Capacity) planRemovals(victims []*member, allowed func(*member) bool) (removals []cloud.Removal, taken int) {
	over, smallest := c.units((*member).mayExist)-c.size, c.smallestBut(victims)
	hidden := c.mayHideSurplus()
	for _, m := range victims {
		// The replacement of an unhealthy or missing machine may be on its way, unseen.
		sound := !m.Unhealthy && (m.isListed() || m.removal.probe == inService)
		decrements := sound && !hidden && over < smallest && c.size-taken-m.units() >= c.group.CloudMin && allowed(m)
		if decrements {
			taken += m.units()
		} else {
			over -= m.units()
		}
		removals = append(removals, cloud.Removal{Machine: m.Machine, KeepSize: !decrements})
	}
	return removals, taken
}

// smallestBut is the least units of a member that is to stay.
func (c *Capacity) smallestBut(victims []*member) int {
	least := c.largest()
	for i := range c.members {
		if m := &c.members[i]; m.mayExist() && m.units() < least && !slices.Contains(victims, m) {
			least = m.units()
		}
	}
	return least
}

// sizeToAbsorb is for weighted machines that overshoot the size. A decrement could then leave
// too little, so the size is first made to match them, which buys nothing.
func (c *Capacity) sizeToAbsorb(victims []*member) (size int, needed bool) {
	size = c.units((*member).isListed)
	if size <= c.size || c.surplus(size) > 0 || c.checkGrowth(size) != nil {
		return size, false
	}
	taken := c.units(func(m *member) bool { return slices.Contains(victims, m) })
	return size, size-c.size >= c.smallestBut(victims) || c.size-taken < c.group.CloudMin && size-taken >= c.group.CloudMin
}

// removed takes in the cloud's answer for each machine of a Delete.
func (c *Capacity) removed(now time.Time, call supply.Call, results []cloud.RemovalResult) {
	fresh, unsure, passing := c.fresh, 0, error(nil)
	var effect time.Time
	c.EndWrite(now)
	for i, result := range results {
		asked := call.Removals[i]
		m := &c.members[slices.IndexFunc(c.members, func(m member) bool { return m.ProviderID == asked.Machine.ProviderID })]
		write := news.Write{Kind: news.WriteDelete, KeepSize: asked.KeepSize, Reason: m.removal.reason}
		c.events = append(c.events, news.Event{Kind: news.Wrote, Write: write, Machine: m.ProviderID, Err: result.Err})
		decrement := 0
		if !asked.KeepSize && !c.traits.TriesOnce {
			decrement = m.units()
		}
		switch err := result.Err; {
		case errors.Is(err, cloud.ErrAmbiguous):
			unsure += decrement
			continue
		case err == nil && result.Lowered:
			c.wrote(now, c.size-m.units(), call.Group.Version)
			c.accept(now, m)
			c.writtenOff -= m.units()
			effect = clock.Later(effect, result.At)
			continue
		case err == nil || errors.Is(err, cloud.ErrNotFound):
			c.accept(now, m)
		case m.removal.promised || cloud.MayPass(err):
			m.removal.stage, passing = wanted, err
			c.outcomes = append(c.outcomes, supply.Outcome{Machine: m.key, Err: err})
		default:
			m.removal = removal{}
			c.outcomes = append(c.outcomes, supply.Outcome{Machine: m.key, Err: err})
		}
		c.repair.Decremented = max(0, c.repair.Decremented-decrement)
	}
	c.afterRemovals(now, call, unsure, effect)
	if passing != nil {
		c.urgent.wait(now, passing, timers.UrgentRetry)
	} else if c.hasRemovals(&clock.Alarm{Now: now}) && !c.traits.TriesOnce {
		c.fresh = fresh // The rest of a large delete goes by the same reading.
	}
}

func (c *Capacity) afterRemovals(now time.Time, call supply.Call, unsure int, effect time.Time) {
	wasUnsure := !c.unsure.Until.IsZero()
	c.unsure = supply.Unsure{}
	switch {
	case unsure > 0:
		c.unsure = supply.Unsure{Until: c.showsBy(call.At), Size: c.size - unsure, Stepwise: true}
	case wasUnsure:
		c.replied(now, effect)
	}
	if c.size < call.Group.Desired || unsure > 0 {
		c.urgent = pace{}
	}
}

// accept is for a removal that the cloud has taken on. The machine's place is written off until
// the size falls for it.
func (c *Capacity) accept(now time.Time, m *member) {
	c.leave(now, m)
	c.writtenOff += m.units()
	m.removal.stage, m.removal.showsBy, m.removal.promised = accepted, now.Add(c.lag()), true
	if c.traits.TriesOnce {
		c.doubt.until = now.Add(timers.Omission)
	}
	c.outcomes = append(c.outcomes, supply.Outcome{Machine: m.key})
}

// followRemovals learns from the last reading what became of the removals that were sent.
func (c *Capacity) followRemovals(began time.Time) {
	for i := range c.members {
		m := &c.members[i]
		r := &m.removal
		if slices.ContainsFunc(c.inherited, func(id supply.Identity) bool { return id.Names(m.Machine) }) {
			*r = removal{stage: sent, showsBy: c.showsBy(began), promised: true, reason: "promised before a restart"}
		}
		overdue := began.After(r.showsBy)
		stillLive := m.forgetAt.IsZero() && m.State != cloud.Leaving
		switch {
		case m.left && (r.stage == wanted || r.stage == sent):
			c.accept(began, m)
		case r.stage == accepted && stillLive && c.traits.TriesOnce && (overdue || m.DeleteDropped):
			again := r.promised
			m.left, *r = false, removal{}
			if again {
				*r = removal{stage: wanted, promised: true, reason: "the cloud dropped an earlier delete"}
			}
		case r.stage == sent && (overdue || m.DeleteDropped) && r.promised:
			r.stage, r.probe = wanted, unprobed
		case r.stage == sent && overdue, r.stage == wanted && !r.promised && began.After(r.by):
			*r = removal{}
		}
	}
	c.inherited = nil
}
