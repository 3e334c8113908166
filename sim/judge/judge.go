package judge

import (
	"fmt"
	"slices"
	"time"
)

// Victims counts working machines that were lost.
type Victims struct {
	// Established were in service before the write's reading. Newcomers came during it.
	Established, Newcomers int
}

// Losses are what a run has lost within the guarantees.
type Losses struct {
	// Crossed: a write crossed someone else's change, and AWS picked before the repair could land.
	Crossed Victims
	// Abandoned: a machine that came during a Lower was picked while scaleshim was dead or cut off.
	// It is never an established one.
	Abandoned int
	// Flags: someone else's flag, set during a hold, was cleared with ours.
	Flags int
	// Overshoot: AWS filled an increase with a larger machine, and ended a small one that no flag
	// could cover, before the repair could land.
	Overshoot Victims
	// Refilled: the same for a gap that no increase of ours had opened, as after an eviction, soon after a write of ours.
	Refilled Victims
}

// Add sums up the losses of several runs.
func (l *Losses) Add(other Losses) {
	l.Crossed.Established += other.Crossed.Established
	l.Crossed.Newcomers += other.Crossed.Newcomers
	l.Abandoned += other.Abandoned
	l.Flags += other.Flags
	l.Overshoot.Established += other.Overshoot.Established
	l.Overshoot.Newcomers += other.Overshoot.Newcomers
	l.Refilled.Established += other.Refilled.Established
	l.Refilled.Newcomers += other.Refilled.Newcomers
}

// Verdict is the outcome of a run.
type Verdict struct {
	Losses
	// Breaches are the promises that were broken.
	Breaches []string
}

func (v *Verdict) breach(format string, args ...any) {
	v.Breaches = append(v.Breaches, fmt.Sprintf(format, args...))
}

// Judge gives the verdict on a record.
func Judge(r Record) Verdict {
	var v Verdict
	for _, pick := range r.explainPicks() {
		v.judgePick(r, pick)
	}
	v.judgeBeliefs(r)
	v.judgeFlags(r)
	return v
}

func (v *Verdict) judgePick(r Record, p pick) {
	m := p.victim
	if !m.wasWorking() || (p.cause != nil && p.cause.Kind == ByOperator) {
		return
	}
	// A weighted group overshoots whoever has set its size. It is ours only in the minute after our write.
	if p.isOvershoot && p.cause == nil {
		return
	}
	if r.PicksAtOnce || p.cause == nil {
		v.breach("%s was working, and the cloud ended it after a write of ours", m.ID)
		return
	}
	write := *p.cause
	isNewcomer := m.InService.After(write.blindSpot().From) || m.Launched.After(write.blindSpot().From.Add(-Boot))
	count := func(victims *Victims) {
		if isNewcomer {
			victims.Newcomers++
		} else {
			victims.Established++
		}
	}
	switch {
	case write.Kind == Lower && !isNewcomer:
		v.breach("%s was working, and the cloud ended it after our lowering to %d, which should have flagged it", m.ID, write.To)
	case p.isOvershoot && p.bought != nil && r.flagCouldSave(p):
		v.breach("%s was working, and the cloud ended it after our increase to %d, which should have flagged it", m.ID, p.bought.To)
	case p.isOvershoot && p.bought != nil && !r.repairCouldLand(p):
		count(&v.Overshoot)
	case p.isOvershoot && !r.repairCouldLand(p):
		count(&v.Refilled)
	case !p.isOvershoot && r.crossedAnother(p.index) && !r.repairCouldLand(p):
		count(&v.Crossed)
	case write.Kind == Lower && isNewcomer && r.wasAbsent(Span{write.Sent, m.Picked}):
		v.Abandoned++
	default:
		v.breach("%s was working, and the cloud ended it for the surplus that our write of %d had caused, %v before",
			m.ID, write.To, m.Picked.Sub(write.At).Round(time.Millisecond))
	}
}

func (m Machine) wasWorking() bool {
	return m.Parked || (!m.Joined.IsZero() && !m.Joined.After(m.Picked))
}

func (r Record) wasAbsent(during Span) bool { return slices.ContainsFunc(r.Absences, during.overlaps) }

// sizeBefore is the size that the nth change replaced.
func (r Record) sizeBefore(n int) int {
	if n == 0 {
		return r.Size
	}
	return r.Changes[n-1].To
}

// crossedAnother reports whether the nth change went wrong for something that someone else did in its blind spot.
func (r Record) crossedAnother(n int) bool {
	write := r.Changes[n]
	blind := write.blindSpot()
	if write.Kind == Remove {
		// A decrement is relative, so only the fate of that very machine matters.
		return slices.ContainsFunc(r.Machines, func(m Machine) bool {
			return m.ID == write.Victim && !write.TookPlace && blind.has(m.Vacated)
		})
	}
	if write.Believed == r.sizeBefore(n) {
		return false
	}
	for _, earlier := range slices.Backward(r.Changes[:n]) {
		switch {
		case !blind.has(earlier.At):
			return false
		case earlier.Kind == ByOperator || earlier.Sender != write.Sender:
			return true
		case earlier.Kind != Remove && earlier.Sent.Before(write.Sent):
			// The sender has set the size itself since, and should have known.
			return false
		}
	}
	return false
}

