package fleet

import (
	"context"
	"time"

	"github.com/scaleshim/scaleshim/internal/clock"
)

const (
	// A takeover lasts for the new autoscaler's first takeoverLoops loops, which
	// takeoverFor covers at the default scan interval.
	takeoverLoops = 2
	takeoverFor   = 30 * time.Second
)

// takeover is an autoscaler that is starting, as after a failover. It lists every
// group before its first loop, and caches that for two minutes. If a target then
// rose with no instance to show for it, it would call the group unhealthy and buy
// from another. So a standby's stale view stands until the autoscaler has asked
// for what it needs, and that increase adopts what is in flight (rule "adoption").
type takeover struct {
	by    *Connection
	until time.Time
}

// noteFirstListing takes the caller for such an autoscaler, if none is looping.
func (c *Connection) noteFirstListing() {
	if f := c.fleet; !c.caller().IsClient() && f.client.Load() == nil {
		f.takeover.Store(&takeover{by: c, until: time.Now().Add(takeoverFor)})
	}
}

// awaitTakeover returns once the takeover that is under way, if any, has ended.
func (f *Fleet) awaitTakeover(ctx context.Context) {
	const checkEvery = 250 * time.Millisecond
	t := f.takeover.Load()
	for t != nil && time.Now().Before(t.until) && !t.by.closed.Load() && t.by.caller().Loop <= takeoverLoops {
		if clock.Sleep(ctx, checkEvery) != nil {
			return
		}
	}
}
