package vmss

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// withoutStandby splits a listing. A VM in a standby pool is listed with its set, and is no part
// of the capacity. waiting has the UIDs of those.
func withoutStandby(listed []armapi.VM) (members []armapi.VM, waiting []string) {
	for _, vm := range listed {
		if vm.InStandbyPool() {
			waiting = append(waiting, vm.Properties.VMID)
		} else {
			members = append(members, vm)
		}
	}
	return members, waiting
}

// dateArrivals dates a VM that has left the standby pool by its arrival in the set. Azure gives only
// its creation, which may be days before it was first meant to join a cluster.
func dateArrivals(machines []cloud.Machine, last snapshot, now time.Time) {
	dated := make(map[identity]time.Time, len(last.machines))
	for _, m := range last.machines {
		dated[identify(m)] = m.Launched
	}
	for i := range machines {
		m := &machines[i]
		if slices.Contains(last.standby, m.UID) {
			m.Launched = now
		} else {
			m.Launched = clock.Later(m.Launched, dated[identify(*m)])
		}
	}
}
