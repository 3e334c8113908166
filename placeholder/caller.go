package placeholder

import (
	"slices"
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

// claim is what slots and machines have in common: who is waiting for them, and
// what each caller has been told.
type claim struct {
	// owner is the caller whose increase bought or adopted this, or zero.
	owner uint64
	// seen has at most one entry for each open connection.
	seen []callerView
}

// callerView is one caller's knowledge of one slot or machine.
type callerView struct {
	caller uint64
	// shown is the start of the loop that first listed it, or zero.
	shown time.Time
	// sawError says that it has been listed with an error.
	sawError bool
	// timedOut says that the caller has given up waiting by its own clock.
	timedOut bool
	// registered is when the caller first asked about the real Node, and loop is
	// the last loop in which it did.
	registered time.Time
	loop       uint64
}

func (c *claim) ownedBy(caller Caller) bool {
	return caller.IsClient() && c.owner == caller.ID
}

// seenBy returns the caller's callerView, which is empty if it has none.
func (c *claim) seenBy(caller Caller) callerView {
	for _, s := range c.seen {
		if s.caller == caller.ID {
			return s
		}
	}
	return callerView{}
}

// viewOf returns the caller's callerView for updating.
func (c *claim) viewOf(caller Caller) *callerView {
	for i := range c.seen {
		if c.seen[i].caller == caller.ID {
			return &c.seen[i]
		}
	}
	c.seen = append(c.seen, callerView{caller: caller.ID})
	return &c.seen[len(c.seen)-1]
}

func (c *claim) errorShown() bool {
	return slices.ContainsFunc(c.seen, func(s callerView) bool { return s.sawError })
}

// Forget drops what is known about a connection that has closed.
func (l *Ledger) Forget(callerID uint64) {
	closed := func(s callerView) bool { return s.caller == callerID }
	for _, s := range l.slots {
		s.seen = slices.DeleteFunc(s.seen, closed)
	}
	for _, m := range l.machines {
		m.seen = slices.DeleteFunc(m.seen, closed)
	}
}
