package report

import (
	"time"

	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Failing is a run of failures that no successful launch has followed.
type Failing struct {
	// Since and Last are the times of the first and the last. Count is zero if there is no run.
	Since, Last time.Time
	Count       int

	// succeededAt is the time of the latest launch that is known to have succeeded.
	succeededAt time.Time
}

// fail adds n failures. Those from before the run's start must come newest first.
func (f *Failing) fail(at time.Time, n int) {
	switch {
	case at.Before(f.succeededAt):
	case f.Count == 0 || at.Sub(f.Last) > timers.BackoffReset:
		f.Since, f.Last, f.Count = at, at, n
	case f.Since.Sub(at) <= timers.BackoffReset:
		f.Since, f.Last, f.Count = clock.Earlier(f.Since, at), clock.Later(f.Last, at), f.Count+n
	}
}

// succeed takes the time of a launch. One from within the run is a partial fill, and ends nothing.
func (f *Failing) succeed(launched time.Time) {
	f.succeededAt = clock.Later(f.succeededAt, launched)
	if launched.After(f.Last) {
		*f = Failing{succeededAt: f.succeededAt}
	}
}

// at returns the run if it is still going on.
func (f Failing) at(now time.Time) Failing {
	if f.Count == 0 || now.Sub(f.Last) > timers.BackoffReset {
		return Failing{}
	}
	return f
}
