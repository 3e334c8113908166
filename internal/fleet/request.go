package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
	"github.com/scaleshim/scaleshim/placeholder"
)

const (
	// usualPatience is how long a request that has no deadline is tried for.
	usualPatience = 10 * time.Second
	// A request is answered a tenth of its time early, or maxLead if that is less.
	maxLead = time.Second
	// The pause between two attempts grows by rereadPause each time, up to maxRetryPause.
	maxRetryPause = 2 * time.Second
)

// request is a caller's wish to grow a group or to delete machines.
type request struct {
	ctx    context.Context
	conn   *Connection
	caller placeholder.Caller
	// An increase has a delta, and a delete has nodes.
	delta int
	nodes []placeholder.Node
	// failsInSlots says to report a refusal for lack of resources on placeholders. An error
	// would send the autoscaler to sleep for a scan interval (rule "the verdict").
	failsInSlots bool
	// retryUntil is the last time at which an attempt may begin.
	retryUntil time.Time

	// The rest is reached through the group's locked.
	attempts  int
	notBefore time.Time
	// lastErr is why the last attempt failed.
	lastErr error
	// assume is set while the request's write is under way, and records it as done.
	assume func(now time.Time)
	// removals are those under way on which the request depends.
	removals []*removal
	// answered says that err is final, and done is closed to tell the caller.
	answered bool
	done     chan struct{}
	err      error
}

func (c *Connection) newRequest(ctx context.Context) *request {
	r := &request{ctx: ctx, conn: c, caller: c.caller(), done: make(chan struct{}), retryUntil: time.Now().Add(usualPatience)}
	if deadline, limited := ctx.Deadline(); limited {
		r.retryUntil = deadline.Add(-min(time.Until(deadline)/10, maxLead))
	}
	return r
}

func (r *request) isDelete() bool { return r.delta == 0 }

// enqueue runs under locked.
func (g *group) enqueue(r *request) {
	g.queue.requests = append(g.queue.requests, r)
	g.queue.waiting.cutShort(forBudget)
	g.wakeWriter.send()
}

// await returns the request's answer, and does so before its deadline (rule "answer in
// time"). The autoscaler takes a timeout for a failure, and would buy elsewhere, or let
// pods onto a node that is dying. So a write that has been sent by then counts as done,
// and one that has not never will be.
func (g *group) await(r *request) error {
	var almostLate <-chan time.Time
	if _, limited := r.ctx.Deadline(); limited {
		almostLate = time.After(time.Until(r.retryUntil))
	}
	select {
	case <-r.done:
	case <-r.ctx.Done():
		g.locked(func(time.Time) { g.answer(r, r.ctx.Err()) })
	case <-almostLate:
		g.locked(func(now time.Time) {
			if r.assume == nil || r.answered {
				g.answer(r, cmp.Or(r.lastErr, errNotSent))
				return
			}
			r.assume(now)
			g.answer(r, nil)
		})
	}
	return r.err
}

var errNotSent = fmt.Errorf("%w: the cloud was too slow for the write to be sent in time", context.DeadlineExceeded)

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
			removal.lose(r)
		}
	}
}

// conclude ends one attempt at a request, with its answer or with another attempt. A
// refusal makes the autoscaler back off, so what may pass is waited out. It runs under
// locked.
func (g *group) conclude(now time.Time, r *request, err error) {
	r.assume, r.removals, r.lastErr = nil, nil, err
	r.notBefore = now.Add(min(time.Duration(r.attempts)*rereadPause, maxRetryPause))
	if throttled, ok := errors.AsType[cloud.ThrottledError](err); ok {
		r.notBefore = clock.Later(r.notBefore, throttled.Until)
	}
	if r.attempts++; !mayPass(err) || r.ctx.Err() != nil || r.notBefore.After(r.retryUntil) {
		g.answer(r, err)
	}
}

// mayPass reports whether an attempt had no effect, and the next may do better.
func mayPass(err error) bool {
	// A write is cancelled only to make way for a repair.
	passing := []error{cloud.ErrThrottled, cloud.ErrConflict, placeholder.ErrUnsettled, context.Canceled}
	return !errors.Is(err, cloud.ErrAmbiguous) && slices.ContainsFunc(passing, func(target error) bool { return errors.Is(err, target) })
}
