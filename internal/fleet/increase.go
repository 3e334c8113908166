package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

// Increase grows a group's target by delta, which is above zero, and returns once
// the cloud has accepted.
func (c *Connection) Increase(ctx context.Context, id string, delta int) error {
	g, err := c.fleet.group(id)
	if err != nil {
		return err
	}
	r := c.newRequest(ctx)
	r.delta = delta
	g.locked(func(time.Time) {
		if err = g.ledger.CheckIncrease(delta); err == nil {
			g.enqueue(r)
		}
	})
	if err != nil {
		return err
	}
	return g.await(r)
}

// increase is the job for one attempt at an increase.
func (g *group) increase(r *request) {
	var plan placeholder.Increase
	read, err := g.freshRead(r.ctx, cloud.Grow)
	if err == nil {
		g.locked(func(now time.Time) { plan, err = g.ledger.PlanIncrease(now, g.callerFor(r.caller), r.delta) })
	}
	if err != nil {
		g.locked(func(now time.Time) { g.conclude(now, r, err) })
		return
	}

	event := Event{Kind: IncreaseMet, Write: Write{
		Kind: WriteIncrease, From: plan.From, To: plan.To, Delta: r.delta, Adopted: plan.Adopted, Reused: plan.Reused,
	}}
	if plan.To != plan.From {
		err = g.resize(r.ctx, read, event.Write)
		event.Kind, event.Err = Wrote, err
	}
	g.locked(func(now time.Time) {
		g.emit(event)
		switch refusal, refused := errors.AsType[*cloud.Failure](err); {
		case err == nil:
			g.ledger.Increased(now, plan)
		case refused:
			g.ledger.Refused(refusal, r.delta)
		case errors.Is(err, cloud.ErrAmbiguous):
			g.ledger.Doubt(now, plan.To)
			g.poll.once = true
		}
		g.conclude(now, r, err)
	})
}
