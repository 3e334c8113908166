package placeholder

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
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
func (v *View) Sync(now time.Time, s supply.Supply) Changes {
	// Capacity that is found missing now went missing after the last reading.
	opened := v.mark()
	watched := !v.supply.ReadAt.IsZero()
	hadWrittenOff := v.supply.WrittenOff > 0
	knewEveryMember := watched && !v.hasUnexplainedGap()

	v.supply = s
	v.supply.Members = nil
	v.supply.Failure = bounded(s.Failure)
	v.outline = outline{}

	turn := v.takeMembers(now, s.Members, watched)
	changes := Changes{Added: turn.added, Forgotten: v.forgetGone(now)}
	v.takeDepartures()
	for _, failure := range s.FailedStarts {
		v.failStart(now, bounded(failure))
	}

	// The claim of an awaited machine is reopened first, so that it can pass to a
	// replacement in the same reading.
	for _, m := range turn.lost {
		if m.awaited() {
			v.reopen(now, m)
		}
	}
	for _, m := range turn.arrived {
		if knewEveryMember {
			m.dateByArrival(now)
		}
		v.fill(now, m, hadWrittenOff)
	}
	changes.GivenUp = v.replaceLost(now, turn.lost, opened)

	// Slots are judged before a rollback can close them, and again once new ones have opened.
	v.applyFailures(now)
	v.balance(now, opened)
	v.applyFailures(now)
	v.closeRolledBack(now)
	return changes
}

// replaceLost opens a slot for each lost machine that nobody was waiting for, as far as the size has room.
// It returns how many places it has given up instead.
func (v *View) replaceLost(now time.Time, lost []*machine, opened mark) (givenUp int) {
	for _, m := range lost {
		switch {
		case m.awaited():
			// Its claim has been reopened.
		case v.unopened() <= 0:
			// The size has fallen with it, or another machine has taken its place.
		case m.origin == unwanted && !m.isRegistered():
			// The autoscaler had given its place up before it came, and does not want it back.
			v.supply.Missing--
			givenUp++
		default:
			v.openSlotAfter(now, m, claim{opened: opened})
		}
	}
	return givenUp
}

// turnover is how the members of one supply differ from those of the last.
type turnover struct {
	// added are the keys of those that were no members.
	added []string
	// arrived have become live. lost have ceased to be, and no caller asked for that.
	arrived, lost []*machine
}

// takeMembers replaces the members. watched says that there has been a reading before.
func (v *View) takeMembers(now time.Time, members []supply.Member, watched bool) (turn turnover) {
	previous := v.members
	wasLive := make(map[*machine]bool, len(previous))
	for _, m := range previous {
		wasLive[m] = m.isLive()
		m.goneAt = now // update takes this back for each that is still a member.
	}

	v.members = make([]*machine, 0, len(members))
	for _, member := range members {
		m := v.machines[member.Key]
		_, wasMember := wasLive[m]
		if !wasMember {
			turn.added = append(turn.added, member.Key)
		}
		isNew := m == nil || m.isAnother(member)
		if isNew {
			wasParked := m != nil && m.hidden
			m = v.newMachine(now, member, watched, wasParked)
		}
		v.update(now, m, member)
		v.members = append(v.members, m)
		switch {
		case m.isLive() && !wasLive[m]:
			turn.arrived = append(turn.arrived, m)
		case isNew && m.Place == supply.Leaving:
			// It has come and begun to go between two readings.
			turn.lost = append(turn.lost, m)
		}
	}
	v.live = count(v.members, (*machine).isLive)

	for _, m := range previous {
		if wasLive[m] && !m.isLive() && !m.leftOnRequest() {
			turn.lost = append(turn.lost, m)
		}
	}
	return turn
}

// leftOnRequest reports whether a machine that is no longer live was deleted or parked for a caller.
func (m *machine) leftOnRequest() bool {
	// One that is parked again while a caller waits for it has failed to start.
	parked := m.Place == supply.Idle && !m.awaited()
	return m.Place == supply.Removing || parked
}

// isAnother reports whether a member is a new machine under this one's ID. To the autoscaler, one
// that comes back from parking is new too.
func (m *machine) isAnother(member supply.Member) bool {
	isBackFromParking := m.hidden && member.Place == supply.Live
	return member.Life != m.Life || isBackFromParking
}

func (v *View) newMachine(now time.Time, member supply.Member, watched, wasParked bool) *machine {
	m := &machine{firstRead: now}
	// The cloud gives no date for either of these, but we have seen it happen.
	appeared := watched && member.Launched.IsZero()
	started := wasParked && member.Parking.Power == cloud.Allocated
	if appeared || started {
		m.launched = now
	}
	v.machines[member.Key] = m
	return m
}

// update takes in what the supply says of a member.
func (v *View) update(now time.Time, m *machine, member supply.Member) {
	hadFailed := m.Failure != nil
	m.Member = member
	m.Failure = bounded(member.Failure)
	m.Setback = bounded(member.Setback)
	m.goneAt = time.Time{}
	if member.Place == supply.Idle {
		m.hidden = true
	}
	if m.launched.IsZero() && !member.Launched.IsZero() {
		// Ages are taken on the cloud's clock, so that skew between it and ours does not matter. A machine
		// that was started is as young as its last operation.
		age := v.supply.CloudNow.Sub(clock.Later(member.Launched, member.Parking.Changed))
		m.launched = now.Add(-max(0, age))
	}
	if m.HasNode && m.isLive() {
		v.register(now, Caller{}, m)
	}
	switch {
	case m.Failure == nil:
		m.failedAt = time.Time{}
	case !hadFailed:
		m.failedAt = now
		// The failure of a machine that has joined, or that is parked, is no failure to deliver.
		wasComing := !m.isRegistered() && !m.hidden
		if wasComing && (m.isLive() || m.awaited()) {
			v.emitMachineFailure(m, m.Failure)
		}
	}
}

// hasGoneMachines reports whether any machine is remembered that is no member.
func (v *View) hasGoneMachines() bool { return len(v.machines) != len(v.members) }

// forgetGone drops the machines that went too long ago for a caller to name them, and returns their keys.
func (v *View) forgetGone(now time.Time) (forgotten []string) {
	if !v.hasGoneMachines() {
		return nil
	}
	for key, m := range v.machines {
		if !m.isMember() && now.Sub(m.goneAt) > timers.Memory {
			delete(v.machines, key)
			forgotten = append(forgotten, key)
		}
	}
	return forgotten
}

// takeDepartures gives machines that have gone the reasons that the cloud has given since.
func (v *View) takeDepartures() {
	if !v.hasGoneMachines() {
		return
	}
	reasons := make(map[string]*cloud.Failure, len(v.supply.Departed))
	for _, d := range v.supply.Departed {
		reasons[d.UID] = d.Failure
	}
	var failed []*machine
	for _, m := range v.machines {
		if !m.isMember() && m.Failure == nil && reasons[m.UID] != nil {
			m.Failure = bounded(reasons[m.UID])
			failed = append(failed, m)
		}
	}
	// The order of events must not depend on the map's, or a run could not be replayed.
	slices.SortFunc(failed, func(a, b *machine) int { return cmp.Compare(a.Key, b.Key) })
	for _, m := range failed {
		if m.awaited() {
			v.emitMachineFailure(m, m.Failure)
		}
	}
}
