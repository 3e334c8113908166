package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
	"github.com/scaleshim/scaleshim/placeholder"
)

// conflictRetries is how often an increase starts over because the group changed
// between its read and its write.
const conflictRetries = 3

// Increase grows a group's target by delta, which is above zero, and returns once
// the cloud has accepted.
func (c *Connection) Increase(ctx context.Context, id string, delta int) error {
	g, err := c.fleet.group(id)
	if err != nil {
		return err
	}
	g.mu.Lock()
	err = g.ledger.CheckIncrease(delta)
	g.mu.Unlock()
	if err != nil {
		return err
	}
	if !g.takeTurn(ctx, nil) {
		return ctx.Err()
	}
	defer g.endTurn()

	for attempt := 0; ; attempt++ {
		err = g.increase(ctx, c.caller(), delta)
		if !errors.Is(err, cloud.ErrConflict) || attempt == conflictRetries {
			return err
		}
		if clock.Sleep(ctx, time.Duration(attempt)*rereadPause) != nil {
			return err
		}
	}
}

func (g *group) increase(ctx context.Context, caller placeholder.Caller, delta int) error {
	read, err := g.freshRead(ctx, cloud.Grow)
	if err != nil {
		return err
	}
	g.mu.Lock()
	plan, err := g.ledger.PlanIncrease(time.Now(), g.callerFor(caller), delta)
	g.unlock()
	if err != nil {
		return err
	}

	if plan.To != plan.From {
		err = g.resize(ctx, read, plan.To)
		g.logWrite(writeIncrease, err,
			"delta", delta, "from", plan.From, "to", plan.To, "adopted", plan.Adopted, "reused", plan.Reused)
	} else {
		g.log.Info("increase met by capacity in flight", "delta", delta, "adopted", plan.Adopted, "reused", plan.Reused)
	}

	g.mu.Lock()
	defer g.unlock()
	switch refusal, refused := errors.AsType[*cloud.Failure](err); {
	case err == nil:
		g.ledger.Increased(time.Now(), plan)
	case refused:
		g.ledger.Refused(refusal, delta)
	case errors.Is(err, cloud.ErrAmbiguous):
		g.ledger.Doubt(time.Now(), plan.To)
		g.recheck = true
	}
	return err
}
