package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
	"github.com/scaleshim/scaleshim/placeholder"
)

func (g *group) sendStart(ctx context.Context, read cloud.Group, machines []cloud.Machine, reason string) (err error) {
	g.send(ctx, false, func(ctx context.Context) { err = g.fleet.parker().Start(ctx, read, machines) })
	g.locked(func(time.Time) {
		for _, m := range machines {
			g.emit(Event{Kind: Wrote, Write: Write{Kind: WriteStart}, Machine: m.ProviderID, Reason: reason, Err: err})
		}
		g.poll.once = true
	})
	return err
}

// start is the first write of an increase that has parked machines to start (rule "starts").
// It reports whether the increase goes on. From then on its caller must not get an error, or
// it would buy those machines again elsewhere.
func (g *group) start(read cloud.Group, a *attempt) (goesOn bool) {
	err := g.sendStart(a.request.ctx, read, a.plan.Start, "scale-up")
	g.locked(func(now time.Time) {
		if goesOn = wasSent(err); goesOn {
			a.assume(now)
			return
		}
		refusal, hasReason := errors.AsType[*cloud.Failure](err)
		if hasReason && a.failsInSlots(refusal) {
			a.assume(now)
		}
		if a.assumed || isRefusal(err) {
			g.ledger.StartRefused(now, a.plan, asFailure(err))
		}
		switch {
		case a.assumed:
			if a.plan.To != a.plan.From {
				g.ledger.Answered(now, a.plan, asFailure(err))
			}
			err = nil
		case hasReason && refusal.Class == cloud.OutOfResources:
			g.ledger.Refused(refusal, a.request.delta)
		case isRefusal(err):
			err = fmt.Errorf("%w: starting parked machines: %s", cloud.ErrConflict, brief(err)) // The next attempt buys.
		}
		g.conclude(now, a.request, err)
	})
	return goesOn
}

// resizeAfterStart adds the rest of an increase to a size that it reads afresh, since the
// start has changed the group.
func (g *group) resizeAfterStart(ctx context.Context, write Write) (err error) {
	ctx = context.WithoutCancel(ctx)
	for attempt := 0; ; attempt++ {
		reading := g.peek(ctx, cloud.Check)
		if err = reading.Err; err == nil {
			err = g.resize(ctx, reading.Group, Write{From: reading.Group.Desired, To: reading.Group.Desired + write.To - write.From})
		}
		if attempt == rereads || reading.Err == nil && !mayPass(err) {
			return err
		}
		_ = clock.Sleep(ctx, rereadPause)
	}
}

// startAgain is the job for starts that the cloud accepted and then dropped.
func (g *group) startAgain(ctx context.Context) {
	read, err := g.freshRead(ctx, cloud.Grow)
	machines := query(g, func(time.Time) []cloud.Machine { return g.ledger.DroppedStarts() })
	if err != nil || len(machines) == 0 {
		return
	}
	if err := g.sendStart(ctx, read, machines, "the cloud dropped an earlier start"); wasSent(err) || isRefusal(err) {
		g.locked(func(time.Time) { g.ledger.StartedAgain(machines) })
	}
}

// checkNodesToStart looks at the Nodes of the parked machines that an increase would start.
func (g *group) checkNodesToStart(r *request) {
	g.checkNodes(r.ctx, query(g, func(now time.Time) []placeholder.NodeQuery { return g.ledger.NodesToStart(now, g.toBuy(now, r)) }))
}
