package placeholder

import "time"

// Node is a Node that a caller has named.
type Node struct {
	ProviderID string
	Kind       NodeKind
	// Name is set for a Real one.
	Name string
}

// NodeKind says what a Node is evidence of.
type NodeKind int

const (
	// Real is a Node of the cluster.
	Real NodeKind = iota
	// Invented is what the autoscaler makes up for an instance that has no Node.
	Invented
	// Bare is a provider ID alone, as a person would type it. It names a machine
	// as a real Node does, but does not show that the machine has registered.
	Bare
)

// Resolve reports whether a Node belongs to the group. A real one registers its
// machine, which from then on is never given an error (rule "registered machines").
func (l *Ledger) Resolve(now time.Time, caller Caller, node Node) bool {
	if group, ok := GroupOf(node.ProviderID); ok {
		return group == l.config.Group
	}
	m := l.machines[Key(node.ProviderID)]
	if m == nil {
		return false
	}
	if node.Kind != Real {
		return true
	}
	if m.parking != nil && node.Name != "" {
		m.parking.oldNode.name = node.Name
	}
	if m.isHidden() {
		// With no group, the Node keeps its taint when the autoscaler restarts (rule "parking").
		m.askedAt, l.ownership = now, ownership{hasNode: true}
		return false
	}
	l.register(now, caller, m, node.ProviderID)
	// The Node of a machine that is going lingers. The autoscaler would count it against
	// a target that has fallen, or take it for the replacement (rule "deletes").
	return m.isLive()
}

func (l *Ledger) register(now time.Time, caller Caller, m *machine, spelling string) {
	if m.spelling != spelling {
		m.spelling = spelling
		if spelling == m.ProviderID {
			m.spelling = m.ProviderID // The usual case needs no second copy of the text.
		}
	}
	if !m.isRegistered() && m.isLive() {
		l.owedBackoff = owedBackoff{}
		if m.young(now, caller) {
			l.joinedAt = now
		}
		if m.owner != 0 {
			l.emit(Event{Kind: Registered, Count: 1, Machine: spelling, Took: now.Sub(m.launched)})
		}
	}
	m.register(now)
	m.askedAt, l.ownership = now, ownership{hasNode: true}
	if caller.IsClient() {
		s := m.viewOf(caller)
		if s.registered.IsZero() {
			s.registered = now
		}
		s.loop = caller.Loop
	}
}

// checkForNode rules a Node out once the caller has been through all Nodes since the
// machine was first read. Older autoscalers list instances before they map NotReady
// Nodes, so only a finished loop counts.
func (m *machine) checkForNode(now time.Time, caller Caller) {
	if caller.Loop > 1 && !m.firstRead.After(caller.Previous) {
		m.ruleOutNode(now)
	}
}

// JoinedAt is when the Node of a young machine last appeared, or zero. It may not be
// Ready yet.
func (l *Ledger) JoinedAt() time.Time { return l.joinedAt }
