package price

import "cmp"

// margin also covers the small price that the autoscaler adds to every option.
const margin = 2

// usualMachine stands in for one whose size is unknown.
var usualMachine = Resources{CPUs: 4, GiB: 16}

// Estimator prices a group that has no price, so that it ranks behind those that
// have one. Its zero value knows of no group.
type Estimator struct {
	anyKnown bool
	// dearest is the highest known price, and markup the highest ratio of one to its
	// machine's worth.
	dearest, markup float64
	// leastCPUs and mostCPUs leave out machines with GPUs, whose size the autoscaler ignores.
	leastCPUs, mostCPUs float64
}

// AddKnown takes in a group that has a price.
func (e *Estimator) AddKnown(machine Resources, hourly float64) {
	e.AddUnknown(machine)
	e.anyKnown, e.dearest = true, max(e.dearest, hourly)
	e.markup = max(e.markup, hourly/cmp.Or(machine.Hourly(), usualMachine.Hourly()))
}

// AddUnknown takes in a group that has none.
func (e *Estimator) AddUnknown(machine Resources) {
	if machine.CPUs > 0 && machine.GPUs == 0 {
		e.leastCPUs, e.mostCPUs = min(cmp.Or(e.leastCPUs, machine.CPUs), machine.CPUs), max(e.mostCPUs, machine.CPUs)
	}
}

// Estimate is above every known price, both for a machine and for its resources.
func (e Estimator) Estimate(machine Resources) float64 {
	worth := cmp.Or(machine.Hourly(), usualMachine.Hourly())
	if !e.anyKnown {
		return worth
	}
	// The autoscaler multiplies a price by how far the CPU count is from the one that it
	// prefers. That can favour one group over another by the ratio of their counts.
	spread := cmp.Or(e.mostCPUs, 1) / cmp.Or(e.leastCPUs, 1)
	return margin * spread * (e.dearest + max(e.markup, 1)*worth)
}
