package placeholder

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
)

// Membership is how a reading changed the set of machines that resolve to the
// group. It holds values of Key.
type Membership struct {
	Added, Forgotten []string
}

// Observe takes in a reading made for the given purpose. One from List counts as
// a cloud.Poll.
func (l *Ledger) Observe(now time.Time, read cloud.Group, purpose cloud.Purpose) Membership {
	if read.Now.IsZero() {
		read.Now = now
	}
	read.Failure = bounded(read.Failure)
	if purpose == cloud.Check {
		read.Failure, read.Launching = l.group.Failure, l.group.Launching
	}
	read.Shrinkable = read.Shrinkable && purpose == cloud.Shrink
	l.resumeWatches(now)
	if !l.readAt.IsZero() && read.Version != l.group.Version {
		l.unseen.grewAt = now // Someone may have shrunk the group and grown it again.
	}
	read.Shortfall = l.unseen.shortfallOf(now, read, purpose)
	read.Desired = l.correctStale(now, read.Desired)

	// Capacity that this reading finds missing went missing after the last one.
	opened := l.mark()
	l.noteSize(now, read.Desired, l.confirmDecrements(read.Desired))
	l.noteCut(now, read)
	changes := l.reconcile(now, read)
	read.Machines, read.Departed = nil, nil
	l.correctFilling(&read)
	isFirst := l.readAt.IsZero()
	if l.group, l.readAt = read, now; isFirst {
		l.inheritWatch(now)
	}

	// The claim of an awaited machine is reopened first, so that it can pass to a
	// replacement in the same reading.
	for _, m := range changes.lost {
		if m.awaited() {
			l.reopen(now, m, opened)
		}
	}
	for _, m := range changes.arrived {
		l.fill(now, m)
	}
	for _, m := range changes.lost {
		if !m.awaited() {
			l.reopen(now, m, opened)
		}
	}
	for _, m := range changes.hidden {
		m.forgetLife()
	}
	for _, m := range changes.notStarted {
		l.endStart(now, m)
	}
	l.reopenUndecremented(purpose)
	l.noteExtras(now, changes.arrived, purpose)
	// Slots are judged before a rollback can close them, and again once new ones
	// have opened.
	l.applyFailures(now, purpose)
	l.noteGap(now, l.balance(now, opened))
	l.applyFailures(now, purpose)
	l.closeRolledBack(now)
	l.noteFlags(now)
	return changes.Membership
}

// changes is the difference between the machines of two readings.
type changes struct {
	Membership
	// arrived have come to fill a place as live machines, and lost have left theirs, or the
	// target, without our asking.
	arrived, lost []*machine
	// hidden have been taken for parked, and notStarted were starting and are parked.
	hidden, notStarted []*machine
}

// note sorts a machine that has just been read, by what it was before.
func (t *changes) note(m *machine, was presence, isNew bool) {
	wasMember := was == live || was == parked
	switch {
	case m.isLive() && !wasMember:
		t.arrived = append(t.arrived, m)
	case m.isParked() && was == starting:
		t.notStarted = append(t.notStarted, m)
	case m.isParked() || m.isStarting():
		if was == live && m.awaited() {
			t.lost = append(t.lost, m)
		}
	case !m.isLive() && (wasMember || isNew):
		t.lost = append(t.lost, m)
	}
}

