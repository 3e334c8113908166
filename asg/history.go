package asg

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/asg/internal/shape"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
)

const (
	// siblingsFor is how long a launch that has no instance yet holds back the
	// failure of another, which would be put on its slot as well.
	siblingsFor = 2 * time.Minute
	// unlistedFor is how long a launched instance that no description has shown holds back a lowering.
	// It covers a boot and an omission.
	unlistedFor = 6 * time.Minute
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
	// ends are the same with their causes, newest first.
	ends []end
	// size counts the activities that were read, and oldest is the start of the oldest.
	size   int
	oldest time.Time
	// refreshedAt and scaledInAt are when a refresh last did anything, and when AWS last picked a victim.
	refreshedAt, scaledInAt time.Time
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
	l, isLaunch = parseLaunch(a)
	if isLaunch {
		h.launches = append(h.launches, l)
	}
	h.size++
	if a.StartTime != nil && (h.oldest.IsZero() || a.StartTime.Before(h.oldest)) {
		h.oldest = *a.StartTime
	}
	cause := aws.ToString(a.Cause)
	if strings.Contains(cause, forARefresh) && a.StartTime != nil {
		h.refreshedAt = clock.Later(h.refreshedAt, *a.StartTime)
	}
	id, left := parseDeparture(a)
	if !left {
		return l, isLaunch
	}
	if h.departures == nil {
		h.departures = map[string]time.Time{}
	}
	h.departures[id] = clock.Later(h.departures[id], *a.StartTime)
	ended := end{instanceID: id, started: *a.StartTime, agent: agentOf(cause)}
	h.ends = append(h.ends, ended)
	if ended.agent == byScaleIn {
		h.scaledInAt = clock.Later(h.scaledInAt, ended.started)
	}
	return l, isLaunch
}

// departed returns the instances that the description lacks, and that the activities show to have left.
func (h history) departed(g *cloud.Group) (departed []cloud.Departure) {
	told := make(map[string]bool, len(g.Machines))
	for _, m := range g.Machines {
		told[m.UID] = true
	}
	// An instance's last launch comes first.
	for _, l := range h.launches {
		left, hasLeft := h.departures[l.instanceID]
		if l.instanceID != "" && !told[l.instanceID] && (l.failure != nil || hasLeft && !left.Before(l.started)) {
			departed = append(departed, cloud.Departure{UID: l.instanceID, Failure: l.failure})
		}
		told[l.instanceID] = true
	}
	for id := range h.departures {
		if !told[id] {
			departed = append(departed, cloud.Departure{UID: id})
		}
	}
	return departed
}

// zonesLeft reports whether AWS may be about to try another zone after a failure.
func (h history) zonesLeft(g *cloud.Group, latest launch) bool {
	p, _ := g.Blueprint.(shape.Blueprint)
	untried := slices.Clone(p.Zones)
	first := latest.started
	for _, l := range h.launches {
		if l.failure != nil && !l.isExtra() && first.Sub(l.started) <= nextZoneWithin {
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
	g.Departed = append(g.Departed, h.departed(g)...)
	if len(h.launches) == 0 {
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
			m.Launched = l.started
			m.FilledGap = l.purpose == toFillGap
			m.Failure = nil
			if m.State != cloud.Running {
				m.Failure = l.failure
			}
		}
		// A launch whose instance is listed already counts, however long a hook holds it.
		if m == nil && l.running() && cloudNow(g).Sub(l.started) < siblingsFor {
			g.Launching, undecided = isShort(g), true // Only then is the history kept up to date.
		}
		// One that the description lags behind is booting, so a failure beside it is a partial fill.
		if _, left := h.departures[l.instanceID]; m == nil && !left && l.instanceID != "" && l.failure == nil {
			age := cloudNow(g).Sub(l.started)
			g.Launching = g.Launching || age < siblingsFor && isShort(g)
			g.Shrinkable = g.Shrinkable && age > unlistedFor
		}
		if !l.isExtra() && (l.started.After(latest.started) || l.started.Equal(latest.started) && l.failure == nil) {
			latest = l
		}
	}
	h.annotateReplacements(g, members)
	if !undecided && !h.zonesLeft(g, latest) {
		g.Failure = latest.failure
	}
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
		Problem:  "the group's scaling activities cannot be read, so a failed launch shows only at its deadline",
		Remedy:   "run scaleshim doctor, which tries " + awsapi.DescribeActivities.String(),
	}
	if errors.Is(err, cloud.ErrDenied) {
		finding.Remedy = "allow " + awsapi.DescribeActivities.String() + " in the IAM policy"
	}
	return finding
}
