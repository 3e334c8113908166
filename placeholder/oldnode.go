package placeholder

import (
	"cmp"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	// checkLasts is how long a look at a Node may decide a write. It covers one job.
	checkLasts = 15 * time.Second
	// recheckEvery is the pause between looks at a Node that keeps a machine from being parked
	// or started, and is not ours to delete.
	recheckEvery = time.Minute
)

// oldNodeState is what the cluster has under the name of a machine's Node.
type oldNodeState uint8

const (
	nodeUnchecked oldNodeState = iota
	nodeAbsent
	// nodeTainted has been given up by the autoscaler, and nodeUntainted has not.
	nodeTainted
	nodeUntainted
	// nodeOfAnother has another provider ID. The machine's kubelet would take it over.
	nodeOfAnother
)

// oldNode is the last look at the Node of a machine that is off, or is about to be (rule
// "the old Node").
type oldNode struct {
	// name is the one that an autoscaler has used, if one has.
	name      string
	state     oldNodeState
	ready     bool
	checkedAt time.Time
	// unreadAt is when the cluster last failed to answer.
	unreadAt time.Time
}

func (n *oldNode) forget() { *n = oldNode{name: n.name} }

func (n *oldNode) isFresh(now time.Time) bool { return now.Sub(n.checkedAt) < checkLasts }

// NodeQuery asks for a look at one machine's Node.
type NodeQuery struct {
	// Name is empty if neither the cloud nor an autoscaler has given one.
	Name       string
	ProviderID string

	machine *machine
}

func (m *machine) query() NodeQuery {
	return NodeQuery{Name: cmp.Or(m.parking.oldNode.name, m.Parking.NodeName), ProviderID: m.id(), machine: m}
}

// NodesToCheck returns the Nodes that may change what a machine without power counts as, or
// that a write is waiting for.
func (l *Ledger) NodesToCheck(now time.Time) (queries []NodeQuery) {
	if !l.group.Parks {
		return nil
	}
	for _, m := range l.listed {
		off := m.Parking.Power != cloud.Allocated && (m.isMember() || m.isStarting())
		if (off || m.isParking() && m.wasDropped()) && m.checkIsDue(now) {
			queries = append(queries, m.query())
		}
	}
	return queries
}

func (m *machine) checkIsDue(now time.Time) bool {
	switch old := m.parking.oldNode; old.state {
	case nodeUnchecked, nodeTainted:
		return true
	case nodeAbsent:
		return m.askedAt.After(old.checkedAt)
	default:
		return now.Sub(old.checkedAt) >= recheckEvery
	}
}

// NodesToPark returns the Nodes to look at before a delete is planned. Without that, machines
// are deleted and not parked.
func (l *Ledger) NodesToPark(nodes []Node) (queries []NodeQuery) {
	for _, node := range nodes {
		if m := l.machines[Key(node.ProviderID)]; m != nil && node.Kind != Invented && l.worthParking(m) && l.countParked() < l.config.MaxParked {
			m.parking.oldNode.name = cmp.Or(node.Name, m.parking.oldNode.name)
			queries = append(queries, m.query())
		}
	}
	return queries
}

// NoteNode records the answer to a query that was sent at the given time: the Node, or nil if
// there is none. It reports whether the next reading may change what the machine counts as.
func (l *Ledger) NoteNode(asked time.Time, query NodeQuery, node *cloud.Node) (news bool) {
	m := query.machine
	if m.parking == nil || m.query().Name != query.Name || asked.Before(m.parking.oldNode.checkedAt) {
		return false
	}
	old := &m.parking.oldNode
	old.checkedAt, old.ready = asked, node != nil && node.Ready
	before := old.state
	switch {
	case node == nil:
		old.state = nodeAbsent
	case Key(node.ProviderID) != Key(m.ProviderID):
		old.state = nodeOfAnother
	case node.Tainted:
		old.state = nodeTainted
	default:
		old.state = nodeUntainted
	}
	stays := m.isParked() && old.state != nodeUntainted || m.isLive() && m.Parking.Power == cloud.Allocated
	return old.state != before && !stays
}

// NoteNodeUnread records that the cluster did not answer a query. A refusal is an answer.
func (l *Ledger) NoteNodeUnread(now time.Time, query NodeQuery) {
	if p := query.machine.parking; p != nil {
		if p.oldNode.unreadAt = now; query.machine.isLive() && query.machine.Parking.Power == cloud.Allocated {
			p.oldNode.state, p.oldNode.checkedAt = nodeUnchecked, time.Time{} // An older look would outlast the parking.
		}
	}
}

// MayDeleteNode reports whether the Node that NoteNode was just given is to be deleted. Only
// the answer after a fresh reading of the cloud may be acted on.
func (l *Ledger) MayDeleteNode(now time.Time, query NodeQuery) bool {
	m := query.machine
	if !l.group.Parks || !m.isIdle() || l.machines[Key(m.ProviderID)] != m {
		return false
	}
	old := m.parking.oldNode
	return old.state == nodeTainted && !old.ready && old.isFresh(now)
}
