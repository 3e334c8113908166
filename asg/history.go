package asg

import (
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/asg/internal/shape"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
)

const (
	// quietFor must pass after a launch before the size is lowered. After a failure
	// AWS may go straight on to another zone or instance type.
	quietFor = 3 * time.Second
	// siblingsFor is how long a launch that has no instance yet holds back the
	// failure of another, which would be put on its slot as well.
	siblingsFor = 2 * time.Minute
	// nextZoneWithin is how long a failure in one zone waits for AWS to try the others.
	nextZoneWithin = 15 * time.Second
	// reuseFor is how long a listing makes do with the activities of a poll.
	reuseFor = 30 * time.Second
)

// history is a group's recent launches.
type history struct {
	launches []launch
	// departures has the last time that each instance was taken out of the group.
	departures map[string]time.Time
	// err is why they could not be read this time.
	err error
	// asked is when the read began, on our clock, and polled says that it was a poll.
	asked  time.Time
	polled bool
}

// cutShort reports whether some activities could not be read, and another try may do better.
func (h history) cutShort() bool { return h.err != nil && !awsapi.IsPermanent(h.err) }

// unread reports whether that goes even for the latest.
func (h history) unread() bool { return h.cutShort() && len(h.launches)+len(h.departures) == 0 }

// add takes in an activity, and returns it if it is a launch.
func (h *history) add(a *types.Activity) (l launch, isLaunch bool) {
	if l, isLaunch = parseLaunch(a); isLaunch {
		h.launches = append(h.launches, l)
	} else if id, left := parseDeparture(a); left {
		if h.departures == nil {
			h.departures = map[string]time.Time{}
		}
		h.departures[id] = clock.Later(h.departures[id], *a.StartTime)
	}
	return l, isLaunch
}

// unlisted returns what the activities say of instances that the description lacks: which
// are members all the same, and which have left.
func (h history) unlisted(g *cloud.Group) (members []launch, departed []cloud.Departure) {
	told := make(map[string]bool, len(g.Machines))
	for _, m := range g.Machines {
		told[m.UID] = true
	}
	for _, d := range g.Departed {
		told[d.UID] = true
	}
	// An instance's last launch comes first.
	for _, l := range h.launches {
		switch left, hasLeft := h.departures[l.instanceID]; {
		case l.instanceID == "" || told[l.instanceID]:
		case l.failure != nil || hasLeft && !left.Before(l.started):
			departed = append(departed, cloud.Departure{UID: l.instanceID, Failure: l.failure})
		default:
			members = append(members, l)
		}
		told[l.instanceID] = true
	}
	for id := range h.departures {
		if !told[id] {
			departed = append(departed, cloud.Departure{UID: id})
		}
	}
	return members, departed
}

// zonesLeft reports whether AWS may be about to try another zone after a failure.
func (h history) zonesLeft(g *cloud.Group, latest launch) bool {
	p, _ := g.Blueprint.(shape.Blueprint)
	untried := slices.Clone(p.Zones)
	first := latest.started
	for _, l := range h.launches {
		if l.failure != nil && !l.extra && first.Sub(l.started) <= nextZoneWithin {
			untried = slices.DeleteFunc(untried, func(zone string) bool { return zone == l.zone })
			first = clock.Earlier(first, l.started)
		}
	}
	return len(p.Zones) > 1 && len(untried) > 0 && latest.instanceID == "" && cloudNow(g).Sub(first) < nextZoneWithin
}

// annotate adds to a group what its launches tell.
func (h history) annotate(g *cloud.Group) {
	if h.err != nil {
		g.Findings = append(g.Findings, historyFinding(h.err))
	}
	_, departed := h.unlisted(g)
	if g.Departed = append(g.Departed, departed...); len(h.launches) == 0 {
		return
	}
	members := make(map[string]*cloud.Machine, len(g.Machines))
	for i := range g.Machines {
		members[instanceID(g.Machines[i].ProviderID)] = &g.Machines[i]
	}
	delete(members, "")

	var latest launch
	undecided := false
	for _, l := range h.launches {
		m := members[l.instanceID]
		// An instance that comes back from a warm pool has several launches.
		if m != nil && l.started.After(m.Launched) {
			if m.Launched, m.Extra, m.Failure = l.started, l.extra, nil; m.State != cloud.Running {
				m.Failure = l.failure
			}
		}
		// A launch whose instance is listed already counts, however long a hook holds it.
		if m == nil && l.running() {
			g.Launching = isShort(g) // Only then is the history kept up to date.
			undecided = undecided || cloudNow(g).Sub(l.started) < siblingsFor
		}
		// One that the description lags behind is booting, so a failure beside it is a partial fill.
		if _, left := h.departures[l.instanceID]; m == nil && !left && l.instanceID != "" && l.failure == nil && cloudNow(g).Sub(l.started) < siblingsFor {
			g.Launching = isShort(g)
		}
		if !l.extra && (l.started.After(latest.started) || l.started.Equal(latest.started) && l.failure == nil) {
			latest = l
		}
	}
	if !undecided && !h.zonesLeft(g, latest) {
		g.Failure = latest.failure
	}
}

// quiet reports whether the group's description can be trusted to hold every
// instance that AWS has begun to launch.
func (h history) quiet(g *cloud.Group) bool {
	listed := func(l launch) bool {
		return l.instanceID != "" && slices.ContainsFunc(g.Machines, func(m cloud.Machine) bool {
			return instanceID(m.ProviderID) == l.instanceID
		})
	}
	return h.err == nil && !slices.ContainsFunc(h.launches, func(l launch) bool {
		switch age := cloudNow(g).Sub(l.ended); {
		case l.running():
			return !listed(l)
		case age < quietFor:
			return true
		default:
			// The description may be stale where the activities are not.
			return age < staleFor && l.failure == nil && !listed(l)
		}
	})
}

// cloudNow falls back on our clock if the reply had no date.
func cloudNow(g *cloud.Group) time.Time {
	if g.Now.IsZero() {
		return time.Now()
	}
	return g.Now
}

func historyFinding(err error) cloud.Finding {
	finding := cloud.Finding{
		Severity: cloud.Warning,
		Problem:  "the group's scaling activities cannot be read, so a failed launch shows only at its deadline, and the size is not lowered",
		Remedy:   "run scaleshim doctor, which tries " + awsapi.DescribeActivities.String(),
	}
	if errors.Is(err, cloud.ErrDenied) {
		finding.Remedy = "allow " + awsapi.DescribeActivities.String() + " in the IAM policy"
	}
	return finding
}
