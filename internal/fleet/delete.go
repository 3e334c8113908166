package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/placeholder"
)

// Delete releases placeholders at once (rule "release"), and ends machines. A request
// that names a Node it may not delete changes nothing.
func (c *Connection) Delete(ctx context.Context, id string, nodes []placeholder.Node) error {
	g, err := c.fleet.group(id)
	if err != nil {
		return err
	}
	slots, machines, err := c.fleet.sortNodes(g, nodes)
	if err != nil {
		return err
	}
	r := c.newRequest(ctx)
	r.nodes = machines
	g.locked(func(now time.Time) {
		caller := g.callerFor(r.caller)
		removals, err := g.ledger.PlanRemovals().Add(now, caller, machines)
		if err != nil && !errors.Is(err, placeholder.ErrUnsettled) {
			g.answer(r, err)
			return
		}
		g.ledger.NoteDeleted(caller, machines)
		if released := g.ledger.Release(now, caller, slots); released > 0 {
			g.emit(Event{Kind: Released, Count: released, Reason: "deleted"})
			g.wantLowering(now, c)
		}
		if len(removals) == 0 && err == nil {
			g.answer(r, nil)
			return
		}
		g.gatherParks(now, r)
		g.enqueue(r)
	})
	return g.await(r)
}

// sortNodes tells placeholders from machines, and rejects those of other groups.
func (f *Fleet) sortNodes(g *group, nodes []placeholder.Node) (slots []string, machines []placeholder.Node, err error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, node := range nodes {
		owner, isSlot := placeholder.GroupOf(node.ProviderID)
		if isSlot {
			slots = append(slots, node.ProviderID)
		} else {
			machines = append(machines, node)
			owner = g.id
			if other := f.owner(node.ProviderID); other != nil {
				owner = other.id
			}
		}
		if owner != g.id {
			return nil, nil, fmt.Errorf("%w: %s is in %q", ErrWrongGroup, node.ProviderID, owner)
		}
	}
	return slots, machines, nil
}

// Decrease releases up to n placeholders.
func (c *Connection) Decrease(id string, n int) error {
	g, err := c.fleet.group(id)
	if err != nil {
		return err
	}
	return query(g, func(now time.Time) error {
		released, err := g.ledger.Decrease(c.caller(), n)
		if err == nil {
			g.emit(Event{Kind: Released, Count: released, Reason: "target decreased", Write: Write{Delta: -n}})
			g.wantLowering(now, c)
		}
		return err
	})
}
