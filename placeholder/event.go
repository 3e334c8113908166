package placeholder

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// Event is something that happened in a Ledger and is worth logging or counting.
type Event struct {
	Kind EventKind
	// Count is the number of slots or machines concerned.
	Count int
	// Machine is set if the event is about a single one.
	Machine string
	// Failure is set for LaunchFailed, TimedOut and BackoffOwed.
	Failure *cloud.Failure
	// Took is the time from launch, for Registered.
	Took time.Duration
}

// EventKind says what an Event is.
type EventKind int

const (
	// LaunchFailed is a failure that the cloud reported.
	LaunchFailed EventKind = iota
	// TimedOut is capacity that reached its deadline.
	TimedOut
	// Registered is an awaited machine whose Node has appeared.
	Registered
	// Adopted is capacity in flight that an increase took over.
	Adopted
	// BackoffOwed is an increase refused so that the autoscaler backs off.
	BackoffOwed
	// Repaired is a lowered size raised again for a machine that crossed the write.
	Repaired
)

func (l *Ledger) emit(event Event) { l.events = append(l.events, event) }

// Events returns what has happened since it was last called.
func (l *Ledger) Events() []Event {
	events := l.events
	l.events = nil
	return events
}
