package vmss

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// Read implements cloud.Backend.
func (b *backend) Read(ctx context.Context, purpose cloud.Purpose, ids []string) []cloud.Reading {
	r := reader{backend: b, purpose: purpose, listed: make(chan struct{})}
	readings := make([]cloud.Reading, len(ids))
	inParallel(len(ids), func(i int) {
		group, err := r.read(ctx, ids[i])
		if readings[i] = failed(ids[i], err); err == nil {
			readings[i].Group = group
		} else if set, _ := b.served(ids[i]); set != nil && !cloud.MayPass(err) {
			set.readFailed.Store(true)
		}
	})
	return readings
}

// reader is one call of Read.
type reader struct {
	*backend
	purpose cloud.Purpose

	// The sets share one listing, whose outcome is final once listed is closed.
	listing atomic.Bool
	listed  chan struct{}
	all     []armapi.ScaleSet
	listErr error
}

// listSets is not a sync.Once, whose waiters would stop the clock of testing/synctest.
func (r *reader) listSets(ctx context.Context) ([]armapi.ScaleSet, error) {
	if r.listing.CompareAndSwap(false, true) {
		r.all, r.listErr = r.client.ListSets(ctx)
		close(r.listed)
	}
	<-r.listed
	return r.all, r.listErr
}

// awaitBudget lets a reading that precedes a lowering go ahead of the polls, which
// can afford to wait longer.
func (b *backend) awaitBudget(ctx context.Context, purpose cloud.Purpose, set *armapi.ScaleSet) (err error) {
	switch purpose {
	case cloud.Poll:
		err = b.client.Pacer.AwaitInTurn(ctx, armapi.VMListing(set))
	case cloud.Shrink:
		err = b.client.Pacer.Await(ctx, armapi.VMListing(set))
	}
	if err != nil {
		return fmt.Errorf("waiting to read scale set %q: %w", set.Name, err)
	}
	return nil
}

// read polls operations first, so that a failure is never reported without what it
// did to the set.
func (r *reader) read(ctx context.Context, id string) (cloud.Group, error) {
	set, err := r.served(id)
	if err != nil {
		return cloud.Group{}, err
	}
	if err := r.awaitBudget(ctx, r.purpose, cmp.Or(set.snapshot().resource, &armapi.ScaleSet{Name: id})); err != nil {
		return cloud.Group{}, err
	}
	if r.purpose != cloud.Check {
		r.followOperations(ctx, set, r.purpose == cloud.Grow)
	}
	resource, err := r.fetch(ctx, set)
	if err != nil {
		return cloud.Group{}, err
	}
	bounds, meant, err := r.discovery.match(resource.Name, resource.Tags)
	if err := cmp.Or(resource.CheckCapacity(), err); err != nil {
		return cloud.Group{}, err
	}
	if !meant {
		return cloud.Group{}, fmt.Errorf("scale set %q is %w: its tags do not match --node-group-auto-discovery", id, cloud.ErrDeselected)
	}
	s, err := r.complete(ctx, set, snapshot{resource: resource, bounds: bounds, mode: r.discovery.mode(resource)})
	if err != nil {
		return cloud.Group{}, err
	}
	if r.purpose == cloud.Poll {
		s = set.snapshot() // The shared listing may be older than another reader's.
	}
	group := r.withThrottling(set.describe(s))
	group.Shrinkable = set.mayLower(s)
	return group, nil
}

// fetch takes the set from a listing once its own small limit is used up, as it is
// by a long scale-up or a run of deletes.
func (r *reader) fetch(ctx context.Context, set *scaleSet) (*armapi.ScaleSet, error) {
	if r.client.Pacer.Held(armapi.Call{API: armapi.GetSetAPI, Set: set.name}) <= armapi.Patience && set.gets.Allow() {
		return r.client.GetSet(ctx, set.name)
	}
	all, err := r.listSets(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all, func(s armapi.ScaleSet) bool { return strings.EqualFold(s.Name, set.name) })
	if i < 0 {
		return nil, fmt.Errorf("reading scale set %q: %w", set.name, cloud.ErrNotFound)
	}
	return new(all[i]), nil
}

// complete lists the VMs of a set that has just been read.
func (b *backend) complete(ctx context.Context, set *scaleSet, next snapshot) (snapshot, error) {
	vms, err := b.client.ListVMs(ctx, next.resource)
	if err != nil {
		return next, err
	}
	next = set.listing(next, vms)
	next.settledAt = b.settledAt(ctx, set.snapshot(), next)
	set.remember(next)
	set.readFailed.Store(false)
	return next, nil
}
