package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/placeholder"
)

// Increase grows a group's target by delta, which is above zero, and returns once
// the cloud has accepted, or just before the deadline if it has been asked by then.
func (c *Connection) Increase(ctx context.Context, id string, delta int) error {
	return c.change(id, delta, fmt.Sprintf("grow the group by %d", delta), func(d *driver) error {
		caller := c.update(func(s *session) { s.handover.NoteIncrease(s.Loop) }).Caller
		if d.source.isDown(time.Now()) {
			return d.source.withListError(ErrSourceDown)
		}
		fallsBack := caller.IsClient() && c.fleet.mayFallBack(d, delta)
		err := d.ask(ctx, group.Request{Caller: caller, Delta: delta, FailsInSlots: fallsBack && c.IsCurrentAutoscaler()})
		if caller.IsClient() {
			d.locked(func(now time.Time) {
				d.journal.NoteIncrease(now, caller.ID, delta, d.core.ProvisionTime(caller), err)
				d.growth(now, caller)
			})
			c.fleet.tellPods(id, refusalOf(err), true)
		}
		if err == nil && fallsBack {
			c.expectVerdict(d)
		}
		return err
	})
}

// Decrease releases up to n placeholders.
func (c *Connection) Decrease(ctx context.Context, id string, n int) error {
	return c.change(id, n, fmt.Sprintf("lower the target by %d", n), func(d *driver) error {
		return d.ask(ctx, group.Request{Caller: c.caller(), Delta: -n})
	})
}

// Delete releases placeholders, and ends machines.
func (c *Connection) Delete(ctx context.Context, id string, nodes []placeholder.Node) error {
	return c.change(id, len(nodes), "delete "+text.Count(len(nodes), "node"), func(d *driver) error {
		for i := range nodes {
			nodes[i], _ = c.fleet.identify(nodes[i])
		}
		if err := c.fleet.checkOwner(d, nodes); err != nil {
			return err
		}
		return d.ask(ctx, group.Request{Caller: c.caller(), Nodes: nodes, Unplaced: c.fleet.unplaced.hasAnyOf(c.fleet.traits.Name)})
	})
}

// change is the one way in for a request that writes. It publishes the request and any refusal.
func (c *Connection) change(id string, count int, what string, do func(*driver) error) error {
	d, err := c.fleet.group(id)
	if c.fleet.options.ReadOnly {
		err = ErrReadOnly // Even a release of placeholders would change the target.
	}
	if d == nil {
		return err
	}
	byTool := !c.caller().IsClient()
	d.locked(func(now time.Time) {
		d.journal.Add(now, news.Event{Kind: news.Requested, Count: count, Reason: what, ByTool: byTool})
	})
	if err == nil {
		err = do(d)
	}
	if err != nil {
		d.locked(func(now time.Time) { d.journal.Add(now, news.Event{Kind: news.Refused, Err: err, ByTool: byTool}) })
	}
	return err
}

// ask gives the group a request, and returns its answer.
func (d *driver) ask(ctx context.Context, request group.Request) error {
	if query(d, func(time.Time) bool { return d.core.IsOutline() }) {
		began := d.fleet.now()
		reading := d.source.readOne(ctx, d.id, cloud.Grow)
		if d.step(group.Reading{Reading: reading, Began: began}); reading.Err != nil {
			return fmt.Errorf("reading the group first: %w", reading.Err)
		}
	}
	answer := make(chan error, 1)
	request.ID = d.fleet.serial.Add(1)
	request.Deadline, _ = ctx.Deadline()
	d.locked(func(time.Time) { d.waiting[request.ID] = answer })
	d.step(request)
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		d.step(group.Abandoned{ID: request.ID, Err: ctx.Err()})
		return <-answer
	}
}

// checkOwner rejects the placeholders and machines of other groups.
func (f *Fleet) checkOwner(d *driver, nodes []placeholder.Node) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, node := range nodes {
		owner, isSlot := placeholder.GroupOf(node.ProviderID)
		if other := f.owner(node.MachineID()); other != nil {
			owner = other.id
		} else if !isSlot {
			continue
		}
		if owner != d.id {
			return fmt.Errorf("%w: %s is in %q", ErrWrongGroup, node.ProviderID, owner)
		}
	}
	return nil
}
