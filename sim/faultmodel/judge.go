package faultmodel

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
)

// blindSpot is how long before a write a change can go unseen: a read that lags and is slow, and
// the wait for the flags.
const blindSpot = 30 * time.Second

// Judge holds the verdicts on a run.
type Judge struct {
	// Breaches are the promises that were broken.
	Breaches []string
	// Latecomers and Crossed count the two losses that no client can prevent.
	Latecomers, Crossed int
	// Launches counts the machines that have come since the start, and Due those that others have called for.
	Launches, Due int

	// writes are the shim's. resizes are when an operator set the size, and changes when that or anything
	// else changed the machines.
	writes           []write
	resizes, changes []time.Time
	// suspendedAt is when Terminate last was, and pausedAt when the pause last changed.
	suspendedAt, pausedAt time.Time
	// absences are when the shim was dead or cut off.
	absences []span
	// excused is the part of the surplus that is not the shim's doing, and surplusSince when the rest began.
	excused      int
	surplusSince time.Time
	// lowered is what an operator last took off the size. A surplus that follows in the same
	// seconds is theirs up to that much, since no client can tell which write came first.
	lowered int
}

type span struct{ from, to time.Time }

func (s span) overlaps(from, to time.Time) bool { return !s.from.After(to) && !from.After(s.to) }

// write lasts from its sending to its effect.
type write struct {
	span
	sender int
	// shielded says that every machine with a Node had a flag, and that AWS was free to pick.
	shielded bool
	grows    bool
}

// Breach records a broken promise.
func (c *Cloud) Breach(format string, args ...any) {
	c.Breaches = append(c.Breaches, fmt.Sprintf(format, args...))
	c.Tell(func() string { return "BREACH: " + c.Breaches[len(c.Breaches)-1] })
}

// NoteAbsence says that the shim is dead or cut off, for so long from now.
func (c *Cloud) NoteAbsence(d time.Duration) {
	c.absences = append(c.absences, span{c.Now, c.Now.Add(d)})
}

func (c *Cloud) noteChange() { c.changes = append(c.changes, c.Now) }

// crosses reports whether someone else, or another process, changed the group in the same seconds.
func (c *Cloud) crosses(w write, changes []time.Time) bool {
	from := w.from.Add(-blindSpot)
	return slices.ContainsFunc(changes, func(at time.Time) bool { return span{from, w.to}.overlaps(at, at) }) ||
		slices.ContainsFunc(c.writes, func(other write) bool { return other.sender != w.sender && other.overlaps(from, w.to) })
}

// judgeWrite surrounds the effect of a Resize or a Delete.
func (c *Cloud) judgeWrite(f *Flight, effect func()) {
	if slices.ContainsFunc(f.Call.Removals, func(r cloud.Removal) bool { return !c.Find(r.Machine.ProviderID).retires.IsZero() }) {
		c.noteChange() // AWS is in the middle of replacing that very machine.
	}
	exposed := func(m *Machine) bool {
		named := slices.ContainsFunc(f.Call.Removals, func(r cloud.Removal) bool { return r.Machine.ProviderID == m.ID })
		return m.HasJoined(c.Now) && !m.Flagged() && !named
	}
	w := write{span{f.sent, c.Now}, f.Sender, !c.suspended && !slices.ContainsFunc(c.Machines, exposed), f.Call.Write.Kind == news.WriteIncrease}
	c.writes = append(c.writes, w)
	if call := f.Call; call.Kind == supply.Resize && call.Write.From != f.size && call.Write.Kind != news.WriteRepair && !c.crosses(w, c.changes) {
		c.Breach("a write took the size for %d, and it had long been %d", call.Write.From, f.size)
	}
	if f.Call.Write.Kind == news.WriteLower {
		c.writes[len(c.writes)-1].shielded = true // It has no excuse for going without.
	}
	before := c.over()
	effect()
	if c.crosses(w, c.resizes) {
		c.excused = max(c.excused, min(c.lowered, c.excused+c.over()-before))
	}
}

