package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/placeholder"
)

// deleteRequest is one caller's wish to delete machines, queued for the writer.
type deleteRequest struct {
	ctx    context.Context
	conn   *Connection
	caller placeholder.Caller
	nodes  []placeholder.Node
	// done is closed once err is final.
	done chan struct{}
	err  error
}

func (r *deleteRequest) finish(err error) {
	r.err = err
	close(r.done)
}

// Delete releases placeholders and ends machines. A request that names a Node it
// may not delete changes nothing.
func (c *Connection) Delete(ctx context.Context, id string, nodes []placeholder.Node) error {
	g, err := c.fleet.group(id)
	if err != nil {
		return err
	}
	slots, machines, err := c.fleet.sortNodes(g, nodes)
	if err != nil {
		return err
	}
	request := &deleteRequest{ctx: ctx, conn: c, caller: c.caller(), nodes: machines, done: make(chan struct{})}
	if queued, err := g.submit(request, slots); !queued {
		return err
	}

	// Whoever gets the turn serves everyone who is queued, with one read.
	if g.takeTurn(ctx, request.done) {
		g.serveDeletes(context.WithoutCancel(ctx))
		g.endTurn()
	}
	select {
	case <-request.done:
		return request.err
	default:
		g.withdraw(request)
		return ctx.Err()
	}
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

// submit checks a request against what we know, releases its slots at once
// (rule 6), and queues it if a machine has to go.
func (g *group) submit(request *deleteRequest, slots []string) (queued bool, err error) {
	g.mu.Lock()
	now, caller := time.Now(), g.callerFor(request.caller)
	removals, err := g.ledger.PlanRemovals().Add(now, caller, request.nodes)
	if err != nil && !errors.Is(err, placeholder.ErrUnsettled) {
		g.unlock()
		return false, err
	}
	released := g.ledger.Release(now, caller, slots)
	if released > 0 {
		g.wantLowering(now, request.conn)
	}
	if queued = len(removals) > 0 || err != nil; queued {
		g.deletes = append(g.deletes, request)
	}
	g.unlock()
	if released > 0 {
		g.log.Info("placeholders released", "count", released, "reason", "deleted")
	}
	return queued, nil
}

// withdraw takes a request off the queue, if no writer has taken it yet.
func (g *group) withdraw(request *deleteRequest) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.deletes = slices.DeleteFunc(g.deletes, func(r *deleteRequest) bool { return r == request })
}

// Decrease releases up to n placeholders.
func (c *Connection) Decrease(id string, n int) error {
	g, err := c.fleet.group(id)
	if err != nil {
		return err
	}
	caller := c.caller()
	g.mu.Lock()
	released, err := g.ledger.Decrease(caller, n)
	if err == nil {
		g.wantLowering(time.Now(), c)
	}
	g.unlock()
	if err == nil {
		g.log.Info("placeholders released", "count", released, "reason", "target decreased", "asked", n)
	}
	return err
}
