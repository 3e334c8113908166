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

// increase is the job for one attempt at an increase.
func (g *group) increase(r *request) {
	read, err := g.readToGrow(r)
	var (
		plan    placeholder.Increase
		assumed bool
	)
	g.locked(func(now time.Time) {
		if r.answered {
			err = r.err
		} else if err == nil {
			plan, err = g.ledger.PlanIncrease(now, g.callerFor(r.caller), r.delta)
		}
		if err != nil {
			g.conclude(now, r, err)
			return
		}
		r.assume = func(now time.Time) {
			g.ledger.Increased(now, plan)
			assumed = true
		}
	})
	if err != nil {
		return
	}

	event := Event{Kind: IncreaseMet, Write: Write{
		Kind: WriteIncrease, From: plan.From, To: plan.To, Delta: r.delta, Adopted: plan.Adopted, Reused: plan.Reused,
	}}
	if plan.To != plan.From {
		event.Kind, event.Err = Wrote, g.resize(r.ctx, read, event.Write)
	}
	g.locked(func(now time.Time) {
		g.emit(event)
		if refusal, refused := errors.AsType[*cloud.Failure](event.Err); refused && refusal.Class == cloud.OutOfResources && r.failsInSlots && !r.answered {
			r.assume(now)
			g.answer(r, nil)
		}
		g.recordIncrease(now, plan, event, assumed)
		g.conclude(now, r, event.Err)
	})
}

// readToGrow needs no cloud for an increase that only adopts, so that a cloud which is
// down does not send a restarted autoscaler to another group.
func (g *group) readToGrow(r *request) (cloud.Group, error) {
	if query(g, func(now time.Time) int { return g.toBuy(now, r) }) <= 0 {
		return query(g, func(time.Time) cloud.Group { return g.last }), nil
	}
	read, err := g.freshRead(r.ctx, cloud.Grow)
	if err != nil {
		return read, err
	}
	// The write may overwrite a larger size that the read did not show yet. Growth does
	// not depend on the permission to guard against that.
	switch _, err = g.protect(r.ctx, read); {
	case isRefusal(err):
		err = nil
	case err == nil:
		err = query(g, func(time.Time) error { return g.ledger.CheckGrowth() })
	}
	return read, err
}

// recordIncrease takes in a write's outcome. assumed says that the caller has been told
// that it succeeded. It runs under locked.
func (g *group) recordIncrease(now time.Time, plan placeholder.Increase, write Event, assumed bool) {
	refusal, hasReason := errors.AsType[*cloud.Failure](write.Err)
	switch {
	case errors.Is(write.Err, cloud.ErrAmbiguous):
		g.ledger.MayHaveIncreased(now, plan)
		g.poll.once = true
	case assumed && write.Kind == Wrote:
		if write.Err != nil && !hasReason {
			refusal = &cloud.Failure{Code: "WriteFailed", Message: brief(write.Err), Class: cloud.Other}
		}
		g.ledger.Answered(now, plan, refusal)
	case assumed:
	case write.Err == nil:
		g.ledger.Increased(now, plan)
	case hasReason:
		g.ledger.Refused(refusal, write.Write.Delta)
	}
}