// reconcile brings the machines in line with a reading.
func (l *Ledger) reconcile(now time.Time, read cloud.Group) changes {
	var t changes
	previous := l.listed
	l.listed = make([]*machine, 0, len(read.Machines))
	present := make(map[*machine]bool, len(read.Machines))
	deallocating := slices.ContainsFunc(read.Machines, func(r cloud.Machine) bool { return r.Parking.Power == cloud.Deallocating })

	for _, r := range read.Machines {
		key := Key(r.ProviderID)
		m := l.machines[key]
		if m != nil && m.presence == gone && now.Sub(m.presenceSince) < l.config.StaleFor {
			continue // The reading may be from before the machine went.
		}
		isNew := m == nil || l.isAnother(now, m, r, read.Now)
		if isNew {
			m = &machine{firstRead: now}
			l.machines[key] = m
		}
		if present[m] {
			continue // Pages can overlap while a group changes.
		}
		if !m.isListed() {
			t.Added = append(t.Added, key)
			m.resumeParking(now)
		}
		if deallocating && m.isParking() {
			// The cloud may yet drop its park, and says so only once the others have ended too.
			m.presenceSince = now
		}
		was, power, wasHidden, hadFailed := m.presence, m.Parking.Power, m.isHidden(), m.Failure != nil
		m.read(now, r, l.placeOf(m, r, read.Parks, isNew && l.cameAfterFirstRead(now, r, read.Now)), l.config.StaleFor)
		l.date(now, m, read.Now, isNew)
		m.followParking(now, power, read.Now)
		t.note(m, was, isNew)
		if m.isHidden() && !wasHidden {
			t.hidden = append(t.hidden, m)
		}
		if (m.isLive() || m.awaited()) && m.Failure != nil && !hadFailed && !m.isRegistered() {
			l.emit(Event{Kind: LaunchFailed, Count: 1, Machine: m.id(), Failure: m.Failure})
		}
		present[m] = true
		l.listed = append(l.listed, m)
	}

	for _, m := range previous {
		if present[m] {
			continue
		}
		if now.Sub(m.firstRead) < l.config.StaleFor && l.machines[Key(m.ProviderID)] == m {
			// The reading may be from before the machine's launch.
			l.listed = append(l.listed, m)
			continue
		}
		if m.isMember() {
			t.lost = append(t.lost, m)
		}
		m.vanish(now)
	}
	t.Forgotten = l.followUnlisted(now, read.Departed)
	return t
}

// isAnother reports whether a reading has a new machine under a known ID, as when an
// instance returns from a warm pool.
func (l *Ledger) isAnother(now time.Time, m *machine, read cloud.Machine, cloudNow time.Time) bool {
	switch {
	case m.presence == gone, read.UID != "" && m.UID != "" && read.UID != m.UID:
		return true
	case m.isListed(), m.isHidden():
		return false
	}
	launchedSince := !read.Launched.IsZero() && cloudNow.Sub(read.Launched) < now.Sub(m.lastRead)-time.Second
	// With a failure, that state may be all that is left of a start.
	createdAgain := read.State == cloud.Creating && read.Failure == nil && m.State != cloud.Creating
	return launchedSince || createdAgain && now.Sub(m.lastRead) > l.config.StaleFor
}

// cameAfterFirstRead tells a launch from an older machine that listings have omitted until now.
func (l *Ledger) cameAfterFirstRead(now time.Time, read cloud.Machine, cloudNow time.Time) bool {
	watched := now.Sub(l.unseen.firstRead) + l.config.ListingLag + time.Second
	return !l.readAt.IsZero() && (read.Launched.IsZero() || cloudNow.Sub(read.Launched) <= watched)
}

// followUnlisted takes in what the cloud says of machines that it does not list, and
// returns the keys of those that are no longer worth remembering.
func (l *Ledger) followUnlisted(now time.Time, departed []cloud.Departure) (forgotten []string) {
	for key, m := range l.machines {
		if m.isListed() {
			continue
		}
		if i := slices.IndexFunc(departed, func(d cloud.Departure) bool { return d.UID == m.UID }); i >= 0 {
			hadFailed := m.Failure != nil
			if m.depart(now, departed[i].Failure); m.awaited() && m.Failure != nil && !hadFailed {
				l.emit(Event{Kind: LaunchFailed, Count: 1, Machine: m.id(), Failure: m.Failure})
			}
		}
		if now.Sub(m.lastRead) > goneFor && !m.mayBeWorking(now) {
			delete(l.machines, key)
			forgotten = append(forgotten, key)
		}
	}
	return forgotten
}

// date works out when a machine was launched. Ages are taken on the cloud's
// clock, so that skew between it and ours does not matter.
func (l *Ledger) date(now time.Time, m *machine, cloudNow time.Time, isNew bool) {
	switch {
	case isNew && !l.readAt.IsZero():
		m.launched = now
	case m.launched.IsZero() && !m.Launched.IsZero():
		// One that was started is as young as its last operation.
		m.launched = now.Add(-max(0, cloudNow.Sub(clock.Later(m.Launched, m.Parking.Changed))))
	}
}
