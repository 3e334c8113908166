package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

// Increase grows a group's target by delta, which is above zero, and returns once
// the cloud has accepted, or just before the deadline if it has been asked by then.
func (c *Connection) Increase(ctx context.Context, id string, delta int) error {
	g, err := c.fleet.group(id)
	if err != nil {
		return err
	}
	r := c.newRequest(ctx)
	r.delta = delta
	c.noteIncrease()
	fallingBack := r.caller.IsClient() && c.fleet.fallingBack(g)
	r.failsInSlots = fallingBack && c.IsCurrentAutoscaler()
	g.locked(func(now time.Time) {
		g.window.noteIncrease(r.caller)
		if err := g.ledger.CheckIncrease(g.toBuy(now, r)); err != nil {
			g.answer(r, err)
			return
		}
		g.enqueue(r)
	})
	if err = g.await(r); err == nil && fallingBack {
		c.expectVerdict(g)
	}
	return err
}

// toBuy is the part of an increase that is not in flight already. It runs under locked.
func (g *group) toBuy(now time.Time, r *request) int {
	return r.delta - g.ledger.Adoptable(now, g.callerFor(r.caller))
}

// attempt is one try at an increase.
type attempt struct {
	group   *group
	request *request
	plan    placeholder.Increase
	// assumed says that the ledger has recorded the plan as done before the cloud has
	// answered, and that the caller gets no error.
	assumed bool
}

// assume runs under locked.
func (a *attempt) assume(now time.Time) {
	if !a.assumed {
		a.group.ledger.Increased(now, a.plan)
	}
	a.assumed = true
}

func (a *attempt) failsInSlots(refusal *cloud.Failure) bool {
	return refusal.Class == cloud.OutOfResources && a.request.failsInSlots && !a.request.answered
}

// increase is the job for one attempt at an increase.
func (g *group) increase(r *request) {
	read, flagged, err := g.readToGrow(r)
	a := &attempt{group: g, request: r}
	g.locked(func(now time.Time) {
		if r.answered {
			err = r.err
		} else if err == nil {
			a.plan, err = g.ledger.PlanIncrease(now, g.callerFor(r.caller), r.delta)
		}
		if err == nil && flagged {
			err = g.ledger.CheckGrowth(a.plan)
		}
		if err != nil {
			g.conclude(now, r, err)
			return
		}
		r.assume = a.assume
	})
	plan, starts := a.plan, len(a.plan.Start) > 0
	if err != nil || starts && !g.start(read, a) {
		return
	}

	event := Event{Kind: IncreaseMet, Write: Write{
		Kind: WriteIncrease, From: plan.From, To: plan.To, Delta: r.delta, Adopted: plan.Adopted, Reused: plan.Reused,
	}}
	switch {
	case plan.To == plan.From:
	case starts:
		event.Kind, event.Err = Wrote, g.resizeAfterStart(r.ctx, event.Write)
	default:
		event.Kind, event.Err = Wrote, g.resize(r.ctx, read, event.Write)
	}
	g.locked(func(now time.Time) {
		if event.Kind == Wrote || !starts {
			g.emit(event)
		}
		if refusal, refused := errors.AsType[*cloud.Failure](event.Err); refused && a.failsInSlots(refusal) {
			a.assume(now)
		}
		if g.recordIncrease(now, a, event); a.assumed {
			g.answer(r, nil)
		}
		g.conclude(now, r, event.Err)
	})
}

// readToGrow needs no cloud for an increase that only adopts, so that a cloud which is
// down does not send a restarted autoscaler to another group. flagged says that any
// protection flags are in place.
func (g *group) readToGrow(r *request) (read cloud.Group, flagged bool, err error) {
	if query(g, func(now time.Time) int { return g.toBuy(now, r) }) <= 0 {
		return query(g, func(time.Time) cloud.Group { return g.last }), false, nil
	}
	if read, err = g.freshRead(r.ctx, cloud.Grow); err != nil {
		return read, false, err
	}
	g.checkNodesToStart(r)
	// The write may overwrite a larger size that the read did not show yet. Growth does
	// not depend on the permission to guard against that.
	if _, err = g.protect(r.ctx, read); isRefusal(err) {
		return read, false, nil
	}
	return read, true, err
}

// recordIncrease takes in a write's outcome. It runs under locked.
func (g *group) recordIncrease(now time.Time, a *attempt, write Event) {
	refusal, hasReason := errors.AsType[*cloud.Failure](write.Err)
	switch {
	case errors.Is(write.Err, cloud.ErrAmbiguous):
		g.ledger.MayHaveIncreased(now, a.plan)
		g.poll.once = true
	case a.assumed && write.Kind == Wrote:
		g.ledger.Answered(now, a.plan, asFailure(write.Err))
	case a.assumed:
	case write.Err == nil:
		g.ledger.Increased(now, a.plan)
	case hasReason:
		g.ledger.Refused(refusal, write.Write.Delta)
	}
}

// asFailure makes a write's error fit for a placeholder.
func asFailure(err error) *cloud.Failure {
	if refusal, hasReason := errors.AsType[*cloud.Failure](err); hasReason || err == nil {
		return refusal
	}
	return &cloud.Failure{Code: "WriteFailed", Message: brief(err), Class: cloud.Other}
}
