// Package cache shares the answer to a slow lookup between the groups that need it.
package cache

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"
)

// errPanicked is what those who waited for a lookup get if it panics. The panic itself
// goes on to the caller that ran the lookup.
var errPanicked = errors.New("the lookup panicked")

// Cache runs one lookup at a time for each key. It must not be copied once it is in use.
type Cache[K comparable, V any] struct {
	// KeepFor is how long an answer is kept.
	KeepFor time.Duration
	// KeepErrorsFor lets callers that come one after another share one failed lookup.
	KeepErrorsFor time.Duration

	mu      sync.Mutex
	answers map[K]answer[V]
	// attempts has the lookups that are running, and those that have lately failed.
	attempts map[K]*attempt[V]
}

type answer[V any] struct {
	value V
	at    time.Time
}

type attempt[V any] struct {
	// done is closed once the other fields are final.
	done chan struct{}
	answer[V]
	err error
	// abandoned says that it failed because its caller gave up, which tells others nothing.
	abandoned bool
}

// Get returns the key's answer, and calls lookUp if there is none.
func (c *Cache[K, V]) Get(ctx context.Context, key K, lookUp func() (V, error)) (V, error) {
	return c.GetFresh(ctx, key, c.KeepFor, lookUp)
}

// GetFresh is Get for a caller that wants an answer younger than maxAge. If the lookup
// fails, the older answer stays for others.
func (c *Cache[K, V]) GetFresh(ctx context.Context, key K, maxAge time.Duration, lookUp func() (V, error)) (V, error) {
	for {
		value, a, isNew := c.claim(key, maxAge)
		if a == nil {
			return value, nil
		}
		if isNew {
			c.run(ctx, key, a, lookUp)
			return a.value, a.err
		}
		select {
		case <-ctx.Done():
			return value, ctx.Err()
		case <-a.done:
			if !a.abandoned {
				return a.value, a.err
			}
		}
	}
}

// claim returns a value, or else an attempt. The caller must run one that is new.
func (c *Cache[K, V]) claim(key K, maxAge time.Duration) (value V, a *attempt[V], isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept, found := c.answers[key]; found && time.Since(kept.at) < min(maxAge, c.KeepFor) {
		return kept.value, nil, false
	}
	maps.DeleteFunc(c.answers, func(_ K, kept answer[V]) bool { return time.Since(kept.at) >= c.KeepFor })
	maps.DeleteFunc(c.attempts, func(_ K, a *attempt[V]) bool { return a.err != nil && time.Since(a.at) >= c.KeepErrorsFor })
	if a := c.attempts[key]; a != nil {
		return value, a, false
	}
	if c.attempts == nil {
		c.answers, c.attempts = map[K]answer[V]{}, map[K]*attempt[V]{}
	}
	c.attempts[key] = &attempt[V]{done: make(chan struct{})}
	return value, c.attempts[key], true
}

func (c *Cache[K, V]) run(ctx context.Context, key K, a *attempt[V], lookUp func() (V, error)) {
	var value V
	err := errPanicked
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		a.value, a.at, a.err, a.abandoned = value, time.Now(), err, err != nil && ctx.Err() != nil
		if err == nil {
			c.answers[key] = a.answer
		}
		if err == nil || a.abandoned {
			delete(c.attempts, key)
		}
		close(a.done)
	}()
	value, err = lookUp()
}