// judgeSending is for a call that is about to be sent.
func (c *Cloud) judgeSending(sender int, call supply.Call) {
	for _, named := range call.Machines {
		// Nobody could tell our flag from one that an operator sets in the same seconds, from then on, or
		// while replies omit the machine.
		m := c.Find(named.ProviderID)
		if call.Kind == supply.Flag && (!m.FlaggedByOperator() || c.Now.Sub(clock.Later(m.operatorsSince, m.omittedUntil)) <= blindSpot) {
			m.claimedBy = sender
		}
	}
	buys := call.Write.Kind == news.WriteIncrease && call.Write.Delta > 0
	shrinks := call.Write.Kind == news.WriteLower || call.Kind == supply.Delete
	if (c.pause.ScaleUp && buys || c.pause.ScaleDown && shrinks) && c.Now.Sub(c.pausedAt) > blindSpot {
		c.Breach("a paused group is written to")
	}
}

func (c *Cloud) judgeClear(f *Flight, m *Machine) {
	// A process that died during its clear leaves the claim to its successor.
	inherited := slices.ContainsFunc(c.absences, func(s span) bool { return s.overlaps(m.clearing.from, m.clearing.to) })
	if m.FlaggedByOperator() && m.claimedBy == 0 && m.operatorsSince.Before(f.sent) && !inherited {
		c.Breach("the flag that an operator had set on %s was cleared", m.ID)
	}
	m.operatorsSince, m.clearing = time.Time{}, span{f.sent, f.replyAt}
	if m.claimedBy == f.Sender && f.err == nil {
		m.claimedBy = 0
	}
	// A Grow during a break does not prolong the hold.
	for i, w := range c.writes {
		c.writes[i].shielded = w.shielded && (!w.grows || c.Now.Sub(w.to) >= Crossing+Pick)
	}
}

// over is the surplus, with the launches that are under way.
func (c *Cloud) over() int { return max(0, -c.unfilled()) }

func (c *Cloud) followSurplus() {
	if c.suspended {
		c.suspendedAt = c.Now
	}
	over := c.over()
	switch c.excused = min(c.excused, over); {
	case over == c.excused:
		c.surplusSince = time.Time{}
	case c.surplusSince.IsZero():
		c.surplusSince = c.Now
	}
}

// judgePick ends a machine that the cloud has chosen for a surplus.
func (c *Cloud) judgePick(m *Machine) {
	since := cmp.Or(c.surplusSince, c.Now)
	// Each of these writes can have made the surplus, or added to it.
	blamed := func(match func(write) bool) bool {
		return slices.ContainsFunc(c.writes, func(w write) bool { return w.overlaps(since.Add(-Crossing), c.Now) && match(w) })
	}
	cameDuring := func(w write) bool { return w.overlaps(m.placeFilled.Add(-Crossing), m.InService.Add(blindSpot)) }
	wasAbandoned := func(w write) bool {
		return cameDuring(w) && slices.ContainsFunc(c.absences, func(s span) bool { return s.overlaps(w.from, c.Now) })
	}
	// No flag covers a machine that has only just come, and no repair overrules an operator.
	wasUnshielded := func(w write) bool {
		held := w
		held.to = w.to.Add(Crossing + Pick)
		return (!w.shielded || c.suspendedAt.After(w.to)) && c.crosses(w, c.changes) || cameDuring(w) && c.crosses(held, c.resizes)
	}
	switch {
	case !m.HasJoined(c.Now), !blamed(func(write) bool { return true }):
	case c.Kind == AWS && c.over() > c.excused && blamed(wasAbandoned):
		c.Latecomers++
	case c.Kind == AWS && c.over() > c.excused && blamed(wasUnshielded):
		c.Crossed++
	case c.excused > 0:
		c.excused, c.lowered = max(0, c.excused-m.Units), c.lowered-m.Units
	default:
		c.Breach("%s was working, and the cloud ended it after a write of ours", m.ID)
	}
	c.end(m, "picked")
}
