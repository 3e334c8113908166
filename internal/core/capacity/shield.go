package capacity

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// shield is the cloud's protection from scale-in, held around each write. While it holds, the
// cloud can pick only a machine that was not in service at the flagging, even if we die.
type shield struct {
	// flags are the ones that we have touched, by provider ID. Any other is someone else's.
	flags map[string]flag
	// until is when the hold may end, or zero between holds. replied is the same for the writes
	// that have been answered.
	until, replied time.Time
	// since is when the hold began, for the status.
	since time.Time
	// A break is due from breakAt, and lasts until the flags have been off until restedAt.
	breakAt, restedAt time.Time
	// clearSent is set while a call that clears flags is under way. If its reply is lost, it can
	// take effect until clearLands.
	clearSent, clearLands time.Time
	// clearShows is when readings stop showing the flags that we have cleared.
	clearShows time.Time
	// waitUntil is when the write at hand stops waiting for its flags, or zero.
	waitUntil time.Time
	// denied is why flags cannot be set, and deniedUntil when to try again.
	denied      error
	deniedUntil time.Time
	// strangers says that flags of others cover the group. A predecessor that is still running
	// would have cleared them by strangersUntil.
	strangers      bool
	strangersUntil time.Time
}

type flag uint8

const (
	// flagMaybe has been noted and perhaps set, and flagSet acknowledged.
	flagMaybe flag = iota + 1
	flagSet
	// flagCleared may still show in readings.
	flagCleared
)

func inheritShield(note supply.Note) shield {
	s := shield{flags: make(map[string]flag), until: note.HoldUntil, replied: note.HoldUntil, clearLands: note.ClearLandsUntil}
	for _, id := range note.Flags {
		s.flags[id] = flagMaybe
	}
	return s
}

// ours returns the machines whose flags we have to clear.
func (s *shield) ours() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.flags)), func(id string) bool { return s.flags[id] == flagCleared })
}

func (s *shield) onBreak(now time.Time) bool {
	return !s.breakAt.IsZero() && !now.Before(s.breakAt) && (!s.until.IsZero() || now.Before(s.restedAt))
}

// usable reports whether flags would protect a write that is made now.
func (s *shield) usable(alarm *clock.Alarm) bool {
	switch {
	case s.onBreak(alarm.Now):
		alarm.Due(s.restedAt)
		return false
	case s.strangers && !alarm.Due(s.strangersUntil):
		return false
	}
	return s.clearSent.IsZero() && alarm.Due(s.clearLands) && alarm.Due(s.deniedUntil)
}

// TakeOver is for when another process may have been writing until now.
func (c *Capacity) TakeOver(now time.Time) { c.shield.strangersUntil = now.Add(timers.Aftermath) }

func (s *shield) followReading(began time.Time) {
	if began.After(s.clearShows) {
		maps.DeleteFunc(s.flags, func(_ string, f flag) bool { return f == flagCleared })
	}
}

func (c *Capacity) isProtectedByOthers(m *member) bool {
	return m.mayExist() && m.Protected && c.shield.flags[m.ProviderID] == 0
}

func (c *Capacity) lacksFlag(m *member) bool {
	return m.mayExist() && c.shield.flags[m.ProviderID] != flagSet && !c.isProtectedByOthers(m)
}

// needsCover reports whether the member is to stay, may have a Node, and could be picked.
func (c *Capacity) needsCover(m *member) bool {
	return c.lacksFlag(m) && m.removal.stage != wanted && (m.State != cloud.Creating || m.joined)
}

// shieldAllows reports whether the removal of a member may take the decrement. Where the shield
// is denied it always may, or the group could never shrink.
func (c *Capacity) shieldAllows(alarm *clock.Alarm, victim *member) bool {
	if c.shield.denied != nil {
		return true
	}
	probed := victim.removal.probe == inService || victim.State == cloud.Creating
	return c.shield.usable(alarm) && probed && !c.has(c.needsCover)
}

