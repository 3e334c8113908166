package faultmodel

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim/judge"
)

// Fault is something that can happen to the cloud at any instant.
type Fault struct {
	Name string
	// happen reports whether it could.
	happen func(*Cloud) bool
}

// Happen reports whether the fault could happen now. If not, nothing has changed.
func (f Fault) Happen(c *Cloud) bool {
	if !f.happen(c) {
		return false
	}
	c.Tell(func() string { return "FAULT: " + f.Name })
	c.reconcile()
	return true
}

// Named returns one of Faults, and panics if there is no such fault.
func Named(name string) Fault {
	return Faults[slices.IndexFunc(Faults, func(f Fault) bool { return f.Name == name })]
}

// Faults are all of them. Each that has a bound goes right up to it.
var Faults = []Fault{
	{"a launch lands at once", launchIn(Instant)},
	{"a launch lands in 30 s", launchIn(Crossing - Instant)},
	{"the stock runs out, or returns", func(c *Cloud) bool { c.SoldOut = !c.SoldOut; return true }},
	{"launches are slow", change(func(c *Cloud) *time.Duration { return &c.launch }, Crossing-Instant)},
	{"AWS picks before a read can show the surplus", onAWS(change(func(c *Cloud) *time.Duration { return &c.pick }, awsLag-Instant))},
	{"machines never join", change(func(c *Cloud) *time.Duration { return &c.boot }, Never)},
	{"a hook holds new machines", onAWS(change(func(c *Cloud) *time.Duration { return &c.hook }, 3*time.Minute))},
	{"the oldest machine dies", toMachine(oldest, (*Cloud).kill)},
	{"the newest machine dies", toMachine(newest, (*Cloud).kill)},
	{"the oldest machine is unhealthy", onAWS(toMachine(oldest, (*Cloud).sicken))},
	{"the oldest machine is replaced launch-first", onAWS(toMachine(oldest, (*Cloud).replace))},
	{"the newest machine is replaced launch-first", onAWS(toMachine(newest, (*Cloud).replace))},
	{"replies omit the oldest machine", toMachine(oldest, (*Cloud).Omit)},
	{"replies omit the newest machine", toMachine(newest, (*Cloud).Omit)},
	{"every call fails for 100 s", outage(100 * time.Second)},
	{"every call fails for 6 minutes", outage(6 * time.Minute)},
	{"an operator raises the size by two", operatorAdds(2)},
	{"an operator lowers the size", operatorAdds(-1)},
	{"an operator raises the minimum to the size", onAWS(func(c *Cloud) bool {
		raised := c.min < c.size
		c.min = c.size
		return raised
	})},
	{"an operator suspends or resumes Terminate", onAWS(func(c *Cloud) bool { c.suspended = !c.suspended; return true })},
	{"an operator flags the oldest machine", onAWS(toMachine(oldest, (*Cloud).flagAsOperator))},
}

// Heal ends every fault that would not end by itself.
func (c *Cloud) Heal() {
	c.SoldOut, c.suspended, c.min, c.pause = false, false, c.Min, cloud.Pause{}
	c.launch, c.hook, c.boot = Instant, 0, Boot
	c.Tell(func() string { return "HEAL" })
	c.reconcile()
}

// SetPause is an operator who changes the pause tag.
func (c *Cloud) SetPause(pause cloud.Pause) {
	c.pause, c.pausedAt = pause, c.Now
	c.reconcile()
}

// Resume ends a suspension of Terminate, and reports whether there was one.
func (c *Cloud) Resume() (was bool) {
	was, c.suspended = c.suspended, false
	c.reconcile()
	return was
}

// ClearFlags is an operator who clears them all.
func (c *Cloud) ClearFlags() {
	// The runbook has them make room first, for an overshoot that only the flags have kept.
	if excess := c.Units() - c.size; excess > 0 && excess < c.heaviest() && c.victim() == nil {
		operatorAdds(excess)(c)
	}
	for _, m := range c.Machines {
		m.flag.set(c.Now, false)
		m.operatorsSince = time.Time{}
	}
	// They are no longer there for us to clear.
	c.record.OperatorFlags = slices.DeleteFunc(c.record.OperatorFlags, func(f judge.OperatorFlag) bool { return !f.MetAClear(c.record.FlagCalls) })
	c.reconcile()
}

