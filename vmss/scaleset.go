package vmss

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// scaleSet is what the backend remembers of a group between calls.
type scaleSet struct {
	name string
	// gets and updates are our half of the set's own limits.
	gets, updates *rate.Limiter
	// listedAt is when a listing of the sets last held it. The backend's lock guards it.
	listedAt time.Time
	// readFailed keeps a listing from answering out of the cache, which would hide that the set cannot be read.
	readFailed atomic.Bool

	mu sync.Mutex
	// last is the newest reading. It has no resource before the first.
	last snapshot
	// growth is our latest increase while it runs, and deletes are our deletes.
	growth  *operation
	deletes []*operation
	// powerOps are our open starts and parks. moves has the latest of them for each VM,
	// open or not, for as long as it bears on what a reading says.
	powerOps []*operation
	moves    map[identity]move
	// failure is how the latest attempt to launch ended, if badly. It was an
	// attempt to reach failedSize.
	failure    *cloud.Failure
	failedSize int
	creations  creations
}

func newScaleSet(name string) *scaleSet {
	return &scaleSet{
		name: name, gets: armapi.GetSetLimit.Half(), updates: armapi.UpdateSetLimit.Half(),
		moves: make(map[identity]move), creations: make(creations),
	}
}

// snapshot is a set and its VMs. It is never modified.
type snapshot struct {
	resource *armapi.ScaleSet
	bounds   bounds
	mode     scaleDownMode
	machines []cloud.Machine
	// standby has the UIDs of the VMs in the set's standby pool.
	standby []string
	// listed is when the VMs were listed, and moving says that Azure was creating,
	// updating or deleting some of them.
	listed time.Time
	moving bool
	// settledAt is when the last operation ended, on Azure's clock, or zero.
	settledAt time.Time
	// unexpected names the states in that listing that have no rule.
	unexpected []cloud.Finding
}

func (s snapshot) capacity() int { return s.resource.Revision().Capacity }

func (s snapshot) count(match func(cloud.Machine) bool) int {
	n := 0
	for _, m := range s.machines {
		if match(m) {
			n++
		}
	}
	return n
}

func isLive(m cloud.Machine) bool { return m.State != cloud.Leaving }

func (set *scaleSet) snapshot() snapshot {
	set.mu.Lock()
	defer set.mu.Unlock()
	return set.last
}

// listing makes the snapshot that follows from a new listing of the VMs.
func (set *scaleSet) listing(next snapshot, vms []armapi.VM) snapshot {
	var parking *armapi.ScaleSet
	if next.mode.parks {
		parking = next.resource
	}
	last := set.snapshot()
	vms, next.standby = withoutStandby(vms)
	next.machines, next.listed = machinesOf(vms, last.machines, parking), time.Now()
	markOutdated(next.machines, vms, next.resource)
	dateArrivals(next.machines, last, next.resource.Date)
	next.unexpected = unknownStates(next.resource, vms)
	next.moving = slices.ContainsFunc(vms, func(vm armapi.VM) bool { return !vm.Properties.ProvisioningState.Terminal() }) ||
		next.count(isChangingPower) > 0
	return next
}

// unchanged returns the last snapshot if its VMs will do for the set as it is now:
// nothing is under way, or a poll has just listed them.
func (set *scaleSet) unchanged(now *armapi.ScaleSet, mode scaleDownMode) (last snapshot, ok bool) {
	set.mu.Lock()
	defer set.mu.Unlock()
	last = set.last
	if set.readFailed.Load() {
		return last, false
	}
	if last.resource == nil || last.resource.Revision() != now.Revision() || last.mode != mode || len(set.deletes) > 0 || set.changingPower() {
		return last, false
	}
	return last, time.Since(last.listed) < listEvery || set.atRest(last) && last.count(isLive) == last.capacity()
}

// atRest reports whether nothing is known to be changing. It needs set.mu.
func (set *scaleSet) atRest(s snapshot) bool {
	return set.growth == nil && len(set.deletes) == 0 && !set.changingPower() && !s.resource.Busy() && !s.moving
}

// mayLower reports whether a lower capacity would end no VM, and leave room under
// the set's write limit for increases.
func (set *scaleSet) mayLower(s snapshot) bool {
	set.mu.Lock()
	defer set.mu.Unlock()
	return s.resource.ETag != "" && set.atRest(s) && set.updates.Tokens() >= 1
}

// remember keeps a snapshot, unless a later one has overtaken it.
func (set *scaleSet) remember(s snapshot) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.rememberLocked(s)
}

func (set *scaleSet) rememberLocked(s snapshot) {
	if set.last.resource == nil || s.resource.Ticket >= set.last.resource.Ticket {
		set.last = s
		set.settleMoves(s)
		set.inferOutcomes(s)
		set.followCreations(s)
	}
}

// confirm takes in a new reading of the set alone, and keeps the VMs that it has.
func (set *scaleSet) confirm(resource *armapi.ScaleSet, bounds bounds) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if s := set.last; s.resource != nil && s.resource.Revision() == resource.Revision() {
		s.resource, s.bounds = resource, bounds
		set.rememberLocked(s)
	}
}

// describe returns the group that a snapshot shows.
func (set *scaleSet) describe(s snapshot) cloud.Group {
	set.mu.Lock()
	defer set.mu.Unlock()
	group := s.group(set.growth != nil, set.isBusyWithoutLaunching(s))
	group.ID, group.Failure, group.Machines = set.name, set.failure, set.showMoves(s, set.markDropped(s))
	group.Departed = set.creations.departures()
	return group
}
