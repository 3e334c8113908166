package placeholder

import (
	"cmp"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/supply"
)

// nodeState is what we know of a machine's Node. It only moves forward.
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
	// unrequested found none: a surge, another writer, or a view that is new.
	unrequested
	// unwanted came for capacity that the autoscaler has given up on, or is about to.
	unwanted
)

// machine is a member of the group, or a recent one. One that comes back from parking is a new one.
type machine struct {
	claim
	supply.Member
	// goneAt is when it ceased to be a member, or zero.
	goneAt time.Time
	// hidden says that it is idle, or was so until it began to leave.
	hidden bool

	node      nodeState
	nodeSince time.Time
	// spelling is the provider ID as the machine's Node has it, once known.
	spelling string
	// named is its Node, as a caller last named it.
	named Node
	// startup is set from when a new machine registers until a loop after its Node is usable.
	startup *startup
	// deliveredAt is when its Node was first usable, or zero.
	deliveredAt time.Time
	// firstRead is when it became a member.
	firstRead time.Time
	// launched is on our clock. It is zero for a machine of unknown age.
	launched time.Time
	// failedAt is when a reading first marked it as failed, or zero.
	failedAt time.Time
	// refusedUntil is how long the cloud's refusal to delete it is believed.
	refusedUntil time.Time
	origin       origin
}

// ruleOutNode is for a machine whose Node we would have heard of.
func (m *machine) ruleOutNode(now time.Time) {
	if m.node == nodeUnknown {
		m.node = noNode
		m.nodeSince = now
	}
}

// lacksNode reports whether the machine is known to have no Node.
func (m *machine) lacksNode(caller Caller) bool {
	if m.node == nodeUnknown {
		// The caller has been through all Nodes since, and would have named it.
		return caller.hasLoopedSince(m.firstRead)
	}
	return m.node == noNode
}

// machineOf returns the machine that a Node names, or nil.
func (v *View) machineOf(node Node) *machine { return v.machines[supply.Key(node.MachineID())] }

func (m *machine) isMember() bool { return m.goneAt.IsZero() }

func (m *machine) isLive() bool { return m.isMember() && m.Place == supply.Live }

func (m *machine) isRegistered() bool { return m.node == registered }

func (m *machine) diedUnregistered() bool { return !m.isLive() && !m.isRegistered() }

// awaited reports whether a caller has asked for the machine, and not seen it join.
func (m *machine) awaited() bool { return m.owner != 0 && !m.isRegistered() }

func (m *machine) undeletable(now time.Time) bool { return now.Before(m.refusedUntil) }

// isYoung reports whether the autoscaler could still be waiting for the machine.
func (v *View) isYoung(now time.Time, caller Caller, m *machine) bool {
	return now.Sub(m.launched) < v.ProvisionTime(caller)
}

// promising reports whether nothing is known to keep the machine from working.
func (m *machine) promising(now time.Time) bool {
	failed := m.Failure != nil || m.missedDeadline()
	return m.isLive() && m.State != cloud.Stopped && !failed && !m.undeletable(now)
}

// id is the spelling to list the machine under.
func (m *machine) id() string { return cmp.Or(m.spelling, m.ProviderID) }
