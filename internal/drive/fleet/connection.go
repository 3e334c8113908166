package fleet

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/placeholder"
)

// Connection is one caller. An autoscaler remembers its scale-ups for as long as
// it keeps its connection, so a new one is taken to know nothing.
type Connection struct {
	fleet *Fleet
	// hasListed says that it has listed a group, whose view then holds a note about it.
	hasListed atomic.Bool
	// hasShownNodes says that it has asked about a Node.
	hasShownNodes atomic.Bool

	mu    sync.Mutex
	state session
}

// session is what a Connection knows of its caller, as of one call.
type session struct {
	placeholder.Caller
	handover handover
	verdict  verdict
	// timeout is how long it allowed for its last Refresh, or zero if it set no limit.
	timeout time.Duration
}

// Connect starts a Connection, which must be closed.
func (f *Fleet) Connect() *Connection {
	return &Connection{fleet: f, state: session{Caller: placeholder.Caller{ID: f.serial.Add(1)}}}
}

// Close forgets what the caller has been shown.
func (c *Connection) Close() {
	c.fleet.client.CompareAndSwap(c, nil)
	caller := c.caller()
	if !caller.IsClient() && !c.hasListed.Load() {
		return
	}
	for _, d := range c.fleet.allKept() {
		d.locked(func(time.Time) {
			d.core.Forget(caller.ID)
			d.journal.Forget(caller.ID)
		})
	}
}

// Refresh marks the start of a loop.
func (c *Connection) Refresh(ctx context.Context) error {
	f, now := c.fleet, time.Now()
	if c.caller().IsClient() {
		f.calledAt.Store(&now) // A connection's first Refresh may be a tool's.
	}
	if err := f.Readiness(); err != nil {
		return f.withListError(err)
	}
	s := c.update(func(s *session) {
		s.Loop++
		s.MetHeldNode = false
		s.Previous, s.Refreshed, s.timeout = s.Refreshed, now, 0
		if deadline, limited := ctx.Deadline(); limited {
			s.timeout = deadline.Sub(now)
		}
	})
	c.lookAtNodes(s.Caller)
	c.awaitVerdict(ctx, s)
	c.followHandover(ctx, s)
	for _, source := range f.sources {
		source.vouch()
	}
	if s.Loop == 1 {
		return nil
	}
	f.notes.Looped(now)
	previous := f.client.Swap(c)
	if previous != c {
		for _, finding := range s.findings() {
			f.reporter.Publish(news.Event{At: now, Kind: news.Found, Finding: finding})
		}
	}
	if previous != c || now.Sub(s.Previous) >= timers.Loop {
		for _, d := range f.all() {
			f.spawn(func() { d.step(nil) }) // Some work waits for an autoscaler.
		}
	}
	return nil
}

// findings are what an operator should know about the autoscaler's settings.
func (s session) findings() []cloud.Finding {
	// Azure often takes longer than that to answer a write.
	if s.timeout == 0 || s.timeout >= timers.Write/2 {
		return nil
	}
	return []cloud.Finding{{
		Severity: cloud.Warning,
		Problem: fmt.Sprintf("the autoscaler's timeout for a call is %s, so a slow or throttled cloud can fail a scale-up",
			s.timeout.Round(time.Second)),
		Remedy: "set grpc_timeout: 30s in the autoscaler's --cloud-config file",
	}}
}

// update changes the session, and returns it.
func (c *Connection) update(change func(*session)) session {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.state)
	c.state.Handover = c.state.handover.Active
	return c.state
}

func (c *Connection) session() session { return c.update(func(*session) {}) }

func (c *Connection) caller() placeholder.Caller { return c.session().Caller }

// IsCurrentAutoscaler reports whether the caller keeps looping, as no tool does, and has
// shown itself to be 1.35 or later.
func (c *Connection) IsCurrentAutoscaler() bool {
	s := c.session()
	return s.Loop > 1 && s.Defaults.ProvisionTime > 0 && !s.Defaults.Legacy
}

// currentClient is the autoscaler whose view the status and the metrics take.
func (f *Fleet) currentClient() session {
	if c := f.client.Load(); c != nil {
		return c.session()
	}
	return session{}
}

// isLeading reports whether an autoscaler is looping on this process.
func (f *Fleet) isLeading(now time.Time) bool {
	return now.Sub(f.currentClient().Refreshed) < timers.Loop
}
