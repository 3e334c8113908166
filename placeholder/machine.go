package placeholder

import (
	"cmp"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	// goneFor is how long the ID of a machine that has gone still resolves. The
	// autoscaler caches a listing for two minutes, and longer if it is stalled.
	goneFor = 30 * time.Minute

	// deleteGrace is how long a machine may outlast a delete that the cloud
	// accepted, without starting to leave, before the delete counts as refused.
	deleteGrace = 2 * time.Minute

	// refusalLasts is how long the cloud's refusal to delete a machine is believed.
	refusalLasts = 5 * time.Minute
)

// presence is whether a machine is in the group. docs/architecture.md draws the
// transitions.
type presence uint8

const (
	// gone has left, and is in no reading any more. A machine also starts here.
	gone presence = iota
	// live fills a place in the desired size.
	live
	// deleteAccepted is listed, and the cloud has accepted our delete of it.
	deleteAccepted
	// leaving is listed, and the cloud is ending it without our asking.
	leaving
	// unlisted was live, and is missing from the last reading without having been
	// seen to leave. It may well be working.
	unlisted
	// parked has no power, and fills a place in the desired size but not in the target.
	parked
	// starting was parked and has no power yet. A slot stands for it.
	starting
)

// nodeState is what we know of a machine's Node. It only moves forward, until the
// machine is parked.
type nodeState uint8

const (
	// nodeUnknown is a machine that may have joined before we began to look.
	nodeUnknown nodeState = iota
	// noNode is one whose Node we would have heard of: we saw it being bought, or
	// an autoscaler has been through all Nodes since we first read it.
	noNode
	// registered is one whose real Node a caller has asked about.
	registered
)

// origin is the capacity that a machine arrived for.
type origin uint8

const (
	// requested took an open slot.
	requested origin = iota
	// unrequested found none: a surge, another writer, or a ledger that is new.
	unrequested
	// unwanted came for capacity that the autoscaler has given up on, or is about to.
	unwanted
)

// machine is a member of the group, or a recent one.
type machine struct {
	claim
	cloud.Machine

	// presence and node change only through the methods below, which also set the
	// time since when they hold.
	presence                 presence
	node                     nodeState
	presenceSince, nodeSince time.Time

	// spelling is the provider ID as the machine's Node has it, once known.
	spelling string
	// firstRead and lastRead are the first and last readings that held it.
	firstRead, lastRead time.Time
	// launched is on our clock. It is zero for a machine of unknown age.
	launched time.Time
	// failedAt is when a reading first marked it as failed, or zero.
	failedAt time.Time
	// refusedAt is when the cloud last refused to delete it, until refusalLasts
	// has passed. It is zero otherwise.
	refusedAt time.Time
	// deletesAccepted counts the deletes that the cloud has accepted since the
	// machine was last live.
	deletesAccepted int
	// deleteFailed says that a delete which was answered as done has then failed.
	deleteFailed bool
	// deletedUnregistered says that the last delete named an invented Node.
	deletedUnregistered bool
	// mayBeExtra says that it arrived in a gap that only a listing showed, and is not known to
	// have been launched for it.
	mayBeExtra bool
	// askedAt is when its real Node was last asked about.
	askedAt time.Time
	// protectedAt is when we set its flag against scale-in, or zero.
	protectedAt time.Time
	origin      origin
	// parking is nil unless the group parks.
	parking *parking
}

func (m *machine) become(now time.Time, p presence) {
	if m.presence != p {
		m.presence, m.presenceSince = p, now
	}
}

// read takes in what a reading says about the machine. place is its presence if it is staying.
func (m *machine) read(now time.Time, read cloud.Machine, place presence, staleFor time.Duration) {
	read.Failure = bounded(read.Failure)
	m.Machine, m.lastRead = read, now
	switch {
	case read.Failure == nil:
		m.failedAt = time.Time{}
	case m.failedAt.IsZero():
		m.failedAt = now
	}
	if now.Sub(m.refusedAt) >= refusalLasts {
		m.refusedAt = time.Time{}
	}
	switch {
	case m.isParking() && read.Parking.Power == cloud.Deallocating:
		// The cloud may yet drop it, and the machine run on.
	case m.isParking() && read.State != cloud.Leaving && read.Parking.Power != cloud.Allocated:
		m.become(now, place)
		m.deletesAccepted = 0
	case m.isParking() && !m.deleteFailed && now.Sub(m.presenceSince) > deleteGrace:
		m.deleteFailed, m.presenceSince = true, now // A busy cloud does not say that it has dropped it.
	case m.presence == deleteAccepted:
		if read.State != cloud.Leaving && now.Sub(m.presenceSince) > deleteGrace {
			m.refuseDelete(now)
		}
	case read.State == cloud.Leaving:
		m.become(now, leaving)
	case m.presence == leaving && now.Sub(m.presenceSince) < staleFor:
		// The reading may be from before it began to leave.
	default:
		m.become(now, place)
	}
}

// vanish is for a machine that a reading no longer holds. That proves nothing by itself.
func (m *machine) vanish(now time.Time) {
	if m.holdsPlace() {
		m.become(now, unlisted)
	} else {
		m.become(now, gone)
	}
}

// depart is for an unlisted machine that the cloud says has left.
func (m *machine) depart(now time.Time, failure *cloud.Failure) {
	m.become(now, gone)
	m.Failure = cmp.Or(m.Failure, bounded(failure))
}

func (m *machine) acceptDelete(now time.Time) {
	m.become(now, deleteAccepted)
	m.deletesAccepted++
	m.deleteFailed = false
}

func (m *machine) refuseDelete(now time.Time) {
	if m.isHidden() {
		m.become(now, parked)
	} else {
		m.become(now, live)
	}
	if m.refusedAt, m.deletesAccepted = now, 0; m.parking != nil {
		m.parking.accepted = false
	}
}

// ruleOutNode is for a machine whose Node we would have heard of.
func (m *machine) ruleOutNode(now time.Time) {
	if m.node == nodeUnknown {
		m.node, m.nodeSince = noNode, now
	}
}

func (m *machine) register(now time.Time) {
	if m.node != registered {
		m.node, m.nodeSince = registered, now
	}
}

func (m *machine) isLive() bool { return m.presence == live }

func (m *machine) isListed() bool { return m.presence != gone && m.presence != unlisted }

func (m *machine) isRegistered() bool { return m.node == registered }

// awaited reports whether a caller has asked for the machine, and not seen it join.
func (m *machine) awaited() bool { return m.owner != 0 && !m.isRegistered() }

func (m *machine) undeletable() bool { return !m.refusedAt.IsZero() }

// young reports whether the autoscaler could still be waiting for the machine.
func (m *machine) young(now time.Time, caller Caller) bool {
	return now.Sub(m.launched) < caller.provisionTime()
}

// promising reports whether nothing is known to keep the machine from working.
func (m *machine) promising() bool {
	return m.isLive() && m.State != cloud.Stopped && m.Failure == nil && !m.undeletable()
}

// id is the spelling to list the machine under.
func (m *machine) id() string { return cmp.Or(m.spelling, m.ProviderID) }
