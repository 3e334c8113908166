// Package failing answers one question about a group: has it failed lately, and not delivered since?
package failing

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Run is failures that no successful launch has followed.
type Run struct {
	// Since and Last are the times of the first and the last. Count is zero if there is no run.
	Since, Last time.Time
	Count       int
}

// Summary is all that a Tracker knows of failures. It is the zero value if there has been none.
type Summary struct {
	// Failure is the latest, and came at At. It stays when a launch ends the Run.
	Failure *cloud.Failure
	At      time.Time
	Run     Run
}

// Tracker follows one group. Its zero value has seen nothing. All times are on our clock.
type Tracker struct {
	summary Summary
	// succeededAt is the time of the latest launch that is known to have succeeded.
	succeededAt time.Time
	// hasRead says that there has been a reading. machines are those of the last, and skew is how
	// far the cloud's clock was ahead.
	hasRead  bool
	machines []cloud.Machine
	skew     time.Duration
	// sound counts the live machines without a failure, as of the last failure.
	sound int
}

// Observe takes in a reading of the group.
func (t *Tracker) Observe(now time.Time, group cloud.Group) {
	t.machines = group.Machines
	if !t.hasRead {
		t.hasRead = true
		t.countSound() // A failure may have been inherited before any reading.
	}
	t.skew = 0
	if skew := group.Now.Sub(now); !group.Now.IsZero() && skew.Abs() >= timers.Jitter {
		t.skew = skew
	}
	if t.summary.Run.Count > 0 {
		t.findLaunches()
	}
}

// Skew is how far the cloud's clock was ahead at the last reading.
func (t *Tracker) Skew() time.Duration { return t.skew }

// Follow takes in an event that happened at the given time. Failures from before the start of
// the run must come newest first.
func (t *Tracker) Follow(at time.Time, event news.Event) {
	switch event.Kind {
	case news.CapacityFailed:
		t.prepareForFailure()
		t.extend(at, 1)
		t.keepIfLatest(at, event.Failure)
	case news.Registered:
		t.Launched(at.Add(-event.Took))
	}
}

// Redate takes in a better time for a failure that has been counted.
func (t *Tracker) Redate(at time.Time) { t.extend(at, 0) }

// Launched takes the time of a launch that succeeded. One from within the run is a partial fill,
// and ends nothing.
func (t *Tracker) Launched(at time.Time) {
	t.succeededAt = clock.Later(t.succeededAt, at)
	if at.After(t.summary.Run.Last) {
		t.summary.Run = Run{}
	}
}

// Inherit takes in what another process knew, and reports whether its failure is news. Both may
// have seen the same failures, so their counts are not added.
func (t *Tracker) Inherit(other Summary) (isNews bool) {
	if other.Failure == nil {
		return false
	}
	own := t.summary
	isNews = own.Failure == nil || (other.At.After(own.At) && other.Failure.ID != own.Failure.ID)
	if isNews {
		t.prepareForFailure()
		t.keepIfLatest(other.At, other.Failure)
	}
	if other.Run.Count > 0 && t.extend(other.Run.Last, 0) {
		run := &t.summary.Run
		run.Since = clock.Earlier(run.Since, other.Run.Since)
		run.Count = max(run.Count, other.Run.Count)
	}
	return isNews
}

// Summary leaves out a run that is so old that the autoscaler's backoff has started afresh.
func (t *Tracker) Summary(now time.Time) Summary {
	summary := t.summary
	if summary.Run.Count == 0 || now.Sub(summary.Run.Last) > timers.BackoffReset {
		summary.Run = Run{}
	}
	return summary
}

// Lasting is the Summary to save. It changes only with events and readings, and not with time.
func (t *Tracker) Lasting() Summary { return t.summary }

func (t *Tracker) keepIfLatest(at time.Time, failure *cloud.Failure) {
	if !at.Before(t.summary.At) {
		t.summary.Failure = failure
		t.summary.At = at
	}
}

// prepareForFailure settles what the machines of today say, so that only later ones can end the run.
func (t *Tracker) prepareForFailure() {
	t.findLaunches()
	t.countSound()
}

func (t *Tracker) countSound() {
	t.sound = 0
	for _, m := range t.machines {
		if m.State != cloud.Leaving && m.Failure == nil {
			t.sound++
		}
	}
}

// extend adds n failures to the run, and reports whether their time belongs to it.
func (t *Tracker) extend(at time.Time, n int) bool {
	run := &t.summary.Run
	switch {
	case at.Before(t.succeededAt):
		return false // A launch has followed them.
	case run.Count == 0 || at.Sub(run.Last) > timers.BackoffReset:
		*run = Run{Since: at, Last: at, Count: n}
	case run.Since.Sub(at) > timers.BackoffReset:
		return false // They are part of an earlier run.
	default:
		*run = Run{Since: clock.Earlier(run.Since, at), Last: clock.Later(run.Last, at), Count: run.Count + n}
	}
	return true
}

// findLaunches ends a run that a running machine has followed.
func (t *Tracker) findLaunches() {
	// Running proves nothing if the trouble is that such machines do not join, or are of no use.
	if last := t.summary.Failure; last != nil && (last.Code == cloud.RegistrationTimeout || last.Code == cloud.NodeNotUsable) {
		return
	}
	var running int
	var undated bool
	for _, m := range t.machines {
		if m.State != cloud.Running || m.Failure != nil {
			continue
		}
		running++
		if m.Launched.IsZero() {
			undated = true
		} else {
			t.Launched(m.Launched.Add(-t.skew))
		}
	}
	// Without dates, only their number shows that one is new.
	if run := t.summary.Run; undated && run.Count > 0 && running > t.sound {
		t.Launched(run.Last.Add(time.Nanosecond))
	}
}
