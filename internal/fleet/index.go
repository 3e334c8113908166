package fleet

import (
	"maps"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/placeholder"
)

const (
	// maxUnplaced is above the size of any cluster, and maxProviderID above any ID
	// that a cloud gives. Together they bound what callers can make us remember.
	maxUnplaced   = 10000
	maxProviderID = 1024
	// unplacedFor is well above the time between two listings of the cloud.
	unplacedFor = 10 * time.Minute
	// unplacedRecent is well above the time between two loops of an autoscaler.
	unplacedRecent = 3 * time.Minute
)

// unplacedNodes are real Nodes for which we knew no machine. A Node can join before a
// reading shows its machine, and has registered all the same (rule "registered machines").
type unplacedNodes struct {
	mu    sync.Mutex
	byKey map[string]unplacedNode
}

type unplacedNode struct {
	node   placeholder.Node
	caller placeholder.Caller
	at     time.Time
}

func (u *unplacedNodes) remember(key string, met unplacedNode) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byKey == nil {
		u.byKey = make(map[string]unplacedNode)
	}
	if _, known := u.byKey[key]; known || (len(u.byKey) < maxUnplaced && len(key) <= maxProviderID) {
		u.byKey[key] = met
	}
}

func (u *unplacedNodes) take(key string) (unplacedNode, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	met, ok := u.byKey[key]
	delete(u.byKey, key)
	return met, ok
}

// recent returns the provider IDs of those that an autoscaler is still asking about.
func (u *unplacedNodes) recent(now time.Time) (providerIDs []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, met := range u.byKey {
		if now.Sub(met.at) < unplacedRecent {
			providerIDs = append(providerIDs, met.node.ProviderID)
		}
	}
	return providerIDs
}

func (u *unplacedNodes) prune(now time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.byKey, func(_ string, met unplacedNode) bool { return now.Sub(met.at) > unplacedFor })
}

// index records which machines resolve to a group, and returns the Nodes that had
// been asked about before their machines were read.
func (f *Fleet) index(g *group, change placeholder.Membership) (placed []unplacedNode) {
	if len(change.Added)+len(change.Forgotten) == 0 {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.kept[g.id] != g {
		return nil // The group was forgotten while it was being read.
	}
	for _, key := range change.Added {
		f.owners[key] = g
		if met, ok := f.unplaced.take(key); ok {
			placed = append(placed, met)
		}
	}
	for _, key := range change.Forgotten {
		if f.owners[key] == g {
			delete(f.owners, key)
		}
	}
	return placed
}

// owner returns the group that a provider or placeholder ID points to, or nil. It
// needs f.mu for reading.
func (f *Fleet) owner(providerID string) *group {
	if id, ok := placeholder.GroupOf(providerID); ok {
		return f.groups[id]
	}
	if g := f.owners[placeholder.Key(providerID)]; g != nil && f.groups[g.id] == g {
		return g
	}
	return nil
}
