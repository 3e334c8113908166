package asg

import (
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	// showsWithin is how long after AWS has decided on a launch its activity may start.
	showsWithin = 5 * time.Second
	// lastCounts are looked at, since launches that overlap one count can hide what it shows.
	lastCounts = 5
)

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

var decrementCause = regexp.MustCompile(`shrinking the capacity from \d+ to (\d{1,9})`)

// sizeAfter returns the size that the cause of a termination gives, or nil.
func sizeAfter(cause string) *int {
	match := decrementCause.FindStringSubmatch(cause)
	if match == nil {
		return nil
	}
	size, _ := strconv.Atoi(match[1])
	return &size
}

// shortfall is how many of the instances that AWS has lately counted are neither in the
// description nor known to have left. They may be older than any activity.
func (h history) shortfall(g *cloud.Group) (most int) {
	var counts []headcount
	for _, l := range h.launches {
		if g.Weight == 1 && !l.headcount.at.IsZero() && !slices.Contains(counts, l.headcount) {
			counts = append(counts, l.headcount)
		}
	}
	slices.SortStableFunc(counts, func(a, b headcount) int { return b.at.Compare(a.at) })
	for _, count := range counts[:min(len(counts), lastCounts)] {
		most = max(most, h.missingFrom(count, g))
	}
	return most
}

func (h history) missingFrom(count headcount, g *cloud.Group) int {
	missing := count.units
	later := make(map[string]bool)
	for _, l := range h.launches {
		switch since := l.started.Sub(count.at); {
		case since < 0:
		case l.headcount == count || since > showsWithin:
			later[l.instanceID] = true
		case l.instanceID == "":
			missing-- // It was under way, so AWS may have counted it.
		}
	}
	// One that left within that second may be what made AWS count.
	counted := count.at.Add(time.Second)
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
	return missing
}
