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
	state placeholder.Caller
}

// Connect starts a Connection, which must be closed.
func (f *Fleet) Connect() *Connection {
	return &Connection{fleet: f, state: placeholder.Caller{ID: f.connections.Add(1)}}
}

// Close forgets what the caller has been shown.
func (c *Connection) Close() {
	c.closed.Store(true)
	c.fleet.client.CompareAndSwap(c, nil)
	if caller := c.caller(); caller.IsClient() || c.hasListed.Load() {
		for _, g := range c.fleet.all() {
			g.locked(func(time.Time) { g.ledger.Forget(caller.ID) })
		}
	}
}

// Refresh marks the start of a loop.
func (c *Connection) Refresh(context.Context) error {
	if err := c.fleet.Readiness(); err != nil {
		return c.fleet.withListError(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.Loop++
	c.state.Previous, c.state.Refreshed = c.state.Refreshed, time.Now()
	if c.state.Loop > 1 {
		c.fleet.client.Store(c)
	}
	return nil
}

func (c *Connection) caller() placeholder.Caller {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

func (c *Connection) setProvisionTime(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.ProvisionTime = d
}

// currentClient is the autoscaler whose view the status and the metrics take.
func (f *Fleet) currentClient() placeholder.Caller {
	if c := f.client.Load(); c != nil {
		return c.caller()
	}
	return placeholder.Caller{}
}
