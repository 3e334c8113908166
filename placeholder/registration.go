package placeholder

import (
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
)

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
func (v *View) Resolve(now time.Time, caller Caller, node Node) bool {
	if group, ok := GroupOf(node.ProviderID); ok {
		return group == v.config.Group
	}
	m := v.machines[supply.Key(node.ProviderID)]
	if m == nil {
		return v.resolveInOutline(node)
	}
	if node.Kind != Real {
		return true
	}
	if m.hidden {
		// With no group, the Node keeps its taint when the autoscaler restarts (rule "parking").
		v.ownership = ownership{hasNode: true}
		return false
	}
	if m.id() != node.ProviderID {
		m.spelling = node.ProviderID
	}
	v.register(now, caller, m)
	// The Node of a machine that is going lingers. The autoscaler would count it against
	// a target that has fallen, or take it for the replacement (rule "deletes").
	return m.isLive()
}

// Named returns the provider ID of the live machine that a Node is named after, with or without a domain.
func (v *View) Named(nodeName string) (providerID string, found bool) {
	host, _, _ := strings.Cut(nodeName, ".")
	for _, m := range v.members {
		if host != "" && m.NodeName == host && m.isLive() {
			return m.id(), true
		}
	}
	return "", false
}

func (v *View) register(now time.Time, caller Caller, m *machine) {
	if !m.isRegistered() && m.isLive() {
		v.owedBackoff = owedBackoff{}
		if v.isYoung(now, caller, m) {
			v.joinedAt = now
		}
		if m.owner != 0 {
			v.emit(news.Event{Kind: news.Registered, Count: 1, Machine: m.id(), Took: now.Sub(m.launched), Waited: now.Sub(m.ownedAt)})
		}
	}
	if !m.isRegistered() {
		m.node, m.nodeSince = registered, now
	}
	v.ownership = ownership{hasNode: true}
	if caller.IsClient() {
		s := m.viewOf(caller)
		if s.registered.IsZero() {
			s.registered = now
		}
		s.loop = caller.Loop
	}
}

// checkForNode rules a Node out once the caller has been through all Nodes since the
// machine was first read.
func (m *machine) checkForNode(now time.Time, caller Caller) {
	if caller.hasLoopedSince(m.firstRead) {
		m.ruleOutNode(now)
	}
}
