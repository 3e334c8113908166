package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

// plannedDelete is a request with the removals on which it depends.
type plannedDelete struct {
	*deleteRequest
	removals []int
}

// serveDeletes finishes every queued delete. The caller has the turn.
func (g *group) serveDeletes(ctx context.Context) {
	g.mu.Lock()
	idle := len(g.deletes) == 0
	g.mu.Unlock()
	if idle {
		return
	}
	read, err := g.freshRead(ctx, cloud.Check)
	batch, planned := g.planDeletes(err)
	var results []cloud.RemovalResult
	if len(batch.Removals) > 0 {
		results = g.remove(ctx, read, batch.Removals)
		g.recordRemovals(batch, results, planned[0].conn)
	}
	for _, request := range planned {
		request.finish(firstFailure(request.removals, batch.Removals, results))
	}
}

// planDeletes empties the queue, and finishes the requests that go no further.
// Those that arrived during the read are served by it too.
func (g *group) planDeletes(readErr error) (*placeholder.Batch, []plannedDelete) {
	g.mu.Lock()
	defer g.unlock()
	batch := g.ledger.PlanRemovals()
	var planned []plannedDelete
	for _, request := range g.deletes {
		if err := errors.Join(readErr, request.ctx.Err()); err != nil {
			request.finish(err)
			continue
		}
		removals, err := batch.Add(time.Now(), g.callerFor(request.caller), request.nodes)
		if err != nil {
			request.finish(err)
			continue
		}
		for _, i := range removals {
			batch.Removals[i].Abandoned = request.ctx.Done()
		}
		planned = append(planned, plannedDelete{request, removals})
	}
	g.deletes = nil
	return batch, planned
}

// remove asks the cloud to end machines, and settles uncertain outcomes by reading.
func (g *group) remove(ctx context.Context, read cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	writeCtx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	results := slices.Clone(g.fleet.backend.Delete(writeCtx, read, removals))

	var uncertain []int
	expected := read.Desired
	for i, result := range results {
		if errors.Is(result.Err, cloud.ErrAmbiguous) {
			uncertain = append(uncertain, i)
		} else if result.Err == nil && result.Lowered {
			expected--
		}
	}
	if len(uncertain) == 0 {
		return results
	}
	after, _ := g.settle(ctx, func(after cloud.Group) bool {
		return !slices.ContainsFunc(uncertain, func(i int) bool { return holds(after, removals[i].Machine) })
	})
	for _, i := range uncertain {
		if after != nil && !holds(*after, removals[i].Machine) {
			results[i] = cloud.RemovalResult{Lowered: !removals[i].KeepSize && after.Desired < expected}
			if results[i].Lowered {
				expected--
			}
		}
	}
	return results
}

// holds reports whether a reading has the machine, and it is not leaving.
func holds(group cloud.Group, machine cloud.Machine) bool {
	return slices.ContainsFunc(group.Machines, func(m cloud.Machine) bool {
		return m.ProviderID == machine.ProviderID && m.UID == machine.UID && m.State != cloud.Leaving
	})
}

func (g *group) recordRemovals(batch *placeholder.Batch, results []cloud.RemovalResult, conn *Connection) {
	g.mu.Lock()
	now, uncertain := time.Now(), 0
	for i, result := range results {
		switch err := result.Err; {
		case err == nil:
			batch.Removed(now, i, result.Lowered)
		case errors.Is(err, cloud.ErrAmbiguous):
			uncertain++
		case !errors.Is(err, cloud.ErrNotFound) && !passing(err):
			batch.Refused(i)
		}
	}
	if uncertain > 0 {
		batch.Doubt(now, uncertain)
	}
	g.recheck = true
	g.wantLowering(now, conn)
	g.unlock()
	for i, result := range results {
		removal := batch.Removals[i]
		g.logWrite(writeDelete, result.Err,
			"machine", removal.Machine.ProviderID, "reason", batch.Reason(i), "keepSize", removal.KeepSize)
	}
}

// passing reports whether a write that had no effect may well work next time.
func passing(err error) bool {
	return slices.ContainsFunc(
		[]error{cloud.ErrThrottled, cloud.ErrConflict, context.Canceled, context.DeadlineExceeded},
		func(target error) bool { return errors.Is(err, target) },
	)
}

// firstFailure is the error of a request. Deleting what has gone is a success.
func firstFailure(indexes []int, removals []cloud.Removal, results []cloud.RemovalResult) error {
	failed := slices.DeleteFunc(slices.Clone(indexes), func(i int) bool {
		return results[i].Err == nil || errors.Is(results[i].Err, cloud.ErrNotFound)
	})
	if len(failed) == 0 {
		return nil
	}
	first := failed[0]
	return fmt.Errorf("%d of %d machines were not deleted; %s: %w",
		len(failed), len(indexes), removals[first].Machine.ProviderID, results[first].Err)
}
