package armsim

import (
	"cmp"
	"fmt"
	"net/http"
)

const (
	// The most VMs that Azure allows in a set, and in one with a single placement group.
	maxCapacity, placementGroupCapacity = 1000, 100
	// coresPerVM is what each VM takes of the quota, whatever its size.
	coresPerVM = 2
)

// LimitCores sets the regional quota, which all sets share.
func (s *Sim) LimitCores(cores int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quota = &cores
}

// refusalOf says why the set may not grow to a size, or is nil. Azure grants all of an increase or none.
func (set *scaleSet) refusalOf(size int) *Refusal {
	limit := maxCapacity
	if set.model.SinglePlacementGroup {
		limit = cmp.Or(set.model.PlacementGroupSize, placementGroupCapacity)
	}
	switch {
	case size > limit:
		return &Refusal{Status: http.StatusConflict, Code: "OperationNotAllowed", Message: fmt.Sprintf(
			"Scale set '%s' cannot be updated, as it exceeds the total limit of '%d' Virtual Machine instances.", set.name, limit)}
	case set.aboveCeiling != nil && size > max(set.ceiling, set.capacity):
		return set.aboveCeiling
	}
	return set.sim.refusalOfCores(coresPerVM * set.shortfall(size))
}

func (s *Sim) refusalOfCores(required int) *Refusal {
	if s.quota == nil || required <= 0 {
		return nil
	}
	used := 0
	for _, set := range s.order {
		used += coresPerVM * (len(set.counted()) + len(set.pending) + set.silent)
	}
	if used+required <= *s.quota {
		return nil
	}
	return &Refusal{Status: http.StatusConflict, Code: "OperationNotAllowed", Message: fmt.Sprintf(
		"This would exceed the approved Total Regional Cores quota. Location: %s, Current Limit: %d, Current Usage: %d, "+
			"Additional Required: %d, (Minimum) New Limit Required: %d.", Location, *s.quota, used, required, used+required)}
}