func launchIn(d time.Duration) func(*Cloud) bool {
	return func(c *Cloud) bool {
		possible := c.SoldOut && c.unfilled() > 0 && (c.Kind == AWS || c.operating)
		if possible {
			c.startLaunch(d)
		}
		return possible
	}
}

func change(field func(*Cloud) *time.Duration, to time.Duration) func(*Cloud) bool {
	return func(c *Cloud) bool {
		changed := *field(c) != to
		*field(c) = to
		return changed
	}
}

func onAWS(happen func(*Cloud) bool) func(*Cloud) bool {
	return func(c *Cloud) bool { return c.Kind == AWS && happen(c) }
}

func oldest(live []*Machine) *Machine { return live[0] }
func newest(live []*Machine) *Machine { return live[len(live)-1] }

func toMachine(choose func([]*Machine) *Machine, happen func(*Cloud, *Machine) bool) func(*Cloud) bool {
	return func(c *Cloud) bool {
		live := c.Live()
		return len(live) > 0 && happen(c, choose(live))
	}
}

// kill is an eviction. Azure lowers the capacity for it, and leaves the version as it is.
func (c *Cloud) kill(m *Machine) bool {
	c.end(m, "evicted")
	if c.Kind == AWS {
		c.Due += m.Units
	} else {
		c.size = max(0, c.size-1)
	}
	return true
}

// sicken has AWS begin a launch for the machine's place, and end it a minute later.
func (c *Cloud) sicken(m *Machine) bool {
	if !c.vacate(m, time.Minute) {
		return false
	}
	m.unhealthy = true
	c.toReplace = m
	return true
}

func (c *Cloud) replace(m *Machine) bool {
	if !c.vacate(m, 90*time.Second) {
		return false
	}
	c.add().Units = m.Units
	return true
}

// vacate gives the machine's place to a replacement, and reports whether it had one.
func (c *Cloud) vacate(m *Machine, endsAfter time.Duration) bool {
	if !m.fillsPlace() {
		return false
	}
	m.replacedAt = c.Now
	m.retires = c.Now.Add(endsAfter)
	c.Due += m.Units
	return true
}

// Omit has replies lack a machine for as long as they may.
func (c *Cloud) Omit(m *Machine) bool {
	// An omission has ended once every process that can read at all has listed the machine.
	const shownWithin = 150 * time.Second
	switch age := c.Now.Sub(m.Launched); {
	case c.Now.Before(m.omittedUntil.Add(shownWithin)):
		return false
	case c.Kind != AWS && (!m.shown || age < azureLag+shownWithin):
		m.omittedUntil = m.Launched.Add(Omission - Instant)
	case m.shown && age >= shownWithin:
		m.omittedUntil = c.Now.Add(Omission - Instant)
	default:
		m.omittedUntil = m.Launched.Add(Boot - Instant)
	}
	return m.omittedUntil.After(c.Now)
}

func outage(d time.Duration) func(*Cloud) bool {
	return func(c *Cloud) bool {
		if c.Now.Before(c.downUntil) {
			return false
		}
		c.downUntil = c.Now.Add(d)
		return true
	}
}

func operatorAdds(units int) func(*Cloud) bool {
	return func(c *Cloud) bool {
		size := c.size + units
		if size < c.min || size > c.max {
			return false
		}
		c.Due += max(0, units)
		c.record.Changes = append(c.record.Changes, judge.Change{Kind: judge.ByOperator, At: c.Now, To: size})
		c.resize(size, func(m *Machine) { c.end(m, "scaled in for an operator") })
		return true
	}
}

func (c *Cloud) flagAsOperator(m *Machine) bool {
	if m.Flagged() || c.Now.Before(m.InService) {
		return false
	}
	m.flag.set(c.Now, true)
	m.operatorsSince = c.Now
	m.flaggedBy = 0
	c.record.OperatorFlags = append(c.record.OperatorFlags, judge.OperatorFlag{Machine: m.ID, At: c.Now})
	return true
}
