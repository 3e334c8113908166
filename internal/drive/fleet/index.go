package fleet

import (
	"cmp"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/placeholder"
)

const (
	// maxUnplaced is above the size of any cluster, and maxProviderID above any ID
	// that a cloud gives. Together they bound what callers can make us remember.
	maxUnplaced   = 10000
	maxProviderID = 1024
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

// hasAnyOf reports whether one has a provider ID of the named cloud.
func (u *unplacedNodes) hasAnyOf(cloudName string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	for key := range u.byKey {
		if strings.HasPrefix(key, cloudName+":") {
			return true
		}
	}
	return false
}

func (u *unplacedNodes) prune(now time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.byKey, func(_ string, met unplacedNode) bool { return now.Sub(met.at) > timers.Omission+timers.Loop })
}

// index records which machines resolve to a group, and returns the Nodes that had
// been asked about before their machines were read.
func (f *Fleet) index(d *driver, added, forgotten []string) (placed []unplacedNode) {
	if len(added)+len(forgotten) == 0 {
		return nil
	}
	f.names.hasNewMachines.Store(true)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.kept[d.id] != d || d.replaced.Load() {
		return nil // The group was given up while it was being read.
	}
	for _, key := range added {
		f.owners[key] = d
		if met, ok := f.unplaced.take(key); ok {
			placed = append(placed, met)
		}
	}
	for _, key := range forgotten {
		if f.owners[key] == d {
			delete(f.owners, key)
		}
	}
	return placed
}

// owner returns the group that a provider or placeholder ID points to, or nil. It
// needs f.mu for reading.
func (f *Fleet) owner(providerID string) *driver {
	if id, ok := placeholder.GroupOf(providerID); ok {
		return f.groups[id]
	}
	// A group whose machines have not been read is known by the part that their IDs share.
	key := supply.Key(providerID)
	if d := cmp.Or(f.owners[key], f.owners[key[:strings.LastIndexByte(key, '/')+1]]); d != nil && f.groups[d.id] == d {
		return d
	}
	return nil
}
