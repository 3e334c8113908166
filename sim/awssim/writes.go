package awssim

import (
	"fmt"
	"strings"

	"github.com/scaleshim/scaleshim/sim"
)

func (c *Cloud) setDesiredCapacity(r *request) *apiError {
	g := c.groups[r.Get("AutoScalingGroupName")]
	if g == nil {
		return invalid("AutoScalingGroup name not found - %s", r.Get("AutoScalingGroupName"))
	}
	g.catchUp(r.now)
	units := r.number("DesiredCapacity", -1)
	switch {
	case units > g.Max:
		return invalid("New SetDesiredCapacity value %d is above max value %d for the AutoScalingGroup.", units, g.Max)
	case units < g.Min:
		return invalid("New SetDesiredCapacity value %d is below min value %d for the AutoScalingGroup.", units, g.Min)
	case units < g.desired() && g.raceShrink:
		g.raceShrink = !g.landOne(r.now)
	}
	g.writes = append(g.writes, sim.Write{At: r.now, From: g.desired(), To: units})
	g.resize(size{since: r.now, units: units, byAPI: true})
	g.reconcile(r.now)
	return nil
}

func (c *Cloud) terminateInstance(r *request) *apiError {
	g, in := c.findInstance(r.Get("InstanceId"), r.now)
	if in == nil {
		return invalid("Instance Id not found - No managed instance found for instance ID: %s", r.Get("InstanceId"))
	}
	if strings.HasPrefix(g.lifecycle(in, r.now), "Pending") {
		return rejection("ScalingActivityInProgress", "Activity for instance %s is in progress.", in.id)
	}
	var cause string
	if r.Get("ShouldDecrementDesiredCapacity") == "true" {
		if g.desired()-in.units() < g.Min {
			return invalid("Currently, desiredSize equals minSize (%d). Terminating instance without replacement "+
				"will violate group's min size constraint.", g.Min)
		}
		cause = fmt.Sprintf("A caller ended %s, shrinking the capacity from %d to %d.", in.id, g.desired(), g.desired()-in.units())
		in.Decrements++
		g.resize(size{since: r.now, units: g.desired() - in.units(), byAPI: true, victim: in.ProviderID, tookPlace: in.counts()})
	}
	if in.End != sim.Alive && cause != "" {
		g.recordEnd(in, userRequest, r.now)
	}
	g.end(in, sim.Deleted, userRequest, r.now)
	if cause != "" {
		g.activities[len(g.activities)-1].Cause = cause
	}
	g.reconcile(r.now)
	r.out.element("Activity", func() {
		r.out.text("Description", "Terminating EC2 instance: "+in.id)
		r.out.optional("Cause", cause)
		r.out.text("StartTime", r.timestamp(r.now))
		r.out.text("StatusCode", "InProgress")
	})
	return nil
}

// setProtection takes the whole batch or nothing.
func (c *Cloud) setProtection(r *request) *apiError {
	const most = 50
	ids := r.list("InstanceIds.member")
	if len(ids) == 0 || len(ids) > most {
		return invalid("The number of instance IDs must be from 1 to %d.", most)
	}
	var (
		g         *group
		instances []*instance
	)
	for _, id := range ids {
		var in *instance
		if g, in = c.findInstance(id, r.now); in == nil || g.name != r.Get("AutoScalingGroupName") {
			return invalid("The instance %s is not part of the Auto Scaling group.", id)
		}
		if g.lifecycle(in, r.now) != "InService" {
			return invalid("The instance %s is not in InService or EnteringStandby or Standby.", id)
		}
		instances = append(instances, in)
	}
	for _, in := range instances {
		in.protect(r.now, r.Get("ProtectedFromScaleIn") == "true")
	}
	g.reconcile(r.now)
	return nil
}
