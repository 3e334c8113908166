package fleet

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scaleshim/scaleshim/placeholder"
)

// Connection is one caller. An autoscaler remembers its scale-ups for as long as
// it keeps its connection, so a new one is taken to know nothing.
type Connection struct {
	fleet  *Fleet
	closed atomic.Bool
	// hasListed says that it has listed a group, whose ledger then holds a note about it.
	hasListed atomic.Bool

	mu    sync.Mutex
	state session
}

// session is what a Connection knows of its caller, as of one call.
type session struct {
	placeholder.Caller
	handover handover
	verdict  verdict
	// defaults are the caller's own options, once it has sent them.
	defaults Defaults
	// timeout is how long it allowed for its last Refresh, or zero if it set no limit.
	timeout time.Duration
}

// Connect starts a Connection, which must be closed.
func (f *Fleet) Connect() *Connection {
	return &Connection{fleet: f, state: session{Caller: placeholder.Caller{ID: f.connections.Add(1)}}}
}

// Close forgets what the caller has been shown.
func (c *Connection) Close() {
	c.closed.Store(true)
	c.fleet.client.CompareAndSwap(c, nil)
	if caller := c.caller(); caller.IsClient() || c.hasListed.Load() {
		for _, g := range c.fleet.withWriters() {
			g.locked(func(time.Time) { g.ledger.Forget(caller.ID) })
		}
	}
}

// Refresh marks the start of a loop.
func (c *Connection) Refresh(ctx context.Context) error {
	f, now := c.fleet, time.Now()
	c.noteRefresh(now)
	if err := f.Readiness(); err != nil {
		return f.withListError(err)
	}
	s := c.update(func(s *session) {
		s.Loop++
		s.Previous, s.Refreshed, s.timeout = s.Refreshed, now, 0
		if deadline, limited := ctx.Deadline(); limited {
			s.timeout = deadline.Sub(now)
		}
	})
	c.awaitVerdict(ctx, s)
	c.followHandover(ctx, s)
	if s.Loop > 1 && f.client.Swap(c) != c {
		for _, finding := range s.findings() {
			f.publish(Event{At: now, Kind: Found, Finding: finding})
		}
		for _, g := range f.all() {
			g.wakeWriter.send() // Some work waits for an autoscaler.
		}
	}
	return nil
}

// update changes the session, and returns it.
func (c *Connection) update(change func(*session)) session {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.state)
	return c.state
}

func (c *Connection) session() session { return c.update(func(*session) {}) }

func (c *Connection) caller() placeholder.Caller { return c.session().Caller }

// currentClient is the autoscaler whose view the status and the metrics take.
func (f *Fleet) currentClient() session {
	if c := f.client.Load(); c != nil {
		return c.session()
	}
	return session{}
}

// isLeading reports whether an autoscaler is looping on this process.
func (f *Fleet) isLeading(now time.Time) bool {
	return now.Sub(f.currentClient().Refreshed) < loopingWithin
}
