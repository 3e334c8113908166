// Package clock holds the few operations on time that the standard library lacks.
package clock

import (
	"context"
	"time"
)

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Earlier returns the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// Sleep waits for d, and returns the error of ctx, whose end cuts the wait short.
func Sleep(ctx context.Context, d time.Duration) error { return SleepOr(ctx, d, nil) }

// SleepOr is Sleep, but also returns as soon as wake can be received from.
func SleepOr(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-wake:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Alarm lets code without a clock say when it wants to be asked again.
type Alarm struct {
	Now time.Time
	// At is the earliest time that was not due yet, or zero.
	At time.Time
}

// Due reports whether a time has come. If not, the alarm is set for it at the latest.
func (a *Alarm) Due(t time.Time) bool {
	if !t.After(a.Now) {
		return true
	}
	if a.At.IsZero() || t.Before(a.At) {
		a.At = t
	}
	return false
}

// Signal wakes one loop. Signals sent while it is busy count as one.
type Signal chan struct{}

// NewSignal returns one that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
