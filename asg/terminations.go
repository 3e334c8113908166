package asg

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// rememberFor is how long a termination is remembered. An instance that is live after that,
// long after reads have caught up, was not terminated or has come back from a warm pool.
const rememberFor = 3 * staleFor

// terminations are the instances for which a termination has been sent. AWS may
// lower the size again for a second one, and then ends a machine of its own choice.
type terminations struct {
	mu   sync.Mutex
	sent map[string]termination
}

type termination struct {
	accepted bool
	// until is zero while the call is under way.
	until time.Time
}

// begin claims the right to terminate an instance. If it succeeds, end must follow.
func (t *terminations) begin(id string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch earlier, sent := t.sent[id]; {
	case earlier.accepted:
		return fmt.Errorf("%w: %s is being terminated already", cloud.ErrNotFound, id)
	case sent:
		return fmt.Errorf("%w: an earlier request may have terminated %s; try again in %v", cloud.ErrConflict, id, rememberFor)
	}
	if t.sent == nil {
		t.sent = map[string]termination{}
	}
	t.sent[id] = termination{}
	return nil
}

func (t *terminations) end(id string, outcome error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case outcome == nil:
		t.sent[id] = termination{accepted: true, until: time.Now().Add(rememberFor)}
	case errors.Is(outcome, cloud.ErrAmbiguous):
		t.sent[id] = termination{until: time.Now().Add(rememberFor)}
	default:
		delete(t.sent, id)
	}
}

func (t *terminations) expire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(t.sent, func(_ string, e termination) bool { return !e.until.IsZero() && now.After(e.until) })
}
