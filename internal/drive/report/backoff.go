package report

import (
	"time"

	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// backoff estimates how long one autoscaler will avoid a group. The protocol does not carry its
// settings, so this goes by its defaults.
type backoff struct {
	caller uint64
	// waitsUntil is when its last increase times out.
	waitsUntil time.Time
	// The last backoff was from since to until. length is what the next one doubles.
	since, until time.Time
	length       time.Duration
}

// start follows the autoscaler: a failure during a backoff restarts it, and a later one doubles it.
func (b *backoff) start(now time.Time) {
	switch {
	case now.Sub(b.since) > timers.BackoffReset:
		b.length = timers.FirstBackoff
	case now.After(b.until):
		b.length = min(2*b.length, timers.LongestBackoff)
	}
	b.since, b.until = now, now.Add(b.length)
}

// NoteIncrease follows the answer to an autoscaler's increase by delta, which it waits for so long.
func (j *Journal) NoteIncrease(now time.Time, caller uint64, delta int, waits time.Duration, err error) {
	j.tally.Asked += delta
	if j.backoff.caller != caller {
		j.backoff = backoff{caller: caller}
	}
	// It would not have asked while it was backed off, whatever the estimate.
	j.backoff.until = time.Time{}
	if err != nil {
		j.backoff.start(now)
	} else {
		j.backoff.waitsUntil = now.Add(waits)
	}
}

// Forget is for a connection that has closed. A new autoscaler remembers nothing.
func (j *Journal) Forget(caller uint64) {
	if j.backoff.caller == caller {
		j.backoff = backoff{}
	}
}
