package group

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/placeholder"
)

// deletion is the state of a request to delete machines.
type deletion struct {
	// pending are its machines that have no final outcome yet. It is nil until the request is planned.
	pending map[string]placeholder.Victim
	// failed of its total machines will not be deleted, the first of them for firstErr.
	total, failed int
	firstErr      error
}

func (d *deletion) pendingKeys() []string { return slices.Sorted(maps.Keys(d.pending)) }

// explain says how much of a delete an error concerns.
func (d *deletion) explain(err error) error {
	if d.pending == nil {
		return err
	}
	return fmt.Errorf("%d of %d machines were not deleted: %w", d.failed+len(d.pending), d.total, cmp.Or(d.firstErr, err))
}

// beginDelete releases placeholders at once (rule "release"). A request that names a Node
// it may not delete changes nothing.
func (g *Group) beginDelete(now time.Time, r *request) {
	var slots []string
	r.Nodes = slices.DeleteFunc(slices.Clone(r.Nodes), func(node placeholder.Node) bool {
		_, isSlot := placeholder.GroupOf(node.ProviderID)
		if isSlot {
			slots = append(slots, node.ProviderID)
		}
		return isSlot
	})
	g.view.NoteDeleteAsked(r.Caller, r.Nodes)
	victims, err := g.view.PlanDelete(now, r.Caller, r.Nodes, g.going())
	if err == nil {
		g.view.NoteDeleted(r.Caller, r.Nodes)
		g.released(now, r, g.view.Release(now, r.Caller, slots), news.Event{Reason: "deleted"})
	}
	if len(victims) == 0 {
		g.answer(r, err)
	}
}

// going has the machines that requests are about to end.
func (g *Group) going() map[string]bool {
	going := make(map[string]bool)
	for _, r := range g.requests {
		for key := range r.pending {
			going[key] = true
		}
	}
	return going
}

// planDelete judges the request again by a fresh reading, and hands its machines on.
func (g *Group) planDelete(env Env, r *request) {
	g.view.NoteDeleteAsked(r.Caller, r.Nodes)
	victims, err := g.view.PlanDelete(env.Now, r.Caller, r.Nodes, g.going())
	if err != nil {
		g.answer(r, err)
		return
	}
	r.pending = make(map[string]placeholder.Victim, len(victims))
	r.total = len(victims)
	for _, victim := range victims {
		r.pending[victim.Key] = victim
		g.order(env, r, victim)
	}
	g.endDelete(r)
}

// order has a machine ended, or parked if it is worth keeping.
func (g *Group) order(env Env, r *request, victim placeholder.Victim) {
	isRepeat := g.orders.Find(victim.Key) != nil
	order := g.orders.Place(removal.Order{
		Machine: supply.Identity{Key: victim.Key}, By: r.by, Reason: victim.Reason, Unregistered: victim.Invented,
		BesideUnplacedNodes: r.Unplaced,
	})
	switch {
	case isRepeat || victim.Invented || !g.Parks():
	case env.NodesDenied:
		order.Reason += ", not parked: Nodes may not be deleted"
	default:
		g.lot.Offer(env.Now, order, r.Caller.IsClient())
	}
}

// removed follows one attempt to delete or park a machine.
func (g *Group) removed(env Env, outcome supply.Outcome) {
	key, err := outcome.Machine, outcome.Err
	if cloud.IsRefusal(err) {
		g.view.DeleteRefused(env.Now, key)
	}
	for _, r := range slices.Clone(g.requests) {
		victim, waits := r.pending[key]
		if !waits {
			continue
		}
		if triesAgain := err != nil && r.fail(env.Now, err); triesAgain {
			continue
		}
		delete(r.pending, key)
		if err == nil {
			g.view.Deleted(env.Now, r.Caller, victim)
		} else {
			r.failed++
			r.firstErr = cmp.Or(r.firstErr, fmt.Errorf("%s: %w", key, err))
			g.cancelRemovals([]string{key})
		}
		g.endDelete(r)
	}
}

// endDelete answers a request that has nothing left to wait for.
func (g *Group) endDelete(r *request) {
	switch {
	case len(r.pending) > 0:
	case r.failed > 0:
		g.answer(r, r.explain(nil))
	default:
		g.answer(r, nil)
	}
}

// promiseDelete answers a request whose machines have all been sent. They are tried until they are gone.
func (g *Group) promiseDelete(now time.Time, r *request) {
	for _, key := range r.pendingKeys() {
		g.view.Deleted(now, r.Caller, r.pending[key])
		g.orders.Promise(key)
	}
	g.answer(r, nil)
}

// cancelRemovals spares those of the machines that no request wants ended, and none was promised for.
func (g *Group) cancelRemovals(keys []string) {
	going := g.going()
	g.spare(slices.DeleteFunc(keys, func(key string) bool { return going[key] || g.orders.IsPromised(key) })...)
}

// spare sees to it that no further attempt is made to delete the machines, by us or by a backend.
func (g *Group) spare(keys ...string) {
	for _, key := range keys {
		g.orders.Cancel(key)
	}
	g.effects.Spared = append(g.effects.Spared, keys...)
}

// Joined calls off the delete of a machine that was taken for unregistered (rule "registered machines").
// Resolve says when it is due.
type Joined struct{ Key string }

func (j Joined) apply(g *Group, _ Env) {
	for _, r := range slices.Clone(g.requests) {
		if r.pending[j.Key].Invented {
			delete(r.pending, j.Key)
			g.endDelete(r)
		}
	}
	g.spare(j.Key)
}

// isOwedDelete reports whether the order is a scale-down that was answered OK, and that the cloud
// is not known to have taken on.
func isOwedDelete(o *removal.Order) bool {
	return o.Way == removal.End && o.Promised && !o.Unregistered && o.Stage != removal.Accepted
}

// WaitingDeletes returns the keys of the machines whose deletes Untainted would call off.
func (g *Group) WaitingDeletes() (keys []string) {
	for _, o := range g.orders.All() {
		if isOwedDelete(o) {
			keys = append(keys, o.Machine.Key)
		}
	}
	return keys
}

// Untainted says that a machine's Node has lost the autoscaler's taint, so pods may be moving back
// in. A delete that is still owed is called off, and the machine is in the target again.
type Untainted struct{ Key string }

func (u Untainted) apply(g *Group, _ Env) {
	if o := g.orders.Find(u.Key); o != nil && isOwedDelete(o) {
		g.spare(u.Key)
		g.emit(news.Event{Kind: news.DeleteCalledOff, Machine: u.Key})
	}
}
