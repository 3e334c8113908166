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
	if _, isSlot := placeholder.GroupOf(node.ProviderID); isSlot {
		return node, nil
	}
	if isKnown {
		return f.crossCheck(node)
	}
	index := f.nameIndex(node.Kind)
	match := index.FindListed(node.ProviderID)
	if node.Kind == placeholder.Real {
		match = index.FindNode(node.Name, node.ProviderID)
		if len(match.ProviderIDs) == 0 && naming.AddressOf(node.Name, node.ProviderID).IsValid() {
			f.lookForAddress(node.Name)
		}
	}
	if !match.Plain || len(node.ProviderID) > maxSpelling {
		return node, perhapsOn(node, match.ProviderIDs...)
	}
	node.Machine = match.ProviderIDs[0]
	if f.cluster.mirror != nil {
		f.cluster.mirror.SetMachine(node.ProviderID, node.Machine)
	}
	return node, nil
}

// crossCheck is identify for a Node that has a machine's provider ID. If it is named after another
// machine, a scale-down could end the wrong one, so it stays out of the group and both are spared.
func (f *Fleet) crossCheck(node placeholder.Node) (identified placeholder.Node, maybe []placeholder.Node) {
	if !naming.Contradicts(node.Name, node.ProviderID) {
		return node, nil
	}
	machines := f.nameIndex(node.Kind).FindNode(node.Name, node.ProviderID).ProviderIDs
	if len(machines) < 2 {
		return node, nil
	}
	return perhapsOn(node, node.ProviderID)[0], perhapsOn(node, machines...)
}

// perhapsOn returns the Node once for each machine, as enough to spare it.
func perhapsOn(node placeholder.Node, machines ...string) (candidates []placeholder.Node) {
	node.Unsure = true
	for _, machine := range machines {
		node.Machine = machine
		candidates = append(candidates, node)
	}
	return candidates
}
