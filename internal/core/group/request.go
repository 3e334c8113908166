package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/capacity"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/placeholder"
)

var errNotSent = fmt.Errorf("%w: the cloud was too slow for the write to be sent in time", context.DeadlineExceeded)

// Request is a caller's wish to change the group. It has a Delta, or Nodes. It gets one Answer,
// before its deadline (rule "answer in time").
type Request struct {
	ID     uint64
	Caller placeholder.Caller
	// Delta grows the target, or if negative releases placeholders.
	Delta int
	Nodes []placeholder.Node
	// Unplaced says that the cluster has Nodes of this cloud that belong to no known machine.
	Unplaced bool
	// Deadline is zero if there is none.
	Deadline time.Time
	// FailsInSlots says to report a refusal for lack of resources on placeholders. An error
	// would send the autoscaler to sleep for a scan interval (rule "the verdict").
	FailsInSlots bool
}

// Abandoned is a request whose caller has gone. Nothing more is sent for it.
type Abandoned struct {
	ID  uint64
	Err error
}

// Answer ends a request.
type Answer struct {
	ID  uint64
	Err error
}

type request struct {
	Request
	// Nothing is sent for it after by. What is under way then has until answerAt to fail.
	arrived, by, answerAt time.Time
	// read says that the group has been read since it arrived, or since its last attempt.
	read bool
	// lastErr is why the last attempt failed.
	lastErr error

	increase
	deletion
}

func (asked Request) apply(g *Group, env Env) {
	now := env.Now
	deadline := cmp.Or(asked.Deadline, now.Add(timers.Call))
	// The answer needs time for its way back.
	margin := min(deadline.Sub(now)/10, timers.Moment)
	r := &request{Request: asked, arrived: now, by: deadline.Add(-margin), answerAt: deadline.Add(-margin / 2)}
	g.requests = append(g.requests, r)
	switch {
	case r.Delta < 0:
		released, err := g.view.Decrease(r.Caller, -r.Delta)
		g.released(now, r, released, news.Event{Reason: "target decreased", Write: news.Write{Delta: r.Delta}})
		g.answer(r, err)
	case r.Delta == 0:
		g.beginDelete(now, r)
	}
}

func (a Abandoned) apply(g *Group, _ Env) {
	if i := slices.IndexFunc(g.requests, func(r *request) bool { return r.ID == a.ID }); i >= 0 {
		g.answer(g.requests[i], a.Err)
	}
}

// answer ends a request, unless it has ended already. With an error, what it has not sent never is.
func (g *Group) answer(r *request, err error) {
	i := slices.Index(g.requests, r)
	if i < 0 {
		return
	}
	g.requests = slices.Delete(g.requests, i, i+1)
	g.effects.Answers = append(g.effects.Answers, Answer{r.ID, err})
	if err == nil {
		return
	}
	g.cancelRemovals(r.pendingKeys())
	if g.growing == r && !g.isSent(r) {
		g.capacity.CancelPurchase()
		g.growing = nil
	}
}

// fail ends one attempt. An error makes the autoscaler back off, so what may pass is waited out.
// It reports whether there will be another attempt.
func (r *request) fail(now time.Time, err error) (triesAgain bool) {
	r.lastErr = err
	if throttled, ok := errors.AsType[cloud.ThrottledError](err); ok {
		now = clock.Later(now, throttled.Until)
	}
	return cloud.MayPass(err) && now.Before(r.by)
}

// requestsRead follows a read for the requests. It also serves those that arrived meanwhile.
func (g *Group) requestsRead(env Env, believed bool, err error) {
	for _, r := range slices.Clone(g.requests) {
		r.read = r.read || believed
		if err == nil || g.isSent(r) || r.committed {
			continue
		}
		if failure := fmt.Errorf("reading the group first: %w", err); !r.fail(env.Now, failure) {
			g.answer(r, failure)
		}
	}
}

// advanceRequests reports whether it has changed anything. It stops at the first change, so that
// each request is judged by what the one before has left.
func (g *Group) advanceRequests(alarm *clock.Alarm, env Env) (changed bool) {
	if g.expirePurchase(alarm, env) {
		return true
	}
	for _, r := range slices.Clone(g.requests) {
		awaitsRead := !r.read && g.growing != r
		isUnplannedDelete := r.Delta == 0 && r.pending == nil
		switch {
		case alarm.Due(r.answerAt):
			g.answerInTime(env, r)
			return true
		case !env.Now.Before(r.by):
			// It is too late to send anything more.
		case r.Delta > 0 && g.advanceIncrease(alarm, env, r):
			return true
		case awaitsRead && g.turns.Urgent.HeldUp(r.by) != nil:
			// The cloud has asked for a pause that outlasts the request.
			g.answer(r, g.turns.Urgent.HeldUp(r.by))
			return true
		case isUnplannedDelete && r.read:
			g.planDelete(env, r)
		case isUnplannedDelete:
			g.call(g.turns.Read(alarm, cloud.Grow))
		}
	}
	return false
}

// answerInTime is for a request whose deadline is near. The autoscaler takes a timeout for a failure,
// and would buy elsewhere, or let pods onto a node that is dying. So a write that has been sent by
// now counts as done, and one that has not never will be.
func (g *Group) answerInTime(env Env, r *request) {
	switch {
	case g.growing == r && g.capacity.Progress().HeldUp:
		// The cloud is well, and the write follows within seconds. An error would cost a backoff.
		g.extendPurchase(env, r)
		g.commit(env, r)
		g.answer(r, nil)
	case !g.isSent(r):
		g.answer(r, r.explain(cmp.Or(r.lastErr, errNotSent)))
	case !r.Caller.IsClient() && !g.turns.IsWriting() && !r.committed:
		// A person is better served by the truth.
		g.answer(r, fmt.Errorf("%w: the cloud gave no answer, and does not show the write yet", cloud.ErrAmbiguous))
	case r.Delta > 0:
		g.commit(env, r)
		g.answer(r, nil)
	default:
		g.promiseDelete(env.Now, r)
	}
}

// isSent reports whether all that the request still waits for has been sent.
func (g *Group) isSent(r *request) bool {
	if r.Delta > 0 {
		return g.growing == r && (g.purchaseStage() == capacity.Sent || r.starting || r.committed)
	}
	anyUnsent := slices.ContainsFunc(r.pendingKeys(), func(key string) bool { return !g.orders.IsSent(key) })
	return r.pending != nil && !anyUnsent && r.failed == 0
}

// released writes off the slots that a request has closed.
func (g *Group) released(now time.Time, r *request, released placeholder.Released, event news.Event) {
	g.lead = lead{caller: r.Caller, until: now.Add(timers.Loop), waits: true}
	if released.Slots > 0 {
		event.Kind = news.Released
		event.Count = released.Slots
		g.emit(event)
		g.release(now, released.Open)
	}
}

func (g *Group) release(now time.Time, slots int) {
	g.lot.Release(slots - g.capacity.Release(now, slots))
}
