package vmss

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/scaleshim/scaleshim/cloud"
)

// Read implements cloud.Backend.
func (b *backend) Read(ctx context.Context, purpose cloud.Purpose, ids []string) []cloud.Reading {
	r := reader{backend: b, purpose: purpose, ticket: b.tickets.Add(1), listed: make(chan struct{})}
	return readEach(len(ids), func(i int) cloud.Reading {
		group, err := r.read(ctx, ids[i])
		return reading(ids[i], group, err)
	})
}

// reader is one call of Read.
type reader struct {
	*backend
	purpose cloud.Purpose
	ticket  uint64

	// The sets share one listing, whose outcome is final once listed is closed.
	listing atomic.Bool
	listed  chan struct{}
	all     []setResource
	listErr error
}

// listSets is not a sync.Once, whose waiters would stop the clock of testing/synctest.
func (r *reader) listSets(ctx context.Context) ([]setResource, error) {
	if r.listing.CompareAndSwap(false, true) {
		r.all, r.listErr = r.client.listSets(ctx, r.urgent())
		close(r.listed)
	}
	<-r.listed
	return r.all, r.listErr
}

func (r *reader) urgent() bool { return r.purpose == cloud.Check || r.purpose == cloud.Grow }

// read polls operations first, so that a failure is never reported without what it
// did to the set.
func (r *reader) read(ctx context.Context, id string) (cloud.Group, error) {
	set, err := r.served(id)
	if err != nil {
		return cloud.Group{}, err
	}
	if r.purpose != cloud.Check {
		r.followOperations(ctx, set, r.urgent())
	}
	resource, err := r.fetch(ctx, set)
	if err != nil {
		return cloud.Group{}, err
	}
	bounds, meant, err := r.discovery.match(resource.Name, resource.Tags)
	if err := cmp.Or(resource.checkCapacity(), err); err != nil {
		return cloud.Group{}, err
	}
	if !meant {
		return cloud.Group{}, fmt.Errorf("scale set %q no longer matches --node-group-auto-discovery: %w", id, cloud.ErrNotFound)
	}
	return r.complete(ctx, set, snapshot{ticket: r.ticket, resource: resource, bounds: bounds}, r.purpose)
}

// fetch takes the set from a listing once its own small limit is used up, as it is
// by a long scale-up or a run of deletes.
func (r *reader) fetch(ctx context.Context, set *scaleSet) (*setResource, error) {
	if r.client.pacer.held(call{api: getSetAPI, set: set.name}) <= patience && set.gets.Allow() {
		return r.client.getSet(ctx, set.name, r.urgent())
	}
	all, err := r.listSets(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all, func(s setResource) bool { return strings.EqualFold(s.Name, set.name) })
	if i < 0 {
		return nil, fmt.Errorf("reading scale set %q: %w", set.name, cloud.ErrNotFound)
	}
	return new(all[i]), nil
}

// complete lists the VMs of a set that has just been read.
func (b *backend) complete(ctx context.Context, set *scaleSet, next snapshot, purpose cloud.Purpose) (cloud.Group, error) {
	vms, err := b.client.listVMs(ctx, next.resource, purpose != cloud.Poll)
	if err != nil {
		return cloud.Group{}, err
	}
	next = set.listing(next, vms)
	if purpose == cloud.Poll {
		b.resendCanceled(ctx, set, next)
	}
	group := set.take(next)
	group.Shrinkable = purpose == cloud.Shrink && set.mayLower(next) && b.stoodStill(ctx, set, next.resource)
	return group, nil
}

// stoodStill reads the set again, to see that it did not change while its VMs were
// being listed.
func (b *backend) stoodStill(ctx context.Context, set *scaleSet, before *setResource) bool {
	if !set.gets.Allow() {
		return false
	}
	after, err := b.client.getSet(ctx, set.name, true)
	return err == nil && after.checkCapacity() == nil && after.revision() == before.revision()
}
