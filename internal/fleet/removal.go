package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

// removal is one machine of a batch, which several requests may name.
type removal struct {
	// index is its place in the batch.
	index int
	// abandoned is closed once no request wants it any more.
	wantedBy  []*request
	abandoned chan struct{}
}

func (r *removal) lose(by *request) {
	if i := slices.Index(r.wantedBy, by); i >= 0 {
		if r.wantedBy = slices.Delete(r.wantedBy, i, i+1); len(r.wantedBy) == 0 {
			close(r.abandoned)
		}
	}
}

// spare calls off the removal of a machine that has just registered, for the requests that
// called it unregistered. They may have been answered, and its turn may not have come yet
// (rule "registered machines"). It runs under locked.
func (g *group) spare(node placeholder.Node) {
	if len(g.queue.removals) == 0 || node.Kind != placeholder.Real {
		return
	}
	key := placeholder.Key(node.ProviderID)
	if removal := g.queue.removals[key]; removal != nil {
		for _, r := range slices.Clone(removal.wantedBy) {
			if !slices.ContainsFunc(r.nodes, func(n placeholder.Node) bool {
				return n.Kind != placeholder.Invented && placeholder.Key(n.ProviderID) == key
			}) {
				removal.lose(r)
			}
		}
	}
}

// deleteMachines is the job that serves every queued delete, with one read and one
// call to the backend.
func (g *group) deleteMachines(ctx context.Context) {
	read, err := g.readProtected(ctx, func() (cloud.Group, error) { return g.freshRead(ctx, cloud.Grow) }, g.deletesNeedFlags)
	if err == nil && read.Parks {
		g.checkNodesToPark(ctx)
	}
	var (
		batch  *placeholder.Batch
		served []*request
	)
	g.locked(func(now time.Time) { batch, served = g.planDeletes(now, err) })
	if len(batch.Removals) == 0 {
		return
	}
	results, unseen := g.remove(ctx, read, batch)
	g.locked(func(now time.Time) {
		g.recordRemovals(now, batch, results, unseen)
		for _, r := range served {
			g.wantLowering(now, r.conn)
			g.conclude(now, r, firstFailure(r.removals, batch.Removals, results))
		}
	})
}

// deletesNeedFlags reports whether the ledger holds a queued delete up for missing
// flags. One that keeps the size needs none. It runs under locked.
func (g *group) deletesNeedFlags(now time.Time) bool {
	trial := g.ledger.PlanRemovals()
	return slices.ContainsFunc(g.queue.requests, func(r *request) bool {
		_, err := trial.Add(now, g.callerFor(r.caller), r.nodes)
		return errors.Is(err, placeholder.ErrUnprotected)
	})
}

// planDeletes returns the requests that depend on the batch, and concludes the others.
// Those that arrived during the read are served by it too. It runs under locked.
func (g *group) planDeletes(now time.Time, readErr error) (batch *placeholder.Batch, served []*request) {
	batch = g.ledger.PlanRemovals()
	if readErr == nil {
		batch.AddDropped(now)
	}
	g.queue.removals = make(map[string]*removal)
	for _, r := range slices.Clone(g.queue.requests) {
		if !r.isDelete() {
			continue
		}
		var indexes []int
		err := cmp.Or(readErr, r.ctx.Err())
		if err == nil {
			indexes, err = batch.Add(now, g.callerFor(r.caller), r.nodes)
		}
		if len(indexes) == 0 {
			g.conclude(now, r, err)
			continue
		}
		for _, i := range indexes {
			key := placeholder.Key(batch.Removals[i].Machine.ProviderID)
			shared := cmp.Or(g.queue.removals[key], &removal{index: i, abandoned: make(chan struct{})})
			g.queue.removals[key], batch.Removals[i].Abandoned = shared, shared.abandoned
			shared.wantedBy, r.removals = append(shared.wantedBy, r), append(r.removals, shared)
		}
		r.assume = func(now time.Time) {
			for _, i := range indexes {
				batch.Removed(now, i, false)
			}
			g.wantLowering(now, r.conn)
		}
		served = append(served, r)
	}
	if readErr == nil && len(batch.Removals) == 0 && g.fleet.inCharge(now) {
		batch.AddRetired(now)
	}
	return batch, served
}

