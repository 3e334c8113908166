package placeholder

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// claim is one unit of capacity: who is waiting for it, and what each caller has been
// told. It passes from a slot to its machine and back, so that no change of ID restarts
// a clock or drops a reason (rule "claims").
type claim struct {
	// owner is the caller whose increase bought or adopted this, at ownedAt, or zero.
	owner   uint64
	ownedAt time.Time
	// opened tells the failures that concern this capacity from older ones.
	opened mark
	// earlier are the last machines that held it and were lost, oldest first.
	earlier []*machine
	// seen has at most one entry for each open connection.
	seen []callerView
}

// maxDeaths machines in a row that end before they join show that the group is broken.
const maxDeaths = 2

// handOn returns the claim as its next holder gets it. Errors were shown under the old
// ID, and the autoscaler goes by IDs.
func (c *claim) handOn() claim {
	next := *c
	next.earlier = slices.Clone(c.earlier)
	next.seen = nil
	for _, view := range c.seen {
		next.seen = append(next.seen, callerView{caller: view.caller, shown: view.shown, timedOut: view.timedOut})
	}
	return next
}

// passTo makes the caller of an increase the owner.
func (c *claim) passTo(now time.Time, plan Increase) {
	c.owner = plan.caller.ID
	c.ownedAt = now
	c.opened = plan.opened
}

// noteLost adds a machine that held the claim to the earlier ones.
func (c *claim) noteLost(lost *machine) {
	c.earlier = append(c.earlier[max(0, len(c.earlier)-maxDeaths):], lost)
	lost.earlier = nil // A chain of lost machines would grow without end.
}

// deaths counts the earlier machines that ended before they joined.
func (c *claim) deaths() int { return count(c.earlier, (*machine).diedUnregistered) }

// causeOfDeath is the latest reason that the cloud has given for one of them, or nil.
func (c *claim) causeOfDeath() *cloud.Failure {
	for _, m := range slices.Backward(c.earlier) {
		if m.diedUnregistered() && m.Failure != nil {
			return m.Failure
		}
	}
	return nil
}

// callerView is one caller's knowledge of one slot or machine.
type callerView struct {
	caller uint64
	// shown is the start of the loop that first listed it, or zero.
	shown time.Time
	// sawError says that it has been listed with an error.
	sawError bool
	// sawTimeout says that the error was that of its deadline.
	sawTimeout bool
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

// noteShown starts the caller's clock for the capacity, if it is not running yet.
func (c *claim) noteShown(now time.Time, caller Caller) *callerView {
	seen := c.viewOf(caller)
	if seen.shown.IsZero() {
		seen.shown = caller.loopStart(now)
	}
	return seen
}

func (c *claim) errorShown() bool {
	return slices.ContainsFunc(c.seen, func(s callerView) bool { return s.sawError })
}

// Forget drops what is known about a connection that has closed. Nobody is waiting for
// its capacity any more.
func (v *View) Forget(callerID uint64) {
	forget := func(c *claim) {
		c.seen = slices.DeleteFunc(c.seen, func(view callerView) bool { return view.caller == callerID })
		if c.owner == callerID {
			c.owner = 0
		}
	}
	for _, s := range v.slots {
		forget(&s.claim)
	}
	for _, m := range v.machines {
		forget(&m.claim)
	}
}
