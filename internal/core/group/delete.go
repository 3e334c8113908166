package group

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/parking"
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
	g.capacity.NoteNodes(g.view.JoinedEarly(), r.Unplaced)
	r.pending, r.total = make(map[string]placeholder.Victim), len(victims)
	byReason := make(map[string][]string)
	for _, victim := range victims {
		r.pending[victim.Key] = victim
		delete(g.unregistered, victim.Key)
		parks, whyNot := false, ""
		switch {
		case victim.Invented:
			g.unregistered[victim.Key] = true
		case env.NodesDenied && g.Parks():
			whyNot = "Nodes may not be deleted"
		default:
			parks, whyNot = g.lot.Park(env.Now, victim.Key, r.by, r.Caller.IsClient())
		}
		if whyNot != "" {
			victim.Reason += ", not parked: " + whyNot
		}
		if !parks {
			byReason[victim.Reason] = append(byReason[victim.Reason], victim.Key)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		g.remove(env, byReason[reason], r.by, reason)
	}
	g.endDelete(r)
}

// remove has the machines ended. Deleting what has gone is a success.
func (g *Group) remove(env Env, keys []string, by time.Time, reason string) {
	for _, key := range g.capacity.Remove(keys, by, reason) {
		g.removed(env, supply.Outcome{Machine: key})
	}
}

// deleteInstead is for a machine that is not to be parked, or not to stay so.
func (g *Group) deleteInstead(env Env, d parking.Delete) {
	g.remove(env, []string{d.Key}, d.By, d.Reason)
	if d.Promised {
		g.capacity.PromiseRemovals([]string{d.Key})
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
		if !waits || err != nil && r.fail(env.Now, err) {
			continue
		}
		delete(r.pending, key)
		if err == nil {
			g.view.Deleted(env.Now, r.Caller, victim)
		} else {
			r.failed, r.firstErr = r.failed+1, cmp.Or(r.firstErr, fmt.Errorf("%s: %w", key, err))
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
	keys := r.pendingKeys()
	for _, key := range keys {
		g.view.Deleted(now, r.Caller, r.pending[key])
	}
	g.capacity.PromiseRemovals(keys)
	g.lot.Promise(keys)
	g.answer(r, nil)
}

// cancelRemovals spares those of the machines that no request wants ended, and none was promised for.
func (g *Group) cancelRemovals(keys []string) {
	going := g.going()
	keys = slices.DeleteFunc(keys, func(key string) bool { return going[key] || g.capacity.IsPromised(key) })
	if len(keys) > 0 {
		g.spare(keys)
	}
}

func (g *Group) spare(keys []string) {
	g.capacity.CancelRemovals(keys)
	g.lot.Cancel(keys)
	g.effects.Spared = append(g.effects.Spared, keys...)
}

// Joined calls off the delete of a machine that was taken for unregistered (rule "registered machines").
// Resolve says when it is due.
type Joined struct{ Key string }

func (j Joined) apply(g *Group, _ Env) {
	delete(g.unregistered, j.Key)
	for _, r := range slices.Clone(g.requests) {
		if r.pending[j.Key].Invented {
			delete(r.pending, j.Key)
			g.endDelete(r)
		}
	}
	g.spare([]string{j.Key})
}
