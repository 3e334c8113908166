package capacity

import (
	"time"

	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// aftermath is how long writes can still cost a machine: a launch can cross one for
// timers.Crossing, and the cloud then picks within timers.Pick.
type aftermath struct {
	// settled is for the writes whose outcome is known, and unsure for the one whose outcome is not.
	settled, unsure time.Time
}

func (a *aftermath) until() time.Time { return clock.Later(a.settled, a.unsure) }

// send allows for a write that takes effect as late as it can.
func (a *aftermath) send(now time.Time) { a.unsure = now.Add(timers.Aftermath) }

// settle counts from now instead, or not at all if the write has had no effect.
func (a *aftermath) settle(now time.Time, tookEffect bool) {
	if tookEffect && !a.unsure.IsZero() {
		a.extend(clock.Earlier(a.unsure, now.Add(timers.Hold)))
	}
	a.unsure = time.Time{}
}

// giveUp is for a write whose outcome will never be known.
func (a *aftermath) giveUp() {
	a.extend(a.unsure)
	a.unsure = time.Time{}
}

func (a *aftermath) extend(until time.Time) { a.settled = clock.Later(a.settled, until) }
