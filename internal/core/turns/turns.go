// Package turns orders one group's calls to the cloud. One write is under way at a time, each
// follows a fresh read, and no reading that overlaps a write is believed.
package turns

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

const purposes = cloud.Shrink + 1

// Turns is shared by the parts of a group. It is not safe for concurrent use.
type Turns struct {
	// Urgent paces the calls that a caller or a machine is waiting for.
	Urgent Pace

	// reading and writing are the calls that are under way.
	reading [purposes]bool
	writing bool
	// wroteAt is when the last write ended.
	wroteAt time.Time
	// freshUntil is how long the last reading made for each purpose may decide a write.
	freshUntil [purposes]time.Time
	// deselected says that the last reply showed the group not to be ours.
	deselected bool
}

func isUrgent(purpose cloud.Purpose) bool { return purpose == cloud.Grow || purpose == cloud.Check }

// Read hands out a read, unless one like it is under way, a write is, or a failure is being waited out.
func (t *Turns) Read(alarm *clock.Alarm, purpose cloud.Purpose) supply.Call {
	if t.reading[purpose] || t.writing {
		return supply.Call{}
	}
	if isUrgent(purpose) && !t.Urgent.Due(alarm) {
		return supply.Call{}
	}
	t.reading[purpose] = true
	return supply.Call{Kind: supply.Read, At: alarm.Now, Purpose: purpose}
}

// EndRead follows a call that Read handed out.
func (t *Turns) EndRead(now time.Time, purpose cloud.Purpose, err error) {
	t.reading[purpose] = false
	if err != nil && isUrgent(purpose) {
		t.Urgent.Wait(now, err, timers.UrgentRetry)
	}
}

// IsReading reports whether a read for the purpose is under way.
func (t *Turns) IsReading(purpose cloud.Purpose) bool { return t.reading[purpose] }

// OverlapsWrite reports whether a reading that began at that time may be from before a write of ours.
func (t *Turns) OverlapsWrite(began time.Time) bool { return t.writing || began.Before(t.wroteAt) }

// Believe follows a reading that has been taken in.
func (t *Turns) Believe(now time.Time, purpose cloud.Purpose) {
	t.deselected = false
	t.freshUntil[purpose] = now.Add(timers.Fresh)
}

// Spend makes the next write that needs a reading for the purpose wait for a new one.
func (t *Turns) Spend(purpose cloud.Purpose) { t.freshUntil[purpose] = time.Time{} }

// IsFresh reports whether a reading made for the purpose may decide a write.
func (t *Turns) IsFresh(now time.Time, purpose cloud.Purpose) bool {
	return now.Before(t.freshUntil[purpose]) && !t.writing && !t.deselected
}

// BeginWrite comes as a write is handed out.
func (t *Turns) BeginWrite() { t.writing = true }

// IsWriting reports whether a write is under way.
func (t *Turns) IsWriting() bool { return t.writing }

// EndWrite follows a write. The next one needs a new reading.
func (t *Turns) EndWrite(now time.Time) {
	t.EndBatch(now)
	clear(t.freshUntil[:])
}

// EndBatch follows a write whose next batch, or next attempt, goes by the same reading.
func (t *Turns) EndBatch(now time.Time) {
	t.writing = false
	t.wroteAt = now
}

// Deselect stops every write until a reading selects the group again.
func (t *Turns) Deselect() { t.deselected = true }

// IsDeselected reports whether the last reply showed the group not to be ours.
func (t *Turns) IsDeselected() bool { return t.deselected }
