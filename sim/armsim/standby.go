package armsim

import (
	"fmt"
	"slices"
)

// withStandbyPool is a Flexible set's VMs and those that wait in its standby pool.
// The pool is always full, since Azure refills it.
func (set *scaleSet) withStandbyPool() []*vm {
	vms := slices.Clone(set.vms)
	for i := range set.model.StandbyVMs {
		name := fmt.Sprintf("%s_standby%d", set.name, i)
		vms = append(vms, &vm{
			name: name, id: providerPath(ResourceGroup) + "/virtualMachines/" + name,
			// Pages go by this ID, and these sort last.
			vmID:  fmt.Sprintf("ffffffff-0000-4000-8000-%012x", i),
			power: running, created: set.created, changed: set.created, standby: true,
		})
	}
	return vms
}
