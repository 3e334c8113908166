package mirror

import (
	"time"

	"github.com/scaleshim/scaleshim/internal/core/supply"
)

// Life is a Node as it is, and as it began. A template learns from the beginning, which nobody has edited yet.
type Life struct {
	// FirstReady is nil until the Node has been ready.
	First, FirstReady, Latest *Node
	FirstSeen                 time.Time
}

// Life returns that of the Node that runs on a machine.
func (m *Mirror) Life(providerID string) (life Life, found bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	key := supply.Key(providerID)
	if life, found = m.lives[key]; !found {
		life, found = m.lives[m.oddIDs[key]]
	}
	return life, found
}

// SetMachine says which machine a Node runs on, for one whose provider ID is not the machine's.
func (m *Mirror) SetMachine(nodeID, machineID string) {
	node, machine := supply.Key(nodeID), supply.Key(machineID)
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, hasNode := m.lives[node]; hasNode && m.oddIDs[machine] != node {
		m.oddIDs[machine] = node
		m.nodeChanges++
	}
}

// NodeChanges grows whenever Life may give another answer.
func (m *Mirror) NodeChanges() uint64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.nodeChanges
}

// followLife takes the Node's last state, or nil, and its new one. It needs the lock.
func (m *Mirror) followLife(old, node *Node) {
	life := m.endLife(old)
	if node.ProviderID == "" {
		return
	}
	key := supply.Key(node.ProviderID)
	// A machine's ID can be used again while the Node of the last one lingers.
	if other, isTaken := m.lives[key]; isTaken && other.Latest.Created.After(node.Created) {
		return
	}
	if life.First == nil || life.First.UID != node.UID {
		life = Life{First: node, FirstSeen: time.Now()}
	}
	if life.FirstReady == nil && node.NotReady == "" {
		life.FirstReady = node
	}
	life.Latest = node
	m.lives[key] = life
}

// endLife removes and returns the life of a Node, which may be nil. It needs the lock.
func (m *Mirror) endLife(node *Node) Life {
	m.nodeChanges++
	if node == nil {
		return Life{}
	}
	key := supply.Key(node.ProviderID)
	life := m.lives[key]
	if life.Latest != node {
		return Life{}
	}
	delete(m.lives, key)
	return life
}