// isToBeFlagged also holds for a victim that is flagged already. The cloud's answer tells whether
// it has begun to leave, in which case the size has been lowered for it or a replacement launched.
func (c *Capacity) isToBeFlagged(m *member) bool {
	if m.removal.stage == wanted {
		return m.mayExist() && m.State != cloud.Creating && m.removal.probe == unprobed
	}
	return c.lacksFlag(m) && m.State != cloud.Creating
}

// raise sets the flags for a write that must be sent by the given time, and reports whether the
// write has to wait. It waits for half of its time at most.
func (c *Capacity) raise(alarm *clock.Alarm, by time.Time) (call supply.Call, waits bool) {
	s, now := &c.shield, alarm.Now
	if c.group.Protection == cloud.Unprotected || !c.has(c.isToBeFlagged) {
		return call, false
	}
	// A clear that is under way ends in a moment, as a rule.
	if !c.flagging && !s.usable(alarm) {
		return call, false
	}
	if s.waitUntil.IsZero() {
		s.waitUntil = now.Add(by.Sub(now) / 2)
	}
	switch {
	case alarm.Due(s.waitUntil):
		return call, false
	case c.flagging || !alarm.Due(c.raising.next):
		return call, true
	}
	return c.flag(now), true
}

// flag notes the flags that are missing, and hands out the call that sets them.
func (c *Capacity) flag(now time.Time) supply.Call {
	s, call := &c.shield, supply.Call{Kind: supply.Flag, At: now, Group: c.current()}
	for i := range c.members {
		m := &c.members[i]
		if !c.isToBeFlagged(m) && (!c.lacksFlag(m) || m.State == cloud.Creating) {
			continue
		}
		call.Machines = append(call.Machines, m.Machine)
		if c.lacksFlag(m) {
			s.flags[m.ProviderID] = flagMaybe
		}
	}
	if s.until.IsZero() {
		s.since = now
	}
	if s.until.IsZero() && !now.Before(s.restedAt) {
		s.breakAt = now.Add(timers.LongestHold)
	}
	s.replied = clock.Later(s.replied, now.Add(timers.Effect))
	s.until, c.flagging = clock.Later(s.until, s.replied), true
	return call
}

func (c *Capacity) flagged(now time.Time, call supply.Call, err error) {
	s := &c.shield
	c.flagging = false
	refused, partly := errors.AsType[cloud.NotInServiceError](err)
	if partly {
		err = nil
	}
	c.events = append(c.events, news.Event{Kind: news.Wrote, Write: news.Write{Kind: news.WriteProtect}, Count: len(call.Machines), Err: err})
	switch {
	case cloud.IsRefusal(err):
		s.denied, s.deniedUntil = err, now.Add(timers.Call)
		for _, machine := range call.Machines {
			if s.flags[machine.ProviderID] == flagMaybe && !machine.Protected {
				delete(s.flags, machine.ProviderID)
			}
		}
		if len(s.ours()) == 0 {
			s.until, s.breakAt = time.Time{}, time.Time{}
		}
		return
	case err != nil:
		c.raising.wait(now, err, timers.UrgentRetry)
		return
	}
	s.denied, c.raising, c.clearing = nil, pace{}, pace{}
	keys := make([]string, len(call.Machines))
	for i, machine := range call.Machines {
		keys[i] = supply.Key(machine.ProviderID)
	}
	c.each(keys, func(m *member) { c.takeProbe(now, m, !slices.Contains(refused.ProviderIDs, m.ProviderID)) })
}

// takeProbe follows the cloud's answer to a flag on a member that was in service.
func (c *Capacity) takeProbe(now time.Time, m *member, isInService bool) {
	if m.removal.stage == wanted {
		m.removal.probe = notInService
	}
	switch {
	case !isInService && m.removal.stage != wanted:
		c.leave(now, m)
	case !isInService:
	case m.removal.stage == wanted:
		m.removal.probe = inService
		fallthrough
	default:
		if c.shield.flags[m.ProviderID] == flagMaybe {
			c.shield.flags[m.ProviderID] = flagSet
		}
	}
}

// hold makes our flags outlast a write that is about to be sent, unless a break is due.
func (c *Capacity) hold(now time.Time) {
	if s := &c.shield; !s.until.IsZero() && !s.onBreak(now) {
		s.until = now.Add(timers.Aftermath)
	}
}

