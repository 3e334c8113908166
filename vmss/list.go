package vmss

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

const (
	// relistEvery finds what a set's revision does not show, such as a stopped VM.
	relistEvery = 5 * time.Minute
	// relistParkingEvery is shorter, since a VM's power decides the target of a set that
	// parks, and another process may be the one that changes it.
	relistParkingEvery = time.Minute
	// firstReads is how many quiet sets have their VMs listed before the first List returns.
	firstReads = 100
	// readers is how many sets one List or Read works on at a time.
	readers = 16
)

// listed is a set that List is going to serve.
type listed struct {
	set      *scaleSet
	resource *armapi.ScaleSet
	bounds   bounds
	mode     scaleDownMode
	// cached says that the VMs that were listed at listedAt will do. If they never were, an outline will.
	cached   bool
	listedAt time.Time
}

// List implements cloud.Backend.
func (b *backend) List(ctx context.Context) ([]cloud.Reading, error) {
	if err := b.client.Pacer.Await(ctx, armapi.Call{API: armapi.ListSetsAPI}); err != nil {
		return nil, fmt.Errorf("waiting to list the scale sets: %w", err)
	}
	resources, err := b.client.ListSets(ctx)
	if err != nil {
		return nil, err
	}
	sets, leftOut := b.discover(resources)
	b.expireOldest(sets)
	errs := make([]error, len(sets))
	inParallel(len(sets), func(i int) { errs[i] = b.update(ctx, sets[i]) })

	readings := make([]cloud.Reading, len(sets))
	for i, l := range sets {
		// A poll may have seen more while the other sets were being read.
		switch s := l.set.snapshot(); {
		case errs[i] != nil:
			readings[i] = failed(l.set.name, errs[i])
		case s.resource == nil:
			readings[i].Group = l.outline()
		default:
			readings[i].Group = b.withThrottling(l.set.describe(s))
		}
	}
	return append(readings, leftOut...), nil
}

// canWait reports whether the listing of sets tells enough of one whose VMs have never been listed. The
// capacity of a set that parks is not its target, and the ID of a Flexible set's VM does not name the set.
func canWait(set *armapi.ScaleSet, mode scaleDownMode) bool {
	return !set.Busy() && !mode.parks && (!set.Flexible() || set.Revision().Capacity == 0)
}

func (l listed) outline() cloud.Group {
	group := l.set.describe(snapshot{resource: l.resource, bounds: l.bounds, mode: l.mode})
	group.Outline = providerID(l.resource.ID) + "/virtualMachines/"
	group.Findings = append(group.Findings, cloud.Finding{Problem: "the set's VMs have not been listed yet, since there are so many sets"})
	return group
}

func (b *backend) update(ctx context.Context, l listed) error {
	if l.cached {
		l.set.confirm(l.resource, l.bounds)
		return nil
	}
	if err := b.awaitBudget(ctx, cloud.Poll, l.resource); err != nil {
		return err
	}
	b.followOperations(ctx, l.set, false)
	_, err := b.complete(ctx, l.set, snapshot{resource: l.resource, bounds: l.bounds, mode: l.mode})
	return err
}

func inParallel(n int, work func(i int)) {
	var running errgroup.Group
	running.SetLimit(readers)
	for i := range n {
		running.Go(func() error {
			work(i)
			return nil
		})
	}
	_ = running.Wait()
}

func failed(id string, err error) cloud.Reading {
	return cloud.Reading{Group: cloud.Group{ID: id}, Err: err}
}

// discover picks the sets to serve, forgets the others in time, and explains those that
// the user asked for in vain.
func (b *backend) discover(resources []armapi.ScaleSet) (sets []listed, leftOut []cloud.Reading) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.sets
	b.sets = make(map[string]*scaleSet, len(before))
	for _, resource := range resources {
		key := strings.ToLower(resource.Name)
		bounds, meant, err := b.discovery.match(resource.Name, resource.Tags)
		if !meant || b.sets[key] != nil {
			continue
		}
		set := before[key]
		if set == nil {
			set = newScaleSet(resource.Name)
		}
		b.sets[key], set.listedAt = set, time.Now()
		if err := cmp.Or(err, resource.CheckCapacity()); err != nil {
			leftOut = append(leftOut, failed(set.name, err))
			continue
		}
		mode := b.discovery.mode(&resource)
		last, cached := set.unchanged(&resource, mode)
		sets = append(sets, listed{set, &resource, bounds, mode, cached || last.resource == nil && canWait(&resource, mode), last.listed})
	}
	for _, key := range slices.Sorted(maps.Keys(b.discovery.named)) {
		if name := b.discovery.named[key].Name; b.sets[key] == nil {
			leftOut = append(leftOut, failed(name, fmt.Errorf(
				"scale set %q is %w in resource group %q: correct --nodes or resourceGroup (on AKS, the MC_ group)",
				name, cloud.ErrNotFound, b.config.ResourceGroup)))
		}
	}
	// One listing that lacks a set does not show that it has gone.
	for key, set := range before {
		if b.sets[key] == nil && time.Since(set.listedAt) < forgetAfter {
			b.sets[key] = set
		}
	}
	return sets, leftOut
}

// expireOldest has the VMs of quiet sets listed again. It takes no more of them at
// once than half the budget can bear, so that they never hold up a poll.
func (b *backend) expireOldest(sets []listed) {
	var due []*listed
	for i := range sets {
		every := relistEvery
		if sets[i].mode.parks {
			every = relistParkingEvery
		}
		if sets[i].cached && time.Since(sets[i].listedAt) >= every {
			due = append(due, &sets[i])
		}
	}
	slices.SortStableFunc(due, func(a, b *listed) int { return a.listedAt.Compare(b.listedAt) })
	room := max(1, int(min(b.client.Pacer.PerSecond, armapi.ListSetsLimit.HalfPerSecond())*listEvery.Seconds()/2))
	if !b.hasListed.Swap(true) {
		room = firstReads
	}
	for _, set := range due[:min(b.client.Pacer.Share(room), len(due))] {
		set.cached = false
	}
}
