package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

// conflictRetries is how often a request starts over because the group changed
// between its read and its write.
const conflictRetries = 3

// request is a caller's wish to grow a group or to delete machines.
type request struct {
	ctx    context.Context
	conn   *Connection
	caller placeholder.Caller
	// An increase has a delta, and a delete has nodes.
	delta int
	nodes []placeholder.Node

	// The rest is reached through the group's locked.
	attempts  int
	notBefore time.Time
	// removals are those under way on which the request depends.
	removals []*removal
	// answered says that err is final, and done is closed to tell the caller.
	answered bool
	done     chan struct{}
	err      error
}

func (c *Connection) newRequest(ctx context.Context) *request {
	return &request{ctx: ctx, conn: c, caller: c.caller(), done: make(chan struct{})}
}

func (r *request) isDelete() bool { return r.delta == 0 }

// enqueue runs under locked.
func (g *group) enqueue(r *request) {
	g.queue.requests = append(g.queue.requests, r)
	g.queue.waiting.cutShort(forBudget)
	g.wakeWriter.send()
}

// await returns the request's answer. A request whose call ends first is dropped,
// unless its write has been sent (rule "one writer").
func (g *group) await(r *request) error {
	select {
	case <-r.done:
	case <-r.ctx.Done():
		g.locked(func(time.Time) { g.answer(r, r.ctx.Err()) })
	}
	return r.err
}

// answer ends a request, unless it has ended already. It runs under locked.
func (g *group) answer(r *request, err error) {
	if r.answered {
		return
	}
	r.answered, r.err = true, err
	g.outbox.answers = append(g.outbox.answers, r)
	g.queue.requests = slices.DeleteFunc(g.queue.requests, func(other *request) bool { return other == r })
	if err != nil {
		for _, removal := range r.removals {
			removal.loseRequest()
		}
	}
}

// conclude ends one attempt at a request, with its answer or with another attempt.
// It runs under locked.
func (g *group) conclude(now time.Time, r *request, err error) {
	r.removals = nil
	if r.isDelete() || !errors.Is(err, cloud.ErrConflict) || r.attempts == conflictRetries {
		g.answer(r, err)
		return
	}
	r.notBefore = now.Add(time.Duration(r.attempts) * rereadPause)
	r.attempts++
}