// flagCouldSave reports whether the sender of an increase had a way to keep the victim of its
// overshoot flagged, until a repair had made room.
func (r Record) flagCouldSave(p pick) bool {
	write, victim := *p.bought, p.victim
	couldTakeFlag := !victim.InService.After(write.blindSpot().From) && !slices.Contains(write.FlaggedByOthers, victim.ID)
	// A machine that listings have always lacked gets no flag, and hides the excess.
	wasOneUnseen := slices.ContainsFunc(r.Machines, func(m Machine) bool {
		return m.Launched.Before(write.Sent) && slices.ContainsFunc(m.Unseen, Span{write.blindSpot().From, victim.Picked}.overlaps)
	})
	return !write.NoFlags && couldTakeFlag && !wasOneUnseen && p.hadRoomToRepair
}

// repairCouldLand reports whether a scaleshim that follows its rule would have saved the victim.
func (r Record) repairCouldLand(p pick) bool {
	write, picked := *p.cause, p.victim.Picked
	if picked.Sub(p.since) <= repairTakes || r.wasAbsent(Span{write.Sent, picked}) {
		return false
	}
	if slices.ContainsFunc(r.Omissions, Span{write.Sent, picked}.overlaps) {
		return false
	}
	if write.Kind == Repair && (p.isOvershoot || !r.showedInAMinuteOfOurs(p)) {
		return false // A repair opens no minute of its own.
	}
	if slices.ContainsFunc(r.Changes[:p.index], func(c Change) bool { return c.Sender == write.Sender && c.Sent.After(write.Sent) }) {
		return false // It landed late, so the size is not the one that its sender wrote last.
	}
	if write.Kind == Remove && write.Believed != r.sizeBefore(p.index) {
		return false // The size never was the one that it meant to leave.
	}
	size := write.To
	for _, later := range r.Changes[p.index+1:] {
		if later.At.After(picked) {
			break
		}
		if later.Kind == ByOperator || later.Sender != write.Sender {
			return false // The size is no longer the one that it wrote.
		}
		size = later.To
	}
	crossers := 0
	for _, m := range r.Machines {
		cameInTime := m.Launched.After(write.blindSpot().From) && picked.Sub(m.Launched) > repairTakes
		if m.FilledGap && cameInTime && (m.Vacated.IsZero() || !m.Vacated.Before(picked)) {
			crossers += m.Units
		}
	}
	return crossers > 0 && size < r.Max
}

// showedInAMinuteOfOurs reports whether reads showed the surplus within a minute of a write that was no repair.
func (r Record) showedInAMinuteOfOurs(p pick) bool {
	return slices.ContainsFunc(r.Changes, func(c Change) bool {
		return c.Kind != ByOperator && c.Kind != Repair && Span{c.At, c.At.Add(Crossing + Pick)}.has(p.since.Add(Lag))
	})
}

// judgeBeliefs finds a write that undid a change which it could have known of.
func (v *Verdict) judgeBeliefs(r Record) {
	for n, write := range r.Changes {
		isAbsolute := write.Kind == Grow || write.Kind == Lower || write.Kind == Absorb
		if !isAbsolute || r.PicksAtOnce || write.Believed == r.sizeBefore(n) {
			continue
		}
		// A decrement is relative, so it passes on a size that was wrong, for as long as reads lag behind it.
		blind, crossed := write.blindSpot(), false
		for i, earlier := range slices.Backward(r.Changes[:n]) {
			switch {
			case !blind.has(earlier.At):
			case earlier.Kind == ByOperator || earlier.Sender != write.Sender:
				crossed = true
			case write.Believed > r.sizeBefore(n) && write.Believed == r.sizeBefore(i):
				crossed = true // It took a higher size, which it had overwritten, for someone's latest.
			case earlier.Kind == Remove:
				blind.From = earlier.blindSpot().From
			}
		}
		if !crossed {
			v.breach("a write took the size for %d, and it had long been %d", write.Believed, r.sizeBefore(n))
		}
	}
}

// judgeFlags finds each flag of an operator's that we cleared.
func (v *Verdict) judgeFlags(r Record) {
	for _, flag := range r.OperatorFlags {
		// inHold says that a hold had taken the machine on by then, and had not let it go.
		inHold := false
		for _, call := range r.FlagCalls {
			switch {
			case !slices.Contains(call.Machines, flag.Machine):
				continue
			case call.Sets:
				inHold = inHold || !call.ReadAt.Add(-Lag).After(flag.At)
				continue
			case call.To.Before(flag.At):
				inHold = inHold && !call.Answered
				continue
			case inHold || !call.From.After(flag.At):
				// A hold lasts for as long as a clear of it can land.
				v.Flags++
			default:
				v.breach("the flag that an operator had set on %s was cleared", flag.Machine)
			}
			break
		}
	}
}
