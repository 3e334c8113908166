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
)

const (
	// relistEvery finds what a set's revision does not show, such as a stopped VM.
	relistEvery = 5 * time.Minute
	// readers is how many sets one List or Read works on at a time.
	readers = 16
)

// listed is a set that List is going to serve.
type listed struct {
	set  *scaleSet
	next snapshot
	// cached says that next has its VMs already.
	cached bool
}

// List implements cloud.Backend.
func (b *backend) List(ctx context.Context) ([]cloud.Reading, error) {
	ticket := b.tickets.Add(1)
	resources, err := b.client.listSets(ctx, false)
	if err != nil {
		return nil, err
	}
	sets, leftOut := b.discover(ticket, resources)
	b.expireOldest(sets)
	readings := readEach(len(sets), func(i int) cloud.Reading {
		set, next := sets[i].set, sets[i].next
		if sets[i].cached {
			return cloud.Reading{Group: set.take(next)}
		}
		b.followOperations(ctx, set, false)
		group, err := b.complete(ctx, set, next, cloud.Poll)
		return reading(set.name, group, err)
	})
	return append(readings, leftOut...), nil
}

func readEach(n int, read func(i int) cloud.Reading) []cloud.Reading {
	readings := make([]cloud.Reading, n)
	var running errgroup.Group
	running.SetLimit(readers)
	for i := range n {
		running.Go(func() error {
			readings[i] = read(i)
			return nil
		})
	}
	_ = running.Wait() // Each reading carries its own error.
	return readings
}

func reading(id string, group cloud.Group, err error) cloud.Reading {
	if err != nil {
		return cloud.Reading{Group: cloud.Group{ID: id}, Err: err}
	}
	return cloud.Reading{Group: group}
}

// discover picks the sets to serve, forgets all others, and explains those that
// the user asked for in vain.
func (b *backend) discover(ticket uint64, resources []setResource) (sets []listed, leftOut []cloud.Reading) {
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
		b.sets[key] = set
		if err := cmp.Or(err, resource.checkCapacity()); err != nil {
			leftOut = append(leftOut, reading(set.name, cloud.Group{}, err))
			continue
		}
		next, cached := set.unchanged(&resource)
		next.ticket, next.resource, next.bounds = ticket, &resource, bounds
		sets = append(sets, listed{set, next, cached})
	}
	for _, key := range slices.Sorted(maps.Keys(b.discovery.named)) {
		if name := b.discovery.named[key].Name; b.sets[key] == nil {
			leftOut = append(leftOut, reading(name, cloud.Group{}, fmt.Errorf(
				"scale set %q is %w in resource group %q: correct --nodes or resourceGroup (on AKS, the MC_ group)",
				name, cloud.ErrNotFound, b.config.resourceGroup)))
		}
	}
	return sets, leftOut
}

// expireOldest has the VMs of quiet sets listed again. It takes no more of them at
// once than half the budget can bear, so that they never hold up a poll.
func (b *backend) expireOldest(sets []listed) {
	var due []*listed
	for i := range sets {
		if sets[i].cached && time.Since(sets[i].next.listed) >= relistEvery {
			due = append(due, &sets[i])
		}
	}
	slices.SortStableFunc(due, func(a, b *listed) int { return a.next.listed.Compare(b.next.listed) })
	room := max(1, int(min(b.client.pacer.perSecond, listSetsLimit.halfPerSecond())*listEvery.Seconds()/2))
	for _, set := range due[:min(room, len(due))] {
		set.cached = false
	}
}
