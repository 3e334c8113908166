package capacity

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// member is a machine from when a listing names it until it is seen to leave, or listings
// have lacked it for timers.Omission. One that has left is kept as long, so that a stale
// reading cannot bring it back.
type member struct {
	// Machine is as it was last listed, but keeps a date once it has had one.
	cloud.Machine
	key string
	// forgetAt is zero while it is listed.
	forgetAt time.Time
	// displaced says that it is unlisted, and that the size has no place for it.
	displaced bool
	// left says that it is leaving or has left. Readings may show it live until staleUntil.
	left       bool
	staleUntil time.Time
	// appeared stands in for its date, on the cloud's clock. It is zero if it may be of any age.
	appeared time.Time
	// joined says that it has a Node although it is not in service yet.
	joined  bool
	removal removal
}

func (m *member) units() int { return max(m.Units, 1) }

// mayExist, fillsPlace and isListed each narrow the one before.
func (m *member) mayExist() bool   { return !m.left }
func (m *member) fillsPlace() bool { return !m.left && !m.displaced }
func (m *member) isListed() bool   { return !m.left && m.forgetAt.IsZero() }

func (m *member) isUnlisted() bool { return !m.left && !m.forgetAt.IsZero() }

func (c *Capacity) units(match func(*member) bool) (sum int) {
	for i := range c.members {
		if m := &c.members[i]; match(m) {
			sum += m.units()
		}
	}
	return sum
}

func (c *Capacity) has(match func(*member) bool) bool { return c.units(match) > 0 }

// each visits the members that have one of the keys.
func (c *Capacity) each(keys []string, visit func(*member)) {
	named := make(map[string]bool, len(keys))
	for _, key := range keys {
		named[key] = true
	}
	for i := range c.members {
		if m := &c.members[i]; named[m.key] {
			visit(m)
		}
	}
}

// largest is the most units that one member has.
func (c *Capacity) largest() int {
	most := max(c.group.SlotUnits, 1)
	for i := range c.members {
		if m := &c.members[i]; m.mayExist() {
			most = max(most, m.units())
		}
	}
	return most
}

// surplus is by how much the units exceed the size. An overshoot of less than one machine is none.
func (c *Capacity) surplus(units int) int {
	if over := units - c.size; over > 0 && over >= c.largest() {
		return over
	}
	return 0
}

// followMembers brings the members in line with the last reading.
func (c *Capacity) followMembers(began time.Time, blind bool) {
	index := make(map[string]int, len(c.members))
	for i := range c.members {
		index[c.members[i].key] = i
	}
	listed := make([]bool, len(c.members)+len(c.group.Machines))
	for _, read := range c.group.Machines {
		key := supply.Key(read.ProviderID)
		i, known := index[key]
		if !known {
			i, index[key] = len(c.members), len(c.members)
			c.members = append(c.members, member{})
		}
		m := &c.members[i]
		if !known || c.isAnother(began, m, read) {
			*m = member{key: key}
			if !blind && !c.inDoubt() {
				m.appeared = c.group.Now
			}
		}
		listed[i] = true
		c.list(began, m, read)
	}
	for i := range c.members {
		m := &c.members[i]
		if listed[i] {
			continue
		}
		if m.forgetAt.IsZero() || blind {
			m.forgetAt = began.Add(timers.Omission)
		}
		if slices.ContainsFunc(c.group.Departed, func(d cloud.Departure) bool { return d.UID == m.UID }) {
			c.leave(began, m)
		}
	}
	c.forget(func(m *member) bool { return !m.forgetAt.IsZero() && !began.Before(m.forgetAt) })
}

// forget drops members that have gone. Whoever wanted one removed has had their wish.
func (c *Capacity) forget(match func(*member) bool) {
	c.members = slices.DeleteFunc(c.members, func(m member) bool {
		if !match(&m) {
			return false
		}
		if m.removal.stage == wanted || m.removal.stage == sent {
			c.outcomes = append(c.outcomes, supply.Outcome{Machine: m.key})
		}
		return true
	})
}

// isAnother reports whether a reading has a new machine under the member's ID, as when an
// instance returns from a warm pool.
func (c *Capacity) isAnother(began time.Time, m *member, read cloud.Machine) bool {
	mayBeDropped := c.traits.TriesOnce && m.removal.stage == accepted
	back := m.left && !mayBeDropped && read.State != cloud.Leaving && began.After(m.staleUntil)
	return back || read.UID != "" && m.UID != "" && read.UID != m.UID
}

func (c *Capacity) list(began time.Time, m *member, read cloud.Machine) {
	read.Launched = clock.Later(read.Launched, m.Launched)
	m.Machine, m.forgetAt, m.displaced = read, time.Time{}, false
	if read.State == cloud.Leaving {
		c.leave(began, m)
		m.staleUntil = began.Add(c.lag())
	}
}

// leave is for a member that is known to be on its way out, or gone.
func (c *Capacity) leave(now time.Time, m *member) {
	if m.left {
		return
	}
	m.left, m.staleUntil = true, now.Add(c.lag())
	delete(c.shield.flags, m.ProviderID)
}

// lag is how long after a change a reading may still show a machine as it was.
func (c *Capacity) lag() time.Duration { return max(c.traits.StaleFor, c.traits.ListingLag) }

// makeRoom takes unlisted members out of the target if the size has no room for them, as when someone
// else has lowered it. They have probably left. A cloud that tries once shows no more of a delete than that.
func (c *Capacity) makeRoom(began time.Time) {
	over := c.units((*member).fillsPlace) - c.size
	for i := range c.members {
		m := &c.members[i]
		if !m.isUnlisted() || m.displaced || over < m.units() {
			continue
		}
		m.displaced, over = true, over-m.units()
		if m.removal.stage == sent && c.traits.TriesOnce {
			c.leave(began, m)
		}
	}
}

// NoteNodes says which machines have Nodes although they are not in service yet, and whether the
// cluster has Nodes of this cloud that belong to no known machine.
func (c *Capacity) NoteNodes(early []string, unplaced bool) {
	c.each(early, func(m *member) { m.joined = true })
	c.doubt.unplaced = unplaced
}
