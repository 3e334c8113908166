package placeholder

import (
	"cmp"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Caller is a connection, as of one call on it.
type Caller struct {
	// ID is above zero, and is not reused.
	ID uint64
	// Loop counts its calls of Refresh.
	Loop uint64
	// Refreshed is the time of the last of those, and Previous of the one before.
	Refreshed, Previous time.Time
	Defaults            Defaults
	// Handover says that it has just started among capacity that is not its own.
	Handover bool
	// MetHeldNode says that a Node of any group has been held back from it in this loop.
	MetHeldNode bool
}

// loopID names one loop of one client.
type loopID struct{ caller, number uint64 }

func (c Caller) loop() loopID { return loopID{caller: c.ID, number: c.Loop} }

// Defaults are what a caller has said of its own options. A zero duration is unknown.
type Defaults struct {
	ProvisionTime time.Duration
	// Legacy says that it is older than 1.35, and takes no harm from a group's options.
	Legacy bool
}

func (d Defaults) provisionTime() time.Duration { return cmp.Or(d.ProvisionTime, timers.Provision) }

// IsClient reports whether the caller is an autoscaler. A tool that makes one
// call per connection, such as grpcurl, never is.
func (c Caller) IsClient() bool { return c.Loop > 0 }

// ProvisionTime is how long the caller waits for a machine of this group.
func (v *View) ProvisionTime(caller Caller) time.Duration {
	if v.options.ProvisionTime != nil {
		return *v.options.ProvisionTime
	}
	return caller.Defaults.provisionTime()
}

// loopStart is a time no later than the one at which the caller's loop began.
func (c Caller) loopStart(now time.Time) time.Time {
	if !c.IsClient() {
		return now
	}
	return clock.Later(c.Previous, c.Refreshed.Add(-timers.RefreshLag))
}

// loopGap is about how long the caller's next loop will be in coming. One stalled loop is not
// taken for the usual pace.
func (c Caller) loopGap() time.Duration {
	if c.Loop < 2 {
		return 0
	}
	return min(c.Refreshed.Sub(c.Previous), timers.Loop)
}

// hasLoopedSince reports whether the caller has been through all Nodes since the given time. Older
// autoscalers list instances before they map NotReady Nodes, so only a finished loop counts.
func (c Caller) hasLoopedSince(t time.Time) bool { return c.Loop > 1 && !t.After(c.Previous) }
