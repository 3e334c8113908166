// Package faultmodel is one node group in a cloud that does all of the fault model in
// docs/guarantees.md, and nothing worse. It answers the core's calls directly, has no clock or
// goroutine of its own, and keeps the record that sim/judge needs.
package faultmodel

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/sim/judge"
)

// The bounds of the fault model. They are not taken from the product, which they check.
const (
	Effect   = time.Minute
	Omission = 5 * time.Minute
	Crossing = judge.Crossing
	Pick     = judge.Pick
	Boot     = judge.Boot

	awsLag   = judge.Lag
	azureLag = 4 * time.Minute
	// leavingFor is how long a machine that has been ended stays listed.
	leavingFor = 20 * time.Second
	// protectBatch is far below AWS's, so that small groups need several calls too.
	protectBatch = 3
	// Instant stands for no time at all, and Never for longer than any run.
	Instant = time.Millisecond
	Never   = 1000 * time.Hour
)

// Kind is a cloud's way of treating the size.
type Kind uint8

// The kinds. A Flexible set takes a write as a number of VMs to create or delete.
const (
	AWS Kind = iota
	Uniform
	Flexible
)

// Config describes a group at the start.
type Config struct {
	Kind Kind
	// Machines have long been working. Gap is missing besides, and none is in stock if SoldOut.
	Machines, Gap int
	SoldOut       bool
	Min, Max      int
	// Weights are taken in turn, and the first is the least. None means one for each.
	Weights []int
	// Denied refuses flags, and Off is a shim that sets none.
	Denied, Off bool
	// Slow makes reads lag, and AWS pick, as late as they may.
	Slow bool
	Skew time.Duration
	Tags []cloud.Tag
	// Parks is for a Uniform set.
	Parks bool
	// Without takes a defence away, to show that the checks can fail.
	Without Defence
}

// Defence is something that a cloud offers, and that scaleshim's safety rests on.
type Defence uint8

// The defences.
const (
	Flags Defence = iota + 1
	Versions
	LaunchRecords
	HealthStatus
)

// Machine is one that exists or once did.
type Machine struct {
	ID                         string
	Units                      int
	Launched, InService, Joins time.Time
	// Ended is zero while it lives.
	Ended time.Time
	// filledGap is what the record of its launch says, and replaces the unhealthy machine that it was for.
	filledGap bool
	replaces  *Machine
	// replacedAt is when its place passed to a replacement, and retires when AWS will end it for that.
	replacedAt, retires time.Time
	unhealthy           bool
	picked              bool
	flag                history[bool]
	// flaggedBy is the process that last set it, or zero for an operator.
	flaggedBy int
	// operatorsSince is when an operator set its flag.
	operatorsSince time.Time
	// Replies lack it until omittedUntil. shownTo are the processes that have had it in one.
	omittedUntil time.Time
	shownTo      []int
	shown        bool
	unseen       []judge.Span

	power
}

// Flagged reports whether it is protected from scale-in.
func (m *Machine) Flagged() bool { return m.flag.last() }

// FlaggedByOperator reports whether that is an operator's doing.
func (m *Machine) FlaggedByOperator() bool { return !m.operatorsSince.IsZero() }

// HasJoined reports whether it has a working Node at the given time.
func (m *Machine) HasJoined(now time.Time) bool {
	return m.Ended.IsZero() && m.state == cloud.Allocated && !now.Before(m.Joins)
}

// WasOmittedSince reports whether replies have lacked it at any time since then.
func (m *Machine) WasOmittedSince(t time.Time) bool { return m.omittedUntil.After(t) }

func (m *Machine) hadEndedBy(t time.Time) bool { return !m.Ended.IsZero() && !m.Ended.After(t) }

func (m *Machine) fillsPlace() bool { return m.Ended.IsZero() && m.retires.IsZero() }

// history keeps past values for reads that lag. Before its first, the value is zero.
type history[T any] []struct {
	since time.Time
	value T
}

func (h *history[T]) set(now time.Time, value T) { *h = append(*h, history[T]{{now, value}}...) }

func (h history[T]) at(t time.Time) (value T) {
	for _, entry := range slices.Backward(h) {
		if !entry.since.After(t) {
			return entry.value
		}
	}
	return value
}

func (h history[T]) last() (value T) {
	if len(h) > 0 {
		value = h[len(h)-1].value
	}
	return value
}

// settings are what one read of the group's own resource shows.
type settings struct {
	size, min, max, version int
	suspended               bool
	pause                   cloud.Pause
	// operating says that Azure is creating VMs, and failed that its last operation left a gap.
	operating, failed bool
}