// replied shortens the hold and the watch on a write, since it can no longer land later. effect
// is on the cloud's clock, and is zero unless the cloud has said.
func (c *Capacity) replied(now, effect time.Time) {
	if s := &c.shield; s.until.After(s.replied) {
		s.replied = clock.Later(s.replied, clock.Earlier(s.until, now.Add(timers.Hold)))
		s.until = s.replied
	}
	c.shortenWatch(now, effect)
}

// suspectSurplus makes a break due. The flags may be holding up a replacement, and more of them would
// keep the cloud from picking a new machine.
func (s *shield) suspectSurplus(now time.Time) {
	if len(s.ours()) > 0 {
		s.breakAt = clock.Earlier(s.breakAt, now)
	}
}

// followFlags looks at the last reading for what calls for a break, and for the flags of others.
func (c *Capacity) followFlags(now time.Time) {
	s := &c.shield
	if !s.until.IsZero() && s.since.IsZero() {
		s.since, s.breakAt = now, now.Add(timers.LongestHold)
	}
	if c.surplus(c.units((*member).isListed)) > 0 {
		s.suspectSurplus(now)
	}
	var youngest time.Time
	for i := range c.members {
		if m := &c.members[i]; c.isProtectedByOthers(m) {
			youngest = clock.Later(youngest, m.Launched)
		}
	}
	// A predecessor would have flagged every machine that was in service.
	leftOut := func(m *member) bool {
		late := m.State == cloud.Creating || m.Launched.After(youngest) && c.group.Now.Sub(m.Launched) < timers.Aftermath
		return m.isListed() && !c.isProtectedByOthers(m) && !late
	}
	s.strangers = c.group.Protection == cloud.ProtectAroundWrites && c.has(c.isProtectedByOthers) && !c.has(leftOut)
}

// nextClear ends the hold, once a reading has had the chance to show that a repair is needed.
func (c *Capacity) nextClear(alarm *clock.Alarm) supply.Call {
	s, now := &c.shield, alarm.Now
	if s.until.IsZero() || c.flagging || !alarm.Due(s.until) || !alarm.Due(c.clearing.next) {
		return supply.Call{}
	}
	ours := s.ours()
	switch watching := !c.repair.Until.IsZero() && !c.deselected; {
	case len(ours) == 0:
		c.endHold(now)
		return supply.Call{}
	case watching && (c.roomNeeded() > 0 || !alarm.Due(c.repair.Until)):
		return supply.Call{}
	case watching:
		return c.Read(alarm, cloud.Poll)
	}
	call := supply.Call{Kind: supply.Unflag, At: now, Group: c.current()}
	for _, id := range ours {
		s.flags[id] = flagMaybe
		call.Machines = append(call.Machines, cloud.Machine{ProviderID: id})
	}
	s.clearSent, c.flagging = now, true
	return call
}

func (c *Capacity) cleared(now time.Time, err error) {
	s := &c.shield
	c.flagging = false
	if _, partly := errors.AsType[cloud.NotInServiceError](err); partly {
		err = nil
	}
	c.events = append(c.events, news.Event{Kind: news.Wrote, Write: news.Write{Kind: news.WriteUnprotect}, Count: len(s.ours()), Err: err})
	if errors.Is(err, cloud.ErrAmbiguous) {
		s.clearLands = s.clearSent.Add(timers.Effect)
	}
	s.clearSent = time.Time{}
	// A hold that could never end would stop scale-down. Flags that we may not clear become strays.
	if cloud.IsRefusal(err) {
		s.denied = err
	} else if err != nil {
		c.clearing.wait(now, err, timers.Loop)
		return
	}
	for id := range s.flags {
		s.flags[id] = flagCleared
	}
	s.clearShows, c.clearing = now.Add(c.traits.StaleFor), pace{}
	c.endHold(now)
}

func (c *Capacity) endHold(now time.Time) {
	s := &c.shield
	s.until, s.replied, s.since, s.restedAt = time.Time{}, time.Time{}, time.Time{}, now.Add(timers.Break)
}
