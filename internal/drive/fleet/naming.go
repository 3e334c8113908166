package fleet

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/naming"
	"github.com/scaleshim/scaleshim/placeholder"
)

// maxSpelling is above any ID that a cloud gives, and keeps a listing of such IDs inside a gRPC reply.
const maxSpelling = 400

// names finds machines for Nodes with odd provider IDs (rule "registered machines"). Its index is
// built only when an unknown Node is asked about.
type names struct {
	// Each says what may have changed since the index was built. They are apart because every
	// Node of a new process brings a spelling, and real Nodes are not looked up by those.
	hasNewMachines, hasNewSpellings atomic.Bool
	mu                              sync.Mutex
	index                           naming.Index
}

func (f *Fleet) nameIndex(kind placeholder.NodeKind) naming.Index {
	n := &f.names
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.hasNewMachines.Swap(false) || (kind != placeholder.Real && n.hasNewSpellings.Swap(false)) {
		var machines []naming.Machine
		for _, s := range f.sources {
			machines = append(machines, s.machineNames()...)
		}
		n.index = naming.NewIndex(machines)
	}
	return n.index
}

func (s *source) machineNames() (machines []naming.Machine) {
	for _, d := range s.all() {
		d.locked(func(time.Time) { machines = append(machines, d.core.Names()...) })
	}
	s.addresses.fillIn(machines)
	return machines
}

// identify returns the Node with its machine, if its provider ID does not tell that and its names
// do. maybe has the Node once for each machine that it could be running on, if that is not plain.
func (f *Fleet) identify(node placeholder.Node) (identified placeholder.Node, maybe []placeholder.Node) {
	f.mu.RLock()
	isKnown := f.owner(node.ProviderID) != nil
	f.mu.RUnlock()
	if _, isSlot := placeholder.GroupOf(node.ProviderID); isKnown || isSlot {
		return node, nil
	}
	index := f.nameIndex(node.Kind)
	match := index.FindListed(node.ProviderID)
	if node.Kind == placeholder.Real {
		match = index.FindNode(node.Name, node.ProviderID)
		if len(match.ProviderIDs) == 0 && naming.AddressOf(node.Name, node.ProviderID).IsValid() {
			f.lookForAddress(node.Name)
		}
	}
	if match.Plain && len(node.ProviderID) <= maxSpelling {
		node.Machine = match.ProviderIDs[0]
		if f.cluster.mirror != nil {
			f.cluster.mirror.SetMachine(node.ProviderID, node.Machine)
		}
		return node, nil
	}
	for _, machine := range match.ProviderIDs {
		candidate := node
		candidate.Machine = machine
		candidate.Unsure = true
		maybe = append(maybe, candidate)
	}
	return node, maybe
}