// remove asks the cloud to end machines, and settles uncertain outcomes by reading. A machine may
// be leaving for another reason, so its decrement stays in doubt, as unseen, until it shows too.
func (g *group) remove(ctx context.Context, read cloud.Group, batch *placeholder.Batch) (results []cloud.RemovalResult, unseen int) {
	removals := batch.Removals
	lowers := slices.ContainsFunc(removals, func(r cloud.Removal) bool { return !r.KeepSize })
	g.send(ctx, lowers, func(ctx context.Context) { results = g.sendRemovals(ctx, read, batch) })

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
		return results, 0
	}
	after, _ := g.settle(ctx, func(after cloud.Group) bool {
		return !slices.ContainsFunc(uncertain, func(i int) bool { return holds(after, batch, i) })
	})
	for _, i := range uncertain {
		if after == nil || holds(*after, batch, i) {
			continue
		}
		decrements := !removals[i].KeepSize && !batch.Parks(i)
		if results[i] = (cloud.RemovalResult{Lowered: decrements && after.Desired < expected}); results[i].Lowered {
			expected--
		} else if decrements && g.fleet.traits.StaleFor > 0 {
			unseen++
		}
	}
	return results, unseen
}

// holds reports whether a reading has the i-th machine, with no sign of its removal.
func holds(group cloud.Group, batch *placeholder.Batch, i int) bool {
	machine := batch.Removals[i].Machine
	return slices.ContainsFunc(group.Machines, func(m cloud.Machine) bool {
		going := m.State == cloud.Leaving || batch.Parks(i) && m.Parking.Power != cloud.Allocated
		return m.ProviderID == machine.ProviderID && m.UID == machine.UID && !going
	})
}

// recordRemovals runs under locked. It starts from the number of decrements that are uncertain.
func (g *group) recordRemovals(now time.Time, batch *placeholder.Batch, results []cloud.RemovalResult, uncertain int) {
	lowered := 0
	var sizes []int
	for i, result := range results {
		removal := batch.Removals[i]
		write := Write{Kind: WriteDelete, KeepSize: removal.KeepSize}
		if batch.Parks(i) {
			write.Kind = WritePark
		}
		g.emit(Event{Kind: Wrote, Write: write, Machine: removal.Machine.ProviderID, Reason: batch.Reason(i), Err: result.Err})
		switch err := result.Err; {
		case err == nil:
			if batch.Removed(now, i, result.Lowered); result.Lowered {
				lowered++
			}
			if result.SizeAfter != nil {
				sizes = append(sizes, *result.SizeAfter)
			}
		case errors.Is(err, cloud.ErrAmbiguous):
			uncertain++
			batch.Failed(i)
		case isRefusal(err):
			batch.Refused(i)
		case !errors.Is(err, cloud.ErrNotFound):
			batch.Failed(i)
		}
	}
	if uncertain > 0 {
		batch.Doubt(now, uncertain)
	} else if lowered > 0 && len(sizes) == lowered {
		batch.Left(now, slices.Min(sizes))
	}
	g.poll.once = true
}

// isRefusal reports whether the cloud considered a write and turned it down. Any other
// error, such as a connection that failed, says nothing about the next attempt.
func isRefusal(err error) bool {
	_, hasReason := errors.AsType[*cloud.Failure](err)
	return hasReason || errors.Is(err, cloud.ErrRefused) || errors.Is(err, cloud.ErrDenied) || errors.Is(err, cloud.ErrUnsupported)
}

// firstFailure is the error of a request. Deleting what has gone is a success.
func firstFailure(own []*removal, removals []cloud.Removal, results []cloud.RemovalResult) error {
	failed := slices.DeleteFunc(slices.Clone(own), func(r *removal) bool {
		return results[r.index].Err == nil || errors.Is(results[r.index].Err, cloud.ErrNotFound)
	})
	if len(failed) == 0 {
		return nil
	}
	first := failed[0].index
	return fmt.Errorf("%d of %d machines were not deleted; %s: %w",
		len(failed), len(own), removals[first].Machine.ProviderID, results[first].Err)
}
