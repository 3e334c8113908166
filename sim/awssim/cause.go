package awssim

import (
	"fmt"
	"time"
)

// Motive is why AWS replaces an instance. It shows in the Cause of both activities,
// in the words that AWS uses.
type Motive string

// The motives for a replacement.
const (
	Rebalancing     Motive = "in response to an EC2 instance rebalance recommendation"
	ZoneBalancing   Motive = "to aid in balancing the group's zones"
	Unhealthy       Motive = "in response to an unhealthy instance needing to be replaced"
	InstanceRefresh Motive = "in response to an instance refresh"
)

// These are only ever given for a termination.
const (
	healthCheck Motive = "in response to an EC2 health check indicating it has been terminated or stopped"
	userRequest Motive = "in response to a user request"
	scalingIn   Motive = "in response to a difference between desired and actual capacity"
)

// forTermination is the motive as the old instance's activity words it.
func (m Motive) forTermination() Motive {
	if m == Unhealthy {
		return healthCheck
	}
	return m
}

// decision is AWS's finding that the group needs a launch, which the launch gives as its cause.
type decision struct {
	at time.Time
	// replaces is empty for a launch that fills the gap between from and to.
	replaces Motive
	from, to int
}

func (d decision) cause(r *request) string {
	at := r.timestamp(d.at.Truncate(time.Second))
	if d.replaces != "" {
		return fmt.Sprintf("At %s an instance was launched %s.", at, d.replaces)
	}
	return fmt.Sprintf("At %s an instance was started in response to a difference between desired and actual capacity, "+
		"increasing the capacity from %d to %d.", at, d.from, d.to)
}

func (g *group) gap(now time.Time) decision {
	return decision{at: now, from: g.liveUnits(), to: g.desired()}
}

// decide gives the next launch its cause. Only the first attempt at a replacement is
// called one: if it fails, AWS sees a gap like any other.
func (g *group) decide(gap decision) decision {
	if len(g.owed) == 0 {
		return gap
	}
	motive := g.owed[0]
	g.owed = g.owed[1:]
	return decision{at: gap.at, replaces: motive}
}
