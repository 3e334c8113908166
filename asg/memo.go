package asg

import (
	"context"
	"maps"
	"sync"
	"time"
)

// memo shares a lookup between the groups that need it. An error reaches those who
// are waiting for it, and is not kept.
type memo[K comparable, V any] struct {
	keepFor time.Duration

	mu      sync.Mutex
	entries map[K]*memoEntry[V]
}

type memoEntry[V any] struct {
	expires time.Time
	// done is closed once value and err are set.
	done  chan struct{}
	value V
	err   error
}

func (m *memo[K, V]) get(ctx context.Context, key K, lookUp func() (V, error)) (V, error) {
	entry, isNew := m.claim(key)
	if isNew {
		if entry.value, entry.err = lookUp(); entry.err != nil {
			m.mu.Lock()
			delete(m.entries, key)
			m.mu.Unlock()
		}
		close(entry.done)
	}
	select {
	case <-entry.done:
		return entry.value, entry.err
	case <-ctx.Done():
		var none V
		return none, ctx.Err()
	}
}

func (m *memo[K, V]) claim(key K) (entry *memoEntry[V], isNew bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if entry = m.entries[key]; entry != nil && now.Before(entry.expires) {
		return entry, false
	}
	if m.entries == nil {
		m.entries = map[K]*memoEntry[V]{}
	}
	maps.DeleteFunc(m.entries, func(_ K, e *memoEntry[V]) bool { return !now.Before(e.expires) })
	entry = &memoEntry[V]{expires: now.Add(m.keepFor), done: make(chan struct{})}
	m.entries[key] = entry
	return entry, true
}
