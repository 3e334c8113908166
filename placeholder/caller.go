package placeholder

import (
	"time"

	"github.com/scaleshim/scaleshim/internal/clock"
)

const (
	// DefaultProvisionTime is the autoscaler's default --max-node-provision-time,
	// assumed until it tells us its own.
	DefaultProvisionTime = 15 * time.Minute

	// refreshLag bounds the time between the start of a loop, from which the
	// autoscaler counts, and its call of Refresh.
	refreshLag = 5 * time.Second

	// maxLoopGap keeps one stalled loop from being taken for the usual pace.
	maxLoopGap = time.Minute
)

// Caller is a connection, as of one call on it.
type Caller struct {
	// ID is above zero, and is not reused.
	ID uint64
	// Loop counts its calls of Refresh.
	Loop uint64
	// Refreshed is the time of the last of those, and Previous of the one before.
	Refreshed, Previous time.Time
	// ProvisionTime is how long the autoscaler waits for a machine of this group.
	// Zero stands for DefaultProvisionTime.
	ProvisionTime time.Duration
	// GivesUpAfter, if set, is a shorter time that the autoscaler goes by for now,
	// because the group's options are being withheld from it.
	GivesUpAfter time.Duration
}

// IsClient reports whether the caller is an autoscaler. A tool that makes one
// call per connection, such as grpcurl, never is.
func (c Caller) IsClient() bool { return c.Loop > 0 }

func (c Caller) provisionTime() time.Duration {
	if c.ProvisionTime <= 0 {
		return DefaultProvisionTime
	}
	return c.ProvisionTime
}

// loopStart is a time no later than the one at which the caller's loop began.
func (c Caller) loopStart(now time.Time) time.Time {
	if !c.IsClient() {
		return now
	}
	return clock.Later(c.Previous, c.Refreshed.Add(-refreshLag))
}

// loopGap is about how long the caller's next loop will be in coming.
func (c Caller) loopGap() time.Duration {
	if c.Loop < 2 {
		return 0
	}
	return min(c.Refreshed.Sub(c.Previous), maxLoopGap)
}
