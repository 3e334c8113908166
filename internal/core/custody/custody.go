// Package custody decides which sidecar owns the shared notes, and what that lets it do.
//
// The notes belong to the sidecar whose autoscaler is looping. Every write of them is conditional
// on their version, and names its writer as the owner. Three rules keep two sidecars apart:
//
//   - A flag is set or cleared only once the saved note says so. A successor therefore knows of
//     every flag, and of every clearing that may still land. AllowsLastClear is the one exception.
//   - Flags and lowerings need a recent sign that the notes are still ours.
//   - A lowering cannot wait for its own note, since a Grow may be waiting for the lowering. So a
//     successor takes it that one has just been sent, and holds the flags for that long.
//
// It does no I/O and reads no clock.
package custody

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Trust is how long a sidecar acts on a call that showed who owns the notes, from the start of that
// call. It reads them every ReadEvery, so one slow or lost read stops nothing.
const (
	Trust     = timers.Call
	ReadEvery = Trust / 2
)

// Custody is one sidecar's knowledge of who owns the notes.
type Custody struct {
	self string
	// owner is empty if nobody has taken the notes. It was first seen at ownerSince, and last
	// confirmed by a call that began at confirmedAt. Both are zero before the first read.
	owner                   string
	ownerSince, confirmedAt time.Time
	// loopedAt is when our autoscaler last began a loop.
	loopedAt time.Time
}

// New is for a sidecar with a name that no other has.
func New(self string) Custody { return Custody{self: self} }

// Observe takes in the owner that a read has shown, or a write has set. It reports whether another
// sidecar has taken notes that were ours, or free for us to take.
func (c *Custody) Observe(began, now time.Time, owner string) (lost bool) {
	wasOpen := !c.Superseded()
	if owner != c.owner || !c.IsKnown() {
		c.owner = owner
		c.ownerSince = now
	}
	c.confirmedAt = began
	return wasOpen && c.Superseded()
}

// Looped says that our autoscaler has begun a loop.
func (c *Custody) Looped(now time.Time) { c.loopedAt = now }

// IsKnown reports whether the notes have been read.
func (c *Custody) IsKnown() bool { return !c.confirmedAt.IsZero() }

// Owns reports whether the notes were ours when last seen.
func (c *Custody) Owns() bool { return c.owner == c.self }

// SurelyOwns reports whether they have lately been seen to be.
func (c *Custody) SurelyOwns(now time.Time) bool { return c.Owns() && now.Sub(c.confirmedAt) < Trust }

// Superseded reports whether the notes are another sidecar's, or may be.
func (c *Custody) Superseded() bool { return !c.IsKnown() || (c.owner != "" && !c.Owns()) }

// MayWrite reports whether we may save the notes, and so become their owner. hasWork says that we
// have flags or promised deletes to save.
func (c *Custody) MayWrite(now time.Time, hasWork bool) bool {
	isLooping := now.Sub(c.loopedAt) < timers.Loop
	switch {
	case !c.IsKnown():
		return false
	case c.Owns():
		return true
	case c.owner == "":
		return isLooping || hasWork
	}
	// A loop from before the other took them proves nothing: our autoscaler may have lost its lease since.
	return isLooping && c.loopedAt.After(c.ownerSince)
}

// Allows reports whether a call that sets flags, clears them or lowers a size may be sent now.
// needed is the group's note as of that call, and saved the one in the shared notes.
func (c *Custody) Allows(now time.Time, needed, saved supply.Note) bool {
	if c.Superseded() || now.Sub(c.confirmedAt) >= Trust {
		return false
	}
	if len(needed.Flags) == 0 && needed.ClearLandsUntil.IsZero() {
		return true // There is nothing that a successor would have to know.
	}
	return c.Owns() && !AddsFlags(needed, saved) && !needed.ClearLandsUntil.After(saved.ClearLandsUntil)
}

// AllowsLastClear is for a sidecar that is stopping, and cannot save its note: an uninstall takes its
// account away, and leaves no successor. If there is one after all, it holds these very flags for longer
// than Aftermath, and then waits for its own clear to land. So ours cannot meet the flags of its Lower.
// Its Grow with mixed weights cannot wait that long, and may be left with only the repair.
func (c *Custody) AllowsLastClear(now time.Time, needed, saved supply.Note) bool {
	return c.Owns() && now.Sub(c.confirmedAt) < timers.Aftermath && !AddsFlags(needed, saved)
}

// AddsFlags reports whether a note has a flag that the saved one lacks.
func AddsFlags(note, saved supply.Note) bool {
	known := slices.Sorted(slices.Values(saved.Flags))
	return slices.ContainsFunc(note.Flags, func(flag string) bool {
		_, found := slices.BinarySearch(known, flag)
		return !found
	})
}

// WithFlagsOf returns a copy of the note that has the other's flags too, and holds them as long.
func WithFlagsOf(note, other supply.Note) supply.Note {
	note.Flags = slices.Compact(slices.Sorted(slices.Values(slices.Concat(note.Flags, other.Flags))))
	note.HoldUntil = clock.Later(note.HoldUntil, other.HoldUntil)
	note.ClearLandsUntil = clock.Later(note.ClearLandsUntil, other.ClearLandsUntil)
	return note
}

// HasWork reports whether a note leaves something to be done, and not only to be known.
func HasWork(note supply.Note) bool { return len(note.Flags)+len(note.Removing)+len(note.Parking) > 0 }

// Succeed turns the shared note of a group into the one that its new owner acts on. The previous
// owner may be alive, and go on for up to Trust before it learns of us.
func Succeed(now time.Time, note supply.Note) supply.Note {
	if len(note.Flags) > 0 {
		note.HoldUntil = clock.Later(note.HoldUntil, now.Add(Trust+timers.Aftermath))
	}
	if note.ClearLandsUntil.After(now.Add(-Trust)) {
		note.ClearLandsUntil = note.ClearLandsUntil.Add(Trust)
	}
	return note
}

// Spare returns a copy of the note without the promises to delete or park some machines.
func Spare(note supply.Note, isSpared func(key string) bool) supply.Note {
	matches := func(id supply.Identity) bool { return isSpared(id.Key) }
	note.Removing = slices.DeleteFunc(slices.Clone(note.Removing), matches)
	note.Parking = slices.DeleteFunc(slices.Clone(note.Parking), matches)
	return note
}