// Cloud is the group, and the calls that are on their way to it. It is not safe for concurrent use.
type Cloud struct {
	Config
	Now      time.Time
	Machines []*Machine
	// Trace, if set, is told of everything that happens.
	Trace func(string)

	settings
	past history[settings]
	// lag, pick, launch, hook and boot are how long things take from now on.
	lag, pick, launch, hook, boot time.Duration
	// landings are the launches under way, soonest first.
	landings []landing
	// pickAt is zero unless AWS has a surplus and a machine to pick, and operationEnds unless Azure is operating.
	pickAt, operationEnds time.Time
	failedAt, scaledInAt  time.Time
	// toReplace is the unhealthy machine that the next launch is for, if any.
	toReplace *Machine
	// downUntil is how long every call fails.
	downUntil time.Time
	flights   []*Flight

	ledger
}

// landing is a launch that is under way.
type landing struct {
	at time.Time
	// replaces is the unhealthy machine that it is for, if any.
	replaces *Machine
}

// New returns a group as of the given time.
func New(config Config, now time.Time) *Cloud {
	c := &Cloud{Config: config, Now: now.Add(-24 * time.Hour), pick: Instant, launch: Instant, boot: Boot}
	for range config.Machines {
		c.add().shown = true
	}
	c.settings = settings{size: c.Units() + config.Gap, min: config.Min, max: config.Max}
	c.past.set(c.Now, c.settings)
	c.Now, c.Launches = now, 0
	c.record = judge.Record{PicksAtOnce: c.Kind != AWS, Size: c.size, Max: c.max}
	c.SetSlow(config.Slow)
	c.reconcile()
	return c
}

// SetSlow changes Config.Slow.
func (c *Cloud) SetSlow(slow bool) {
	c.Slow, c.lag, c.pick = slow, 0, Instant
	if slow {
		c.lag, c.pick = c.longestLag(), Pick-Instant
	}
}

func (c *Cloud) longestLag() time.Duration {
	if c.Kind == AWS {
		return awsLag
	}
	return azureLag
}

// Traits are those of the real backends.
func (c *Cloud) Traits() cloud.Traits {
	if c.Kind == AWS {
		return cloud.Traits{ListEvery: time.Minute, PollEvery: 5 * time.Second, StaleFor: awsLag, DeleteBatch: 10, ProtectBatch: protectBatch}
	}
	return cloud.Traits{ListEvery: time.Minute, PollEvery: 10 * time.Second, TriesOnce: true, ListingLag: azureLag}
}

// Size is the cloud's.
func (c *Cloud) Size() int { return c.size }

// Units is what the machines fill of it.
func (c *Cloud) Units() (sum int) {
	for _, m := range c.Machines {
		if m.fillsPlace() {
			sum += m.Units
		}
	}
	return sum
}

// Live returns the machines that have not been ended, oldest first.
func (c *Cloud) Live() []*Machine {
	return slices.DeleteFunc(slices.Clone(c.Machines), func(m *Machine) bool { return !m.Ended.IsZero() })
}

// Find returns nil for an ID that was never a machine's.
func (c *Cloud) Find(id string) *Machine {
	if i := slices.IndexFunc(c.Machines, func(m *Machine) bool { return m.ID == id }); i >= 0 {
		return c.Machines[i]
	}
	return nil
}

// Tell adds a line to the trace.
func (c *Cloud) Tell(line func() string) {
	if c.Trace != nil {
		c.Trace(line())
	}
}

func (c *Cloud) weight(n int) int {
	if len(c.Weights) == 0 {
		return 1
	}
	return c.Weights[n%len(c.Weights)]
}

func (c *Cloud) heaviest() int { return slices.Max(append([]int{1}, c.Weights...)) }

func (c *Cloud) add() *Machine {
	n := len(c.Machines)
	m := &Machine{ID: "m" + strconv.Itoa(n), Units: c.weight(n), Launched: c.Now, InService: c.Now.Add(c.hook), Joins: c.Now.Add(c.boot)}
	c.Machines, c.Launches, c.failedAt = append(c.Machines, m), c.Launches+1, time.Time{}
	c.Tell(func() string { return m.ID + " launches" })
	return m
}

func (c *Cloud) end(m *Machine, why string) {
	m.Ended = c.Now
	c.Tell(func() string { return m.ID + " is " + why })
}

// NextEvent is when something will next happen by itself.
func (c *Cloud) NextEvent() time.Time {
	alarm := clock.Alarm{Now: c.Now, At: c.Now.Add(Never)}
	alarm.Due(c.pickAt)
	alarm.Due(c.operationEnds)
	for _, l := range c.landings {
		alarm.Due(l.at)
	}
	for _, m := range c.Machines {
		if m.Ended.IsZero() {
			alarm.Due(m.retires)
			alarm.Due(m.movesAt)
		}
	}
	for _, f := range c.flights {
		alarm.Due(f.effectAt)
		alarm.Due(f.replyAt)
	}
	return alarm.At
}

