package awssim

import "github.com/scaleshim/scaleshim/sim"

const maxFilterValues = 200

// describeInstances knows one filter, by ID. An instance that has been ended has no address.
func (c *Cloud) describeInstances(r *request) *apiError {
	ids := r.list("Filter.1.Value")
	switch {
	case r.Get("Filter.1.Name") != "instance-id":
		return rejection("InvalidParameterValue", "Only the filter instance-id is simulated.")
	case len(ids) > maxFilterValues:
		return rejection("FilterLimitExceeded", "A call takes at most %d filter values.", maxFilterValues)
	}
	var found []*instance
	for _, id := range ids {
		if _, in := c.findInstance(id, r.now); in != nil && !in.Launched.After(r.seen()) {
			found = append(found, in)
		}
	}
	d := &r.out
	each(d, "reservationSet", "item", found, func(in *instance) {
		each(d, "instancesSet", "item", []*instance{in}, func(in *instance) {
			d.text("instanceId", in.id)
			if in.End == sim.Alive {
				d.text("privateIpAddress", in.Address)
			}
		})
	})
	return nil
}
