package faultmodel

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/sim/judge"
)

// pauseShowsWithin covers a read that lags and is slow, and the short wait before a write.
const pauseShowsWithin = 30 * time.Second

// followsWithin is from a failed attempt at flags to the increase that goes without them: a slow read, and a pause.
const followsWithin = 15 * time.Second

// ledger is what is kept of a run to judge it by.
type ledger struct {
	// Breaches are the promises that were broken.
	Breaches []string
	// Launches counts the machines that have come since the start, and Due those that others have called for.
	Launches, Due int

	record judge.Record
	// pausedAt is when the pause last changed.
	pausedAt time.Time
	// unsavedAt is when each process last could not save its note.
	unsavedAt map[int]time.Time
}

// Breach records a broken promise.
func (c *Cloud) Breach(format string, args ...any) {
	c.Breaches = append(c.Breaches, fmt.Sprintf(format, args...))
	c.Tell(func() string { return "BREACH: " + c.Breaches[len(c.Breaches)-1] })
}

// NoteAbsence says that the shim is dead or cut off, for so long from now.
func (c *Cloud) NoteAbsence(d time.Duration) {
	c.record.Absences = append(c.record.Absences, judge.Span{From: c.Now, To: c.Now.Add(d)})
}

// NoteDeath says that a process has died. It may not have saved that its last clear was answered.
func (c *Cloud) NoteDeath(absent time.Duration) {
	c.NoteAbsence(absent)
	for _, f := range c.flights {
		f.orphaned = true
	}
	for i, call := range c.record.FlagCalls {
		if slices.ContainsFunc(c.flights, func(f *Flight) bool { return !f.answered && f.sent.Equal(call.From) }) {
			c.record.FlagCalls[i].Answered = false
		}
	}
}

// NoteInherited says that a saved note still lists these flags. If they have been cleared, that was
// never saved, so their hold goes on.
func (c *Cloud) NoteInherited(flags []string) {
	for _, id := range flags {
		for i, call := range slices.Backward(c.record.FlagCalls) {
			if slices.Contains(call.Machines, id) {
				c.record.FlagCalls[i].Answered = false
				break
			}
		}
	}
}

// Verdict adds the judge's breaches to the run's, and returns the losses that it allows.
func (c *Cloud) Verdict() judge.Losses {
	record := c.record
	for _, m := range c.Machines {
		judged := judge.Machine{
			ID: m.ID, Units: m.Units, FilledGap: m.filledGap, Launched: m.Launched, InService: m.InService, Joined: m.Joins,
			Vacated: cmp.Or(m.replacedAt, m.Ended), Parked: m.IsOff(), Unseen: m.unseen,
		}
		if m.picked {
			judged.Picked = m.Ended
		}
		record.Machines = append(record.Machines, judged)
	}
	verdict := judge.Judge(record)
	for _, breach := range verdict.Breaches {
		c.Breach("%s", breach)
	}
	return verdict.Losses
}

var kinds = map[supply.Intent]judge.Kind{
	supply.Grow: judge.Grow, supply.Absorb: judge.Absorb, supply.Lower: judge.Lower, supply.Repair: judge.Repair,
	supply.Restore: judge.Absorb, supply.NoIntent: judge.Remove,
}

func (c *Cloud) readAt(call supply.Call) time.Time { return call.Group.Now.Add(-c.Skew) }

// noteWrite adds what the call knew to the change that it has made.
func (c *Cloud) noteWrite(f *Flight, change judge.Change) {
	change.Kind, change.At = kinds[f.Call.Intent], c.Now
	change.Sender, change.ReadAt, change.Sent = f.Sender, c.readAt(f.Call), f.sent
	change.Believed = f.Call.Group.Desired - f.decremented
	change.NoFlags, change.FlaggedByOthers = f.noFlags, f.flaggedByOthers
	c.record.Changes = append(c.record.Changes, change)
}

// NoteUnsaved says that the process cannot save its note just now, and so may set no flag.
func (c *Cloud) NoteUnsaved(sender int) {
	if c.unsavedAt == nil {
		c.unsavedAt = map[int]time.Time{}
	}
	c.unsavedAt[sender] = c.Now
}

// noteWhatCannotBeFlagged is for an increase that is being sent.
func (c *Cloud) noteWhatCannotBeFlagged(f *Flight) {
	f.noFlags = c.Denied || c.Off || c.Now.Sub(c.unsavedAt[f.Sender]) < followsWithin
	for _, listed := range f.Call.Group.Machines {
		if listed.Protected && c.Find(listed.ProviderID).flaggedBy != f.Sender {
			f.flaggedByOthers = append(f.flaggedByOthers, listed.ProviderID)
		}
	}
}

// noteHold is for a call that sets flags. Its hold takes on every machine that its reading shows
// without one, whichever batch that is in. For an increase, those are the small ones alone.
func (c *Cloud) noteHold(f *Flight) {
	call := judge.FlagCall{Sets: true, ReadAt: c.readAt(f.Call), Span: judge.Span{From: c.Now, To: c.Now}}
	for _, m := range f.Call.Group.Machines {
		isLeftAlone := f.Call.Intent == supply.Grow && m.Units >= f.Call.Group.LargestUnits
		if !m.Protected && !isLeftAlone {
			call.Machines = append(call.Machines, m.ProviderID)
		}
	}
	c.record.FlagCalls = append(c.record.FlagCalls, call)
}

func (c *Cloud) noteClear(f *Flight, machines []string) {
	c.record.FlagCalls = append(c.record.FlagCalls, judge.FlagCall{
		Machines: machines, Span: judge.Span{From: f.sent, To: c.Now}, Answered: f.err == nil && !f.orphaned,
	})
}

// checkPause is for a call that is about to be sent.
func (c *Cloud) checkPause(call supply.Call) {
	grows := call.Intent == supply.Grow || call.Kind == supply.Start
	shrinks := call.Intent == supply.Lower || call.Kind == supply.Delete || call.Kind == supply.Park
	isForbidden := (c.pause.ScaleUp && grows) || (c.pause.ScaleDown && shrinks)
	if isForbidden && c.Now.Sub(c.pausedAt) > pauseShowsWithin {
		c.Breach("a paused group is written to")
	}
}
