// Package timers holds every duration of the core, with its reason. How far reads lag
// differs by cloud, and is in cloud.Traits.
package timers

import "time"

// The bounds of the fault model in docs/guarantees.md. One changes only for a public
// report that shows worse.
const (
	// Effect is how long after it was sent a call can still take effect.
	Effect = time.Minute
	// Omission is how long running replies can lack a machine or a group.
	Omission = 5 * time.Minute
	// Crossing is how long after a write a launch for the old size can land.
	Crossing = 30 * time.Second
	// Pick is how long AWS can take to choose the victim of a surplus.
	Pick = 30 * time.Second
	// Boot is the least time from a launch to a Node.
	Boot = 30 * time.Second

	// Hold is how long after its effect a write can still cost a machine.
	Hold = Crossing + Pick
	// Aftermath is the same, counted from the sending of a write whose reply never came.
	Aftermath = Effect + Hold
)

// Bounds on what scaleshim and the cloud's own replacements may cost each other.
const (
	// RaiseWithin is how long a hold has to flag every member and lower the size.
	RaiseWithin = 2 * time.Minute
	// LongestHold is from a hold's first flag until its clear has landed, if each call is as late as it can be.
	LongestHold = RaiseWithin + Aftermath + Effect
	// HoldEvery is the least time between the starts of two holds, since flags hold up replacements.
	HoldEvery = 5 * time.Minute
	// ReplacementWait is the longest that a delete waits for replacements to end.
	ReplacementWait = 5 * time.Minute
)

// The autoscaler's own timers, at their defaults.
const (
	// Provision is --max-node-provision-time, assumed until a caller tells its own.
	Provision = 15 * time.Minute
	// Unneeded is --scale-down-unneeded-time, likewise.
	Unneeded = 10 * time.Minute
	// NodeStartup is how long a NotReady Node counts as starting.
	NodeStartup = 15 * time.Minute
	// A group's backoff doubles from FirstBackoff to LongestBackoff, and starts afresh
	// after BackoffReset without a failure.
	FirstBackoff   = 5 * time.Minute
	LongestBackoff = 30 * time.Minute
	BackoffReset   = 3 * time.Hour
)

// What is known of the autoscaler's pace.
const (
	// Loop is the longest that an autoscaler at work takes from one loop to the next.
	Loop = time.Minute
	// RefreshLag bounds the time from the start of a loop to its call of Refresh.
	RefreshLag = 5 * time.Second
	// Jitter is how unevenly loops, listings and the parts of one reading can fall.
	Jitter = 3 * time.Second
	// Ready is how long a Node usually takes to become Ready.
	Ready = 30 * time.Second
	// Verdict is the longest that a loop waits for the outcome of an increase. It is less than
	// the default scan interval, which is what the wait saves.
	Verdict = 8 * time.Second
	// Established is an age by which a machine would long have joined its cluster.
	Established = 4 * Provision
	// Memory is how long a machine or a group that has gone is remembered. A stalled
	// autoscaler can name it from its cache until then.
	Memory = LongestBackoff
)

// Calls to the cloud.
const (
	// Call bounds a read that a write waits for, or a request that has no deadline.
	Call = 10 * time.Second
	// Write bounds a write for the autoscaler, which may outlast its request.
	Write = 30 * time.Second
	// Listing bounds a listing or a lookup. A large fleet on a small call budget needs minutes.
	Listing = 4 * time.Minute
	// Fresh is how long a reading may decide writes.
	Fresh = 5 * time.Second
	// Retry is the first pause between two attempts. It also lets a burst of releases end in one write.
	Retry = 250 * time.Millisecond
	// UrgentRetry is the longest pause between attempts that a caller or a machine is waiting for.
	UrgentRetry = 2 * time.Second
	// Moment is what a caller can spare: for an answer's way back, or for a look at Nodes.
	Moment = time.Second
	// ParkEvery is the pace at which Azure takes a set's deallocations.
	ParkEvery = 15 * time.Second
)

// Lookups and reports.
const (
	// LookUpEvery follows, within ten minutes, what no reading of a group shows: a spot price,
	// or a new version of its launch template.
	LookUpEvery = 8 * time.Minute
	// StandIn is how long a group goes without a template or a price before less will do.
	StandIn = 15 * time.Second
	// Newborn is the age up to which a Node that is seen for the first time is taken as untouched.
	Newborn = time.Minute
	// Shown keeps a failure or a surprise in the status long enough for someone to look.
	Shown = 24 * time.Hour
)

// Backoff is the pause after a number of failures in a row. It doubles from first up to longest.
func Backoff(failures int, first, longest time.Duration) time.Duration {
	const enough = 20 // doublings, and too few to overflow
	return min(first<<min(max(failures-1, 0), enough), longest)
}
