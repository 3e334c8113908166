package capacity

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// member is a machine from when a listing names it until listings have lacked it for
// timers.Omission. One that has left is kept as long, so that a stale reading cannot bring it back.
type member struct {
	// Machine is as it was last listed, but keeps what the record of its launch has said.
	cloud.Machine
	key  string
	life uint64
	// listedAt is the cloud's clock at the last reading that had it.
	listedAt time.Time
	// forgetAt is zero while it is listed.
	forgetAt time.Time
	// presumedGone says that it is unlisted, and that the size has no place for it. It is out of the
	// target, but a write must still allow for it.
	presumedGone bool
	// left says that it is known to be leaving, or gone. Readings may show it live until staleUntil.
	left       bool
	staleUntil time.Time
	// hadRoom says that a reading has shown it in a group with room for all. No write of ours has
	// crossed its launch, then.
	hadRoom bool
}

func (m *member) units() int { return max(m.Units, 1) }

func (m *member) isOmitted() bool { return !m.forgetAt.IsZero() }

// mayExist, fillsPlace and isListed each narrow the one before.
func (m *member) mayExist() bool   { return !m.left }
func (m *member) fillsPlace() bool { return !m.left && !m.presumedGone }
func (m *member) isListed() bool   { return !m.left && !m.isOmitted() }

// isUnlisted reports whether the listing lacks it, although it may be working.
func (m *member) isUnlisted() bool { return !m.left && m.isOmitted() }

func (m *member) identity() supply.Identity {
	return supply.Identity{Key: m.key, UID: m.UID, Launched: m.Launched}
}

// roster is the members of a group, in the order in which they were first listed.
//
// Invariant: byKey has exactly the members, and only an omitted one is presumed gone.
type roster struct {
	members []*member
	byKey   map[string]*member
	// former has those that were members within timers.Memory, in case one is listed again.
	former map[string]*member
	// lives counts the lives that have begun.
	lives uint64
}

func (r *roster) check() error {
	if len(r.byKey) != len(r.members) {
		return fmt.Errorf("%d members have %d keys", len(r.members), len(r.byKey))
	}
	for _, m := range r.members {
		if r.byKey[m.key] != m {
			return fmt.Errorf("the member %s is not found by its key", m.key)
		}
		if m.presumedGone && !m.isOmitted() {
			return fmt.Errorf("the member %s is listed, and presumed gone", m.key)
		}
	}
	return nil
}

func (r *roster) units(match func(*member) bool) (sum int) {
	for _, m := range r.members {
		if match(m) {
			sum += m.units()
		}
	}
	return sum
}

func (r *roster) has(match func(*member) bool) bool { return slices.ContainsFunc(r.members, match) }

// extremes are the fewest and the most units of a member that matches, or zero if none does.
func (r *roster) extremes(match func(*member) bool) (smallest, largest int) {
	for _, m := range r.members {
		if !match(m) {
			continue
		}
		if smallest == 0 || m.units() < smallest {
			smallest = m.units()
		}
		largest = max(largest, m.units())
	}
	return smallest, largest
}

// add makes a listed machine a member. It begins a new life unless it is a former one come back.
func (r *roster) add(key string, listed cloud.Machine) *member {
	if r.byKey == nil {
		r.byKey = make(map[string]*member)
	}
	m := &member{key: key}
	if former := r.former[key]; former != nil && !former.left && !former.isReplacedBy(listed) {
		m.life = former.life
	} else {
		r.lives++
		m.life = r.lives
	}
	delete(r.former, key)
	r.members = append(r.members, m)
	r.byKey[key] = m
	return m
}

// renew is for a member whose ID has passed to a new machine.
func (r *roster) renew(m *member) {
	r.lives++
	*m = member{key: m.key, life: r.lives}
}

// list takes in what a reading says of the member.
func (m *member) list(listed cloud.Machine, cloudNow time.Time) {
	// Not every reading has the record of launches.
	listed.Launched = clock.Later(listed.Launched, m.Launched)
	listed.FilledGap = listed.FilledGap || m.FilledGap
	m.Machine = listed
	m.listedAt = cloudNow
	m.forgetAt = time.Time{}
	m.presumedGone = false
}

// forget drops the members that match, and returns them.
func (r *roster) forget(now time.Time, match func(*member) bool) (forgotten []*member) {
	maps.DeleteFunc(r.former, func(_ string, m *member) bool { return now.Sub(m.forgetAt) > timers.Memory })
	r.members = slices.DeleteFunc(r.members, func(m *member) bool {
		if !match(m) {
			return false
		}
		forgotten = append(forgotten, m)
		return true
	})
	for _, m := range forgotten {
		if r.former == nil {
			r.former = make(map[string]*member)
		}
		m.forgetAt = now
		r.former[m.key] = m
		delete(r.byKey, m.key)
	}
	return forgotten
}
