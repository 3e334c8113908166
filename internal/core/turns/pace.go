package turns

import (
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Pace spaces the attempts at one kind of work. The zero value allows one now.
type Pace struct {
	attempts int
	next     time.Time
	// err is why the last attempt failed, if it did.
	err error
}

// Due reports whether the next attempt may be made. If not, the alarm is set for it.
func (p *Pace) Due(alarm *clock.Alarm) bool { return alarm.Due(p.next) }

// Wait follows an attempt that has not done the job. Each pause is twice the last, up to longest.
func (p *Pace) Wait(now time.Time, err error, longest time.Duration) {
	if now.Sub(p.next) > longest {
		p.attempts = 0 // That was another spell of trouble.
	}
	p.attempts++
	p.err = err
	p.next = now.Add(timers.Backoff(p.attempts, timers.Retry, longest))
	if throttled, ok := errors.AsType[cloud.ThrottledError](err); ok {
		p.next = clock.Later(p.next, throttled.Until)
	}
}

// Reset follows an attempt that has.
func (p *Pace) Reset() { *p = Pace{} }

// HeldUp returns the error that keeps any attempt from being made before that time, if there is one.
func (p *Pace) HeldUp(until time.Time) error {
	if p.next.Before(until) {
		return nil
	}
	return p.err
}
