package armsim

import (
	"fmt"
	"slices"
	"strings"
)

// withStandbyPool is a Flexible set's VMs and those that wait in its standby pool.
// The pool is always full, since Azure refills it.
func (set *scaleSet) withStandbyPool() []*vm {
	vms := slices.Clone(set.vms)
	if set.model.HidesStandby {
		return vms
	}
	for i := range set.model.StandbyVMs {
		vms = append(vms, set.standbyVM(set.standbyTaken+i))
	}
	return vms
}

func (set *scaleSet) standbyVM(n int) *vm {
	name := fmt.Sprintf("%s_standby%d", set.name, n)
	return &vm{
		name: name, id: providerPath(set.sim.resourceGroup) + "/virtualMachines/" + name,
		// Pages go by this ID, and these sort last.
		vmID:  fmt.Sprintf("ffffffff-0000-4000-8000-%012x", n),
		power: running, created: set.created, changed: set.created, standby: true,
	}
}

// takeFromStandbyPool makes a new member the pool's next VM, if the set has a pool. That VM keeps
// its name and the date of its creation.
func (set *scaleSet) takeFromStandbyPool(v *vm) {
	if !set.flexible || set.model.StandbyVMs == 0 {
		return
	}
	waiting := set.standbyVM(set.standbyTaken)
	set.standbyTaken++
	v.name, v.instanceID, v.id, v.vmID = waiting.name, waiting.name, waiting.id, waiting.vmID
	v.providerID = "azure://" + providerPath(strings.ToLower(set.sim.resourceGroup)) + "/virtualMachines/" + v.name
	v.waited = v.created.Sub(waiting.created)
}
