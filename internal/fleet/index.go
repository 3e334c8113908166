package fleet

import (
	"maps"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/placeholder"
)

const (
	// maxStrangers is above the size of any cluster, and maxProviderID above any ID
	// that a cloud gives. Together they bound what callers can make us remember.
	maxStrangers  = 10000
	maxProviderID = 1024
	// strangerFor is well above the time between two listings of the cloud.
	strangerFor = 10 * time.Minute
)

// strangers are real Nodes for which we knew no machine. A Node can join before a
// reading shows its machine, and has registered all the same (rule 3).
type strangers struct {
	mu    sync.Mutex
	byKey map[string]stranger
}

type stranger struct {
	node   placeholder.Node
	caller placeholder.Caller
	at     time.Time
}

func (s *strangers) remember(key string, met stranger) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey == nil {
		s.byKey = make(map[string]stranger)
	}
	if _, known := s.byKey[key]; known || (len(s.byKey) < maxStrangers && len(key) <= maxProviderID) {
		s.byKey[key] = met
	}
}

func (s *strangers) take(key string) (stranger, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	met, ok := s.byKey[key]
	delete(s.byKey, key)
	return met, ok
}

func (s *strangers) prune(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.byKey, func(_ string, met stranger) bool { return now.Sub(met.at) > strangerFor })
}

// index records which machines resolve to a group. It needs f.mu and g.mu.
func (f *Fleet) index(g *group, change placeholder.Membership) {
	if f.groups[g.id] != g {
		return // The group was dropped while it was being read.
	}
	for _, key := range change.Added {
		f.owners[key] = g
		if met, ok := f.strangers.take(key); ok {
			g.ledger.Resolve(time.Now(), met.caller, met.node)
		}
	}
	for _, key := range change.Forgotten {
		if f.owners[key] == g {
			delete(f.owners, key)
		}
	}
}

// owner returns the group that a provider or placeholder ID points to, or nil. It
// needs f.mu for reading.
func (f *Fleet) owner(providerID string) *group {
	if id, ok := placeholder.GroupOf(providerID); ok {
		return f.groups[id]
	}
	return f.owners[placeholder.Key(providerID)]
}
