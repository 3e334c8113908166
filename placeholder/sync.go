package placeholder

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Changes is what a Sync means for others.
type Changes struct {
	// Added and Forgotten are the keys of machines that have begun and ceased to resolve to the group.
	Added, Forgotten []string
	// GivenUp is how many missing slots are to be released at once. They were left by machines that
	// nobody was waiting for any more.
	GivenUp int
}

// Sync brings the view in line with what the group has.
func (v *View) Sync(now time.Time, s supply.Supply) (changes Changes) {
	// Capacity that is found missing now went missing after the last reading.
	before, opened := v.supply, v.mark()
	members := s.Members
	s.Members, s.Failure = nil, bounded(s.Failure)
	v.supply, v.outline = s, outline{}

	arrived, lost := v.takeMembers(now, members, !before.ReadAt.IsZero(), &changes)
	changes.Forgotten = v.followGone(now)
	for _, failure := range s.FailedStarts {
		v.failStart(now, bounded(failure))
	}
	// The claim of an awaited machine is reopened first, so that it can pass to a
	// replacement in the same reading.
	for _, m := range lost {
		if m.awaited() {
			v.reopen(now, m)
		}
	}
	for _, m := range arrived {
		v.fill(now, m, before.WrittenOff > 0)
	}
	for _, m := range lost {
		switch {
		case m.awaited() || v.unopened() <= 0:
		case m.origin == unwanted && !m.isRegistered():
			v.supply.Missing--
			changes.GivenUp++
		default:
			v.openSlots(now, 1, claim{opened: opened}.after(m))
		}
	}
	// Slots are judged before a rollback can close them, and again once new ones have opened.
	v.applyFailures(now)
	v.balance(now, opened)
	v.applyFailures(now)
	v.closeRolledBack(now)
	return changes
}

// takeMembers returns the machines that have become live, and those that have ceased to be without
// a caller's asking.
func (v *View) takeMembers(now time.Time, members []supply.Member, watched bool, changes *Changes) (arrived, lost []*machine) {
	previous := v.members
	wasLive := make(map[*machine]bool, len(previous))
	for _, m := range previous {
		wasLive[m], m.goneAt = m.isLive(), now
	}
	v.members, v.live = make([]*machine, 0, len(members)), 0
	for _, member := range members {
		m := v.machines[member.Key]
		_, wasMember := wasLive[m]
		if !wasMember {
			changes.Added = append(changes.Added, member.Key)
		}
		isNew := m == nil || v.isAnother(now, m, member, wasMember)
		if isNew {
			m = v.newMachine(now, member, watched, m != nil && m.hidden)
		}
		v.update(now, m, member)
		v.members = append(v.members, m)
		switch {
		case m.isLive() && !wasLive[m]:
			arrived = append(arrived, m)
		case isNew && m.Place == supply.Leaving:
			lost = append(lost, m)
		}
		if m.isLive() {
			v.live++
		}
	}
	for _, m := range previous {
		if wasLive[m] && !m.isLive() && m.Place != supply.Removing && (m.Place != supply.Idle || m.awaited()) {
			lost = append(lost, m)
		}
	}
	return arrived, lost
}

// isAnother reports whether a member is a new machine under a known ID, as when an instance returns
// from a warm pool or from parking.
func (v *View) isAnother(now time.Time, m *machine, member supply.Member, wasMember bool) bool {
	switch {
	case member.UID != "" && m.UID != "" && member.UID != m.UID:
		return true
	case member.Place != supply.Live:
		return false
	case m.hidden || m.Place == supply.Leaving:
		return true
	case wasMember:
		return false
	}
	launchedSince := v.supply.CloudNow.Sub(member.Launched) < now.Sub(m.goneAt)
	// With a failure, that state may be all that is left of a start.
	createdAgain := member.State == cloud.Creating && member.Failure == nil && m.State != cloud.Creating
	return launchedSince || createdAgain || m.Place == supply.Removing
}

func (v *View) newMachine(now time.Time, member supply.Member, watched, wasParked bool) *machine {
	m := &machine{firstRead: now}
	if watched && member.Launched.IsZero() || wasParked && member.Parking.Power == cloud.Allocated {
		m.launched = now
	}
	v.machines[member.Key] = m
	return m
}

func (v *View) update(now time.Time, m *machine, member supply.Member) {
	hadFailed := m.Failure != nil
	member.Failure, member.Setback = bounded(member.Failure), bounded(member.Setback)
	m.Member, m.goneAt, m.hidden = member, time.Time{}, m.hidden || member.Place == supply.Idle
	// Ages are taken on the cloud's clock, so that skew between it and ours does not matter. A machine
	// that was started is as young as its last operation.
	if m.launched.IsZero() && !m.Launched.IsZero() {
		m.launched = now.Add(-max(0, v.supply.CloudNow.Sub(clock.Later(m.Launched, m.Parking.Changed))))
	}
	if m.HasNode && m.isLive() {
		v.register(now, Caller{}, m)
	}
	switch {
	case m.Failure == nil:
		m.failedAt = time.Time{}
	case !hadFailed:
		m.failedAt = now
		if !m.isRegistered() && !m.hidden && (m.isLive() || m.awaited()) {
			v.emit(news.Event{Kind: news.CapacityFailed, Count: 1, Machine: m.id(), Failure: m.Failure})
		}
	}
}

// followGone takes in what the cloud says of machines that have gone, and returns the keys of
// those that are no longer worth remembering.
func (v *View) followGone(now time.Time) (forgotten []string) {
	if len(v.machines) == len(v.members) {
		return nil
	}
	departed := make(map[string]*cloud.Failure, len(v.supply.Departed))
	for _, d := range v.supply.Departed {
		departed[d.UID] = d.Failure
	}
	var failed []*machine
	for key, m := range v.machines {
		switch {
		case m.isMember():
		case now.Sub(m.goneAt) > timers.Memory:
			delete(v.machines, key)
			forgotten = append(forgotten, key)
		case m.Failure == nil && departed[m.UID] != nil:
			m.Failure, failed = bounded(departed[m.UID]), append(failed, m)
		}
	}
	slices.SortFunc(failed, func(a, b *machine) int { return cmp.Compare(a.Key, b.Key) })
	for _, m := range failed {
		if m.awaited() {
			v.emit(news.Event{Kind: news.CapacityFailed, Count: 1, Machine: m.id(), Failure: m.Failure})
		}
	}
	return forgotten
}