// Advance lets time pass.
func (c *Cloud) Advance(to time.Time) {
	for next := c.NextEvent(); !next.After(to); next = c.NextEvent() {
		c.Now = next
		for len(c.landings) > 0 && !c.landings[0].at.After(c.Now) {
			m := c.add()
			m.replaces = c.landings[0].replaces
			m.filledGap = m.replaces == nil
			c.landings = c.landings[1:]
		}
		for _, f := range c.flights {
			if f.effectAt.Equal(c.Now) {
				c.apply(f)
			}
		}
		c.reconcile()
	}
	c.Now = to
}

// reconcile does what the cloud would do by itself, after any change.
func (c *Cloud) reconcile() {
	if c.Kind == AWS {
		c.reconcileAWS()
	}
	c.movePower()
	if c.operating && len(c.landings) == 0 && !c.Now.Before(c.operationEnds) {
		c.operating, c.failed = false, c.Units() < c.size && c.SoldOut
	}
	if c.past.last() != c.settings {
		c.past.set(c.Now, c.settings)
	}
}

func (c *Cloud) unfilled() int { return c.size - c.Units() - len(c.landings)*c.weight(0) }

func (c *Cloud) startLaunch(takes time.Duration) {
	c.landings = append(c.landings, landing{at: c.Now.Add(takes), replaces: c.toReplace})
	c.toReplace = nil
	slices.SortStableFunc(c.landings, func(a, b landing) int { return a.at.Compare(b.at) })
}

func (c *Cloud) reconcileAWS() {
	for _, m := range c.Machines {
		if m.Ended.IsZero() && !m.retires.IsZero() && !m.retires.After(c.Now) && !c.isSafe(m) {
			c.end(m, "retired")
		}
	}
	// With weights, the next machine is not known until it has come.
	for !c.SoldOut && c.unfilled() > 0 && (len(c.Weights) == 0 || len(c.landings) == 0) {
		c.startLaunch(c.launch)
	}
	if c.SoldOut && c.unfilled() > 0 {
		c.failedAt = c.Now
	}
	for victim := c.victim(); victim != nil && c.pickAt.Equal(c.Now); victim = c.victim() {
		c.scaledInAt = c.Now
		c.pickVictim(victim)
	}
	c.toReplace = nil
	switch {
	case c.victim() == nil:
		c.pickAt = time.Time{}
	case c.pickAt.IsZero():
		c.pickAt = c.Now.Add(c.pick)
	}
}

// isSafe reports whether AWS may not end the machine. A flag does not save an unhealthy one.
func (c *Cloud) isSafe(m *Machine) bool {
	return c.suspended || (m.Flagged() && c.Without != Flags && !m.unhealthy)
}

// victim is the oldest machine that AWS may end for a surplus: any that fits into it.
func (c *Cloud) victim() *Machine {
	surplus := c.Units() - c.size
	for _, m := range c.Machines {
		if m.fillsPlace() && m.Units <= surplus && !c.isSafe(m) {
			return m
		}
	}
	return nil
}

func (c *Cloud) pickVictim(m *Machine) {
	m.picked = true
	c.end(m, "picked")
}

// resize is a write of the size, by anyone. Azure acts on it at once, and ends its newest VMs first.
func (c *Cloud) resize(size int, end func(*Machine)) {
	c.Tell(func() string { return fmt.Sprintf("the size goes from %d to %d", c.size, size) })
	change := size - c.size
	if c.size = size; c.Kind == AWS {
		return
	}
	if c.Kind == Uniform {
		change = c.unfilled()
	}
	c.version, c.failed = c.version+1, false
	for ; change < 0 && len(c.landings) > 0; change++ {
		c.landings = c.landings[:len(c.landings)-1]
	}
	live := c.Live()
	for _, m := range live[max(0, len(live)+min(0, change)):] {
		end(m)
	}
	if change > 0 {
		c.operating, c.operationEnds = true, c.Now.Add(10*time.Second)
	}
	for ; change > 0 && !c.SoldOut; change-- {
		c.startLaunch(c.launch)
	}
	if change > 0 {
		c.failedAt = c.Now
	}
}

// IsSettled reports whether nothing more will happen unless somebody acts.
func (c *Cloud) IsSettled() bool {
	return c.NextEvent().Sub(c.Now) == Never && !c.Now.Before(c.downUntil)
}
