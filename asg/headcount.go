package asg

import (
	"regexp"
	"strconv"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// showsWithin is how long after AWS has decided on a launch its activity may start.
const showsWithin = 5 * time.Second

// headcount is how many instances AWS says that a group had when it decided to fill a gap.
type headcount struct {
	// at is cut to whole seconds. It is zero if the activity's cause has no count.
	at    time.Time
	units int
}

var headcountCause = regexp.MustCompile(`At (\S{20,35}) [a-z ]{1,80} desired and actual capacity, increasing the capacity from (\d{1,9}) to`)

func parseHeadcount(cause string) headcount {
	match := headcountCause.FindStringSubmatch(cause)
	if match == nil {
		return headcount{}
	}
	at, _ := time.Parse(time.RFC3339, match[1])
	units, _ := strconv.Atoi(match[2])
	return headcount{at.Truncate(time.Second), units}
}

// shortfall is how many instances of AWS's latest count are neither in the description nor
// known to have left. They may be older than any activity.
func (h history) shortfall(g *cloud.Group) int {
	var latest headcount
	for _, l := range h.launches {
		if l.headcount.at.After(latest.at) {
			latest = l.headcount
		}
	}
	if g.Weight != 1 || latest.at.IsZero() {
		return 0
	}
	missing := latest.units
	later := make(map[string]bool)
	for _, l := range h.launches {
		switch since := l.started.Sub(latest.at); {
		case since < 0:
		case l.headcount == latest || since > showsWithin:
			later[l.instanceID] = true
		case l.instanceID == "":
			missing-- // It was under way, so AWS may have counted it.
		}
	}
	// One that left within that second may be what made AWS count.
	counted := latest.at.Add(time.Second)
	for _, m := range g.Machines {
		if left, hasLeft := h.departures[m.UID]; !later[m.UID] && (!hasLeft || m.State != cloud.Leaving && left.Before(counted)) {
			missing--
		}
	}
	for id, left := range h.departures {
		if !later[id] && !left.Before(counted) {
			missing--
		}
	}
	return max(0, missing)
}
