package vmss

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// creations follows the VMs that have been listed and have never run. Azure may take those
// back when their operation fails, and then says no more of them. Any other VM that a listing
// lacks may only have been omitted.
type creations map[identity]creation

type creation struct {
	listedAt time.Time
	// takenBack says that it has vanished from a set whose operation has failed. reason is
	// that operation's failure, if we know it.
	takenBack bool
	reason    *cloud.Failure
}

// followCreations takes in a reading, after the outcome of our increase has. It needs set.mu.
func (set *scaleSet) followCreations(s snapshot) {
	listed := make(map[identity]bool, len(s.machines))
	for _, m := range s.machines {
		id := identify(m)
		listed[id] = true
		if m.UID != "" && s.hasNeverRun(m) {
			set.creations[id] = creation{listedAt: s.listed}
		} else {
			delete(set.creations, id)
		}
	}
	// By then the core has forgotten a machine that listings lack.
	maps.DeleteFunc(set.creations, func(_ identity, c creation) bool { return s.listed.Sub(c.listedAt) > forgetAfter })

	isOver := set.growth == nil && !s.resource.Busy()
	hasFailed := set.failure != nil || s.resource.Properties.ProvisioningState.Is(armapi.StateFailed)
	if !isOver || !hasFailed {
		return
	}
	for id, c := range set.creations {
		if !listed[id] && !c.takenBack {
			set.creations[id] = creation{listedAt: c.listedAt, takenBack: true, reason: set.failure}
		}
	}
}

// hasNeverRun leaves out a VM that only looks so: an old or a parked one whose start has failed.
func (s snapshot) hasNeverRun(m cloud.Machine) bool {
	isNew := m.Failure == nil || s.resource.Date.Sub(m.Launched) < forgetAfter
	return m.State == cloud.Creating && m.Parking.Power == cloud.Allocated && isNew
}

// departures are the VMs that Azure has taken back, in a fixed order.
func (all creations) departures() (departed []cloud.Departure) {
	for id, c := range all {
		if c.takenBack {
			departed = append(departed, cloud.Departure{UID: id.uid, Failure: c.reason})
		}
	}
	slices.SortFunc(departed, func(a, b cloud.Departure) int { return cmp.Compare(a.UID, b.UID) })
	return departed
}
