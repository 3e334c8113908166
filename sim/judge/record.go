// Package judge decides whether each machine that a cloud ended, and each flag that was cleared, is
// one of the losses that docs/guarantees.md allows. All three proofs use it.
//
// It is given the record of a finished run. It replays that to find which change of the size caused
// each surplus, and excuses a loss only for what happened to that very change.
package judge

import (
	"slices"
	"time"
)

// The bounds of the fault model. They are not taken from the product, which they check.
const (
	Lag      = 10 * time.Second
	Crossing = 30 * time.Second
	Pick     = 30 * time.Second
	Boot     = 30 * time.Second

	// oldestReading is the most that a write may follow its reading by: a slow read, and a short wait.
	oldestReading = 20 * time.Second
	// repairTakes is from a surplus to its repair, if nothing goes wrong: the lag, a poll and two calls.
	repairTakes = Lag + 7*time.Second
)

// Record is all that happened to one group. Every time is on one clock.
type Record struct {
	// PicksAtOnce is for Azure, where no loss is excused.
	PicksAtOnce bool
	// Size is the one at the start, and Max the cloud's limit.
	Size, Max int
	Machines  []Machine
	// Changes are in the order of their effects.
	Changes []Change
	// Absences are when scaleshim was dead, or cut off from the cloud or from a machine.
	Absences []Span
	// Omissions are when its readings lacked a machine, so that it could not see all of a surplus.
	Omissions []Span

	FlagCalls     []FlagCall
	OperatorFlags []OperatorFlag
}

// Span is a stretch of time, with both of its ends.
type Span struct{ From, To time.Time }

func (s Span) overlaps(other Span) bool { return !s.From.After(other.To) && !other.From.After(s.To) }

func (s Span) has(t time.Time) bool { return s.overlaps(Span{t, t}) }

// Machine is one that exists or once did.
type Machine struct {
	ID    string
	Units int
	// FilledGap says that the record of its launch gives a gap as the cause.
	FilledGap bool
	// InService is when it could first take a flag, and Joined when it got a Node, or zero.
	Launched, InService, Joined time.Time
	// Vacated is when it ceased to fill a place: at its end, or when its replacement began. It is
	// zero until then.
	Vacated time.Time
	// Picked is when the cloud ended it for a surplus, or zero.
	Picked time.Time
	// Parked says that it was parked then.
	Parked bool
	// Unseen has the readings that lacked it, by a process which had never been shown it.
	Unseen []Span
}

// Kind is what changed the size.
type Kind uint8

// The kinds. All but the first are scaleshim's.
const (
	ByOperator Kind = iota
	Grow
	Remove
	Lower
	Repair
	// Absorb raises the size to match weighted machines that are there already.
	Absorb
)

// Change is one change of the size.
type Change struct {
	Kind Kind
	At   time.Time
	To   int

	// Sender tells scaleshim's processes apart. It made the call at Sent, on a reading from ReadAt.
	Sender       int
	ReadAt, Sent time.Time
	// Believed is what it took the size to be, and Victim the machine that a Remove named.
	Believed int
	Victim   string
	// TookPlace says that the victim filled a place until then, so that the two went together.
	TookPlace bool
	// NoFlags says that the sender could set none: they are denied or off, or its note could not be saved.
	NoFlags bool
	// FlaggedByOthers are the machines whose flags were not the sender's to keep.
	FlaggedByOthers []string
}

// blindSpot is the time in which the change could not know of what others did.
func (c Change) blindSpot() Span {
	readAt := c.ReadAt
	if oldest := c.Sent.Add(-oldestReading); readAt.Before(oldest) {
		readAt = oldest
	}
	return Span{readAt.Add(-Lag), c.At}
}

// FlagCall is a call of scaleshim's that sets or clears flags, and that may have taken effect.
type FlagCall struct {
	Sets     bool
	Machines []string
	ReadAt   time.Time
	// Span is from its sending until its effect.
	Span
	// Answered says that its sender learned that it was done.
	Answered bool
}

// OperatorFlag is a flag that someone else set.
type OperatorFlag struct {
	Machine string
	At      time.Time
}

// MetAClear reports whether one of the calls has cleared the flag.
func (f OperatorFlag) MetAClear(calls []FlagCall) bool {
	return slices.ContainsFunc(calls, func(call FlagCall) bool {
		return !call.Sets && !call.To.Before(f.At) && slices.Contains(call.Machines, f.Machine)
	})
}
