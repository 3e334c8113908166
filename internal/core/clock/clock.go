// Package clock holds the few operations on time that the standard library lacks. It reads no clock.
package clock

import "time"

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
