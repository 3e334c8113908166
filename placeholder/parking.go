package placeholder

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// maxParkSends is how often a machine is sent to be parked, if the cloud keeps dropping that.
const maxParkSends = 3

// parking is what is known of a machine in a group that parks (rule "parking").
type parking struct {
	// hidden says that the machine has been taken for parked, at since, and has not been
	// live again. It outlasts a listing that omits the machine, and a delete.
	hidden bool
	since  time.Time
	// accepted says that the delete which the cloud last accepted only parks the machine,
	// and refused that the cloud has turned such a request down.
	accepted, refused bool

	oldNode oldNode
	start   startRecord
}

func (m *machine) isHidden() bool { return m.parking != nil && m.parking.hidden }

func (m *machine) isParked() bool { return m.presence == parked }

func (m *machine) isStarting() bool { return m.presence == starting }

// isParking reports whether the cloud has accepted to park it, and has not finished.
func (m *machine) isParking() bool {
	return m.presence == deleteAccepted && m.parking != nil && m.parking.accepted
}

// isUnlistedParked reports whether it was parked, or being parked, when a listing last held it.
func (m *machine) isUnlistedParked() bool {
	return m.presence == unlisted && m.parking != nil && (m.parking.hidden && m.Parking.Power != cloud.Starting || m.parking.accepted)
}

// correctFilling adds the machines that are starting, and takes off the parked ones that a
// busy cloud seems to be short of only because its listing omits them.
func (l *Ledger) correctFilling(read *cloud.Group) {
	if !read.Parks {
		return
	}
	for _, m := range l.machines {
		if m.isUnlistedParked() && read.Filling > 0 {
			read.Filling--
		}
	}
	if n := count(l.listed, (*machine).isStarting); n > 0 {
		read.Filling, read.Launching = read.Filling+n, true
	}
}

// isMember reports whether it fills a place in the cloud's size.
func (m *machine) isMember() bool { return m.isLive() || m.isParked() }

// holdsPlace reports whether the cloud would count it when it picks victims.
func (m *machine) holdsPlace() bool { return m.isMember() || m.isStarting() || m.isParking() }

// resumeParking is for a machine that is listed again. An omission does not undo its park.
func (m *machine) resumeParking(now time.Time) {
	if m.parking != nil && m.parking.accepted {
		m.become(now, deleteAccepted)
	}
}

// isIdle reports whether it is parked, and the cloud has finished with it.
func (m *machine) isIdle() bool { return m.isParked() && m.Parking.Power == cloud.Deallocated }

// placeOf says whether a reading of a machine that is not leaving makes it live, parked or
// starting. The machine still has the state from before that reading.
func (l *Ledger) placeOf(m *machine, read cloud.Machine, parks, justLaunched bool) presence {
	if !parks {
		m.parking = nil
		return live
	}
	if m.parking == nil {
		m.parking = &parking{}
	}
	p, power := m.parking, read.Parking.Power
	if power != cloud.Allocated && m.Parking.Power == cloud.Allocated && !m.isParking() {
		p.oldNode.forget() // It is from when the machine had power.
	}
	neverRan := read.State == cloud.Creating && !p.hidden && (m.isLive() || justLaunched)
	switch {
	case power == cloud.Allocated, neverRan:
		return live
	case p.oldNode.state == nodeUntainted, p.oldNode.state == nodeUnchecked && m.isRegistered() && !m.isParking():
		// The autoscaler did not give it up. Someone else has stopped it.
		return live
	case power == cloud.Starting && p.oldNode.state != nodeTainted:
		return starting
	case m.isStarting() && power == cloud.Deallocated && read.Failure == nil && l.mayStartAgain(m):
		return starting
	}
	return parked
}

// followParking hides or renews a machine whose presence has just been read. before is the
// power that it had.
func (m *machine) followParking(now time.Time, before cloud.Power, cloudNow time.Time) {
	switch p := m.parking; {
	case p == nil:
	case m.isParking() && m.wasDropped() && p.oldNode.state == nodeUntainted:
		m.refuseDelete(now)
	case m.isLive() && p.hidden && before == cloud.Deallocating && p.oldNode.state == nodeTainted:
		// The cloud has dropped another process's deallocation.
		m.renew(now)
		m.acceptDelete(now)
		p.accepted, m.deleteFailed = true, true
	case m.isLive() && p.hidden:
		m.renew(now)
	case m.isLive():
		p.accepted = false
	case (m.isParked() || m.isStarting()) && !p.hidden:
		p.hidden, p.since, p.accepted = true, now, false
		if changed := m.Parking.Changed; !changed.IsZero() {
			p.since = now.Add(-max(0, cloudNow.Sub(changed)))
		}
		if m.Failure != nil {
			p.start.restUntil = p.since.Add(firstRest)
		}
	}
}

// forgetLife is for a machine that is hidden. What starts under its ID is a new machine,
// which must be able to get a deadline and an error.
func (m *machine) forgetLife() {
	m.claim, m.node, m.origin = claim{}, nodeUnknown, requested
}

// renew is for a hidden machine that is live again.
func (m *machine) renew(now time.Time) {
	old := m.parking.oldNode
	m.forgetLife()
	*m.parking, m.firstRead = parking{oldNode: old, start: startRecord{firstSlot: m.parking.start.firstSlot}}, now
	if power := m.Parking.Power; power == cloud.Allocated || power == cloud.Starting {
		m.launched = now
	}
	// Its Node can join before a reading shows that it has power.
	if old.state == nodeUntainted || !m.askedAt.IsZero() && (old.state != nodeAbsent || m.askedAt.After(old.checkedAt)) {
		m.register(now)
	}
}

// mayPark reports whether the delete of a machine is to park it, when the given number of
// others are about to be parked. Only a healthy, drained machine is worth its disk.
func (l *Ledger) mayPark(now time.Time, caller Caller, m *machine, others int) bool {
	if !l.worthParking(m) || l.countParked()+others >= l.config.MaxParked {
		return false
	}
	old := m.parking.oldNode
	if old.isFresh(now) {
		return old.state == nodeTainted && old.ready
	}
	// An autoscaler sets the taint first, and a slow API server should not cost the disk.
	return caller.IsClient() && now.Sub(old.unreadAt) < checkLasts
}

func (l *Ledger) worthParking(m *machine) bool {
	return m.parking != nil && !m.parking.refused && m.isLive() && m.State == cloud.Running && m.Failure == nil &&
		!m.Parking.Outdated && !m.Parking.Exempt
}

func (l *Ledger) countParked() int {
	return count(l.listed, func(m *machine) bool { return m.isParked() || m.isParking() })
}
