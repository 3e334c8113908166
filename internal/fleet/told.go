package fleet

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/text"
	"github.com/scaleshim/scaleshim/placeholder"
)

// These are the autoscaler's defaults. The protocol does not carry its own values.
const (
	firstBackoff      = 5 * time.Minute
	longestBackoff    = 30 * time.Minute
	backoffResetAfter = 3 * time.Hour
)

var idSeed = maphash.MakeSeed()

// told is what one autoscaler has heard of a group, and so how long it is likely to avoid it.
type told struct {
	to *Connection
	// grewAt is the time of its last increase that was accepted.
	grewAt time.Time
	// failed has the hashed IDs of the instances that had errors in its last listing, sorted.
	failed []uint64
	// The last backoff was from backedOffAt to until. length is what the next one doubles.
	backedOffAt, until time.Time
	length             time.Duration
}

// toldTo starts afresh for a new autoscaler, which remembers nothing. It runs under locked.
func (g *group) toldTo(c *Connection) *told {
	if g.watch.told.to != c {
		g.watch.told = told{to: c}
	}
	return &g.watch.told
}

// backOff follows the autoscaler: a failure during a backoff restarts it, and a later one doubles it.
func (t *told) backOff(now time.Time) {
	switch {
	case now.Sub(t.backedOffAt) > backoffResetAfter:
		t.length = firstBackoff
	case now.After(t.until):
		t.length = min(2*t.length, longestBackoff)
	}
	t.backedOffAt, t.until = now, now.Add(t.length)
}

// backoffEnd is zero unless the autoscaler is likely to be backed off.
func (t *told) backoffEnd(now time.Time) time.Time {
	if t.to == nil || t.to.closed.Load() || !t.until.After(now) {
		return time.Time{}
	}
	return t.until
}

// noteListing publishes the errors that an autoscaler sees for the first time, and returns
// the listing as it is. It runs under locked.
func (g *group) noteListing(now time.Time, c *Connection, s session, instances []placeholder.Instance) []placeholder.Instance {
	if !s.IsClient() {
		return instances
	}
	t, news := g.toldTo(c), Event{Kind: Told}
	var failed []uint64
	for _, instance := range instances {
		if instance.Failure == nil {
			continue
		}
		id := maphash.String(idSeed, instance.ID)
		if _, known := slices.BinarySearch(t.failed, id); !known {
			news.Count, news.Failure = news.Count+1, instance.Failure
		}
		failed = append(failed, id)
	}
	slices.Sort(failed)
	if t.failed = failed; news.Count > 0 {
		g.emit(news)
		// It backs off only while it is waiting for an increase of its own.
		if now.Sub(t.grewAt) <= cmp.Or(g.callerFor(s.Caller).ProvisionTime, placeholder.DefaultProvisionTime) {
			t.backOff(now)
		}
	}
	return instances
}

// Ask is a request to change a group. It has a Delta or Nodes.
type Ask struct {
	Delta, Nodes int
}

func (a Ask) String() string {
	switch {
	case a.Delta > 0:
		return fmt.Sprintf("grow the group by %d", a.Delta)
	case a.Delta < 0:
		return fmt.Sprintf("lower the target by %d", -a.Delta)
	}
	return "delete " + text.Count(a.Nodes, "node")
}

// Note carries out a request with do, and publishes both the request and any refusal.
func (c *Connection) Note(id string, ask Ask, do func() error) error {
	g, unknown := c.fleet.group(id)
	if unknown != nil {
		return do()
	}
	byTool := !c.caller().IsClient()
	g.locked(func(time.Time) {
		g.emit(Event{Kind: Requested, Count: max(ask.Delta, -ask.Delta, ask.Nodes), Reason: ask.String(), ByTool: byTool})
	})
	err := do()
	g.locked(func(now time.Time) {
		if err != nil {
			g.emit(Event{Kind: Refused, Err: err, ByTool: byTool})
		}
		if byTool || ask.Delta <= 0 {
			return
		}
		t := g.toldTo(c)
		// It would not have asked while it was backed off, whatever the estimate.
		if t.until = (time.Time{}); err != nil {
			t.backOff(now)
		} else {
			t.grewAt = now
		}
	})
	return err
}

// noteRefresh leaves out a connection's first Refresh, which may be a tool's.
func (c *Connection) noteRefresh(now time.Time) {
	if c.caller().IsClient() {
		c.fleet.calledAt.Store(&now)
	}
}
