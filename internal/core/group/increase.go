package group

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/capacity"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/placeholder"
)

// increase is one attempt at a request to grow. It first starts parked machines, and then buys the rest.
type increase struct {
	plan placeholder.Increase
	// start is the call for the parked machines, and starting says that it is under way.
	start    supply.Call
	starting bool
	// committed says that the view has the plan's slots. From then on the caller must not get an error,
	// or it would buy those machines again elsewhere. What fails becomes the error of the slots.
	committed bool
	split     split
}

func (i *increase) toBuy() int { return i.plan.Added - len(i.start.Machines) - i.split.got }

// advanceIncrease reports whether it has changed anything. One that only adopts needs no cloud, so
// that a cloud which is down does not send a restarted autoscaler to another group.
func (g *Group) advanceIncrease(alarm *clock.Alarm, env Env, r *request) (changed bool) {
	if g.growing == r {
		return false
	}
	now := env.Now
	g.view.NoteIncreaseAsked(r.Caller)
	added, err := g.view.CheckIncrease(now, r.Caller, r.Delta)
	if err == nil && added > 0 && !g.isReadyToGrow(alarm, r, added) {
		return false
	}
	if err == nil && added > 0 && g.last.Pause.ScaleUp {
		err = ErrPaused
	}
	if err == nil {
		r.plan, err = g.view.PlanIncrease(now, r.Caller, r.Delta)
	}
	switch {
	case errors.Is(err, placeholder.ErrFrozen):
		g.view.Refused(&cloud.Failure{Code: cloud.LaunchSuspended, Message: g.last.Frozen, Class: cloud.Other}, added)
		g.answer(r, err)
	case errors.Is(err, placeholder.ErrOwedBackoff):
		g.view.BackoffForced(r.plan)
		g.answer(r, err)
	case err != nil:
		g.answer(r, err)
	case added == 0:
		g.view.Increased(now, r.plan)
		g.emit(news.Event{Kind: news.IncreaseMet, Write: news.Write{Kind: news.WriteIncrease, Delta: r.Delta, Adopted: r.plan.Adopted}})
		g.answer(r, nil)
	default:
		g.growing = r
		r.start = g.lot.Start(now, added)
		r.starting = g.call(r.start)
		if !r.starting {
			g.buy(r)
		}
	}
	return true
}

// buy makes one attempt at what the increase cannot get by starting parked machines.
func (g *Group) buy(r *request) {
	g.capacity.Buy(capacity.Purchase{Slots: r.toTry(), By: r.by, Asked: r.Delta, Adopted: r.plan.Adopted})
}

// extendPurchase is for an increase whose caller will not wait for the purchase.
func (g *Group) extendPurchase(env Env, r *request) {
	r.by = clock.Later(r.by, env.Now.Add(timers.Write))
	g.buy(r)
}

func (g *Group) purchaseStage() capacity.Stage { return g.capacity.Progress().Purchase }

// isReadyToGrow hands out the read or the look at Nodes that the increase has to wait for.
func (g *Group) isReadyToGrow(alarm *clock.Alarm, r *request, added int) bool {
	if g.growing != nil {
		return false
	}
	if !r.read || !g.turns.IsFresh(alarm.Now, cloud.Grow) {
		g.call(g.turns.Read(alarm, cloud.Grow))
		return false
	}
	look, waits := g.lot.LookBeforeStart(alarm.Now, r.arrived, added)
	g.call(look)
	return !waits
}

// commit opens the plan's slots, whatever the cloud is yet to say.
func (g *Group) commit(env Env, r *request) {
	if r.committed {
		return
	}
	r.committed = true
	g.view.Increased(env.Now, r.plan)
	g.lot.WantStarts(r.start)
	if len(r.start.Machines) > 0 && r.toBuy() > 0 {
		g.extendPurchase(env, r)
	}
	g.capacity.PromisePurchase()
}

// started follows the call that starts the increase's parked machines.
func (g *Group) started(env Env, r *request, err error) {
	r.starting = false
	if cloud.WasSent(err) {
		g.commit(env, r)
	}
	refusal, hasReason := errors.AsType[*cloud.Failure](err)
	switch {
	case r.committed && r.toBuy() > 0:
		// The purchase of the rest ends it.
	case r.committed:
		g.growing = nil
		g.answer(r, nil)
	case cloud.IsRefusal(err) && (!hasReason || refusal.Class != cloud.OutOfResources):
		// Those machines now rest, so the next attempt buys.
		g.attemptFailed(env, r, fmt.Errorf("%w: starting parked machines: %s", cloud.ErrConflict, text.Brief(err)))
	default:
		g.attemptFailed(env, r, err)
	}
}

// bought follows the outcome of the purchase.
func (g *Group) bought(env Env, err error) {
	r := g.growing
	goesOn, err := g.tryPart(env, r, err)
	switch {
	case goesOn:
	case err == nil:
		g.growing = nil
		if !r.committed {
			g.view.Increased(env.Now, r.plan)
		}
		g.answer(r, nil)
	case !r.committed:
		g.attemptFailed(env, r, err)
	case r.fail(env.Now, err):
		g.buy(r)
		g.capacity.PromisePurchase()
	default:
		g.growing = nil
		g.view.Refused(supply.AsFailure(err), r.toBuy())
		g.view.IncreaseFailed(env.Now, r.toBuy(), supply.AsFailure(err))
		g.answer(r, nil)
	}
}

// attemptFailed is for an attempt that has had no effect.
func (g *Group) attemptFailed(env Env, r *request, err error) {
	plan := r.plan
	g.growing = nil
	r.increase = increase{}
	r.read = false
	if r.fail(env.Now, err) {
		return
	}
	refusal, hasReason := errors.AsType[*cloud.Failure](err)
	if hasReason {
		g.view.Refused(refusal, plan.Added)
	}
	isStockOut := hasReason && refusal.Class == cloud.OutOfResources
	if isStockOut && r.FailsInSlots && slices.Contains(g.requests, r) {
		// The autoscaler then tries the next group at once (rule "the verdict").
		g.view.Increased(env.Now, plan)
		g.view.IncreaseFailed(env.Now, plan.Added, refusal)
		err = nil
	}
	g.answer(r, err)
}

// expirePurchase gives up on a purchase that has been promised, and could not be sent in time.
func (g *Group) expirePurchase(alarm *clock.Alarm, env Env) bool {
	r := g.growing
	if r == nil || !r.committed || g.purchaseStage() != capacity.Unsent || !alarm.Due(r.by) {
		return false
	}
	g.capacity.CancelPurchase()
	g.bought(env, cmp.Or(r.lastErr, errNotSent))
	return true
}
