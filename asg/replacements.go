package asg

import (
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	// longestReplacement is how long after its launch a replacement is taken to be unfinished, at
	// most. It covers a launch hook and a warm-up of the usual lengths.
	longestReplacement = 15 * time.Minute
	// relaunchWithin is how soon after it has ended an instance AWS launches the next, if it ends first.
	relaunchWithin = 2 * time.Minute
	// gapShowsWithin covers the launch for an empty place, and the lag of the description.
	gapShowsWithin = time.Minute
)

// end is an activity that takes an instance out of the group.
type end struct {
	instanceID string
	started    time.Time
	agent      agent
}

// agent is who ended an instance.
type agent uint8

const (
	// byAWS is for its health, a refresh or a rebalancing, and for any cause that we do not know.
	byAWS agent = iota
	byScaleIn
	byCaller
	byCallerWithDecrement
)

func agentOf(cause string) agent {
	switch {
	case strings.Contains(cause, forTheSize):
		return byScaleIn
	case strings.Contains(cause, "shrinking the capacity"):
		return byCallerWithDecrement
	case strings.Contains(cause, "user request"):
		return byCaller
	}
	return byAWS
}

// annotateReplacements counts what AWS has launched ahead of instances that it has yet to end. No activity
// says which instance a launch replaces, so a caller's delete may or may not have finished one.
func (h history) annotateReplacements(g *cloud.Group, members map[string]*cloud.Machine) {
	units := func(launches []launch) (sum int) {
		for _, l := range launches {
			if m := members[l.instanceID]; m != nil {
				sum += m.Units
			} else {
				sum += max(g.SlotUnits, 1)
			}
		}
		return sum
	}
	// The activities are newer than the description. An end that it does not show yet has not
	// happened, for a reading that must agree with itself.
	ends := slices.DeleteFunc(slices.Clone(h.ends), func(e end) bool {
		m := members[e.instanceID]
		isStillListed := m != nil && m.State != cloud.Leaving && !m.Launched.After(e.started)
		// If a caller has ended another instance than the replaced one, a launch for its place will
		// soon show that.
		isTooSoonToTell := e.agent == byCaller && cloudNow(g).Sub(e.started) < gapShowsWithin
		return e.agent == byCallerWithDecrement || isStillListed || isTooSoonToTell
	})
	unfinished := h.unfinished(ends, cloudNow(g), toRenew, toReplaceUnhealthy)
	ends = slices.DeleteFunc(ends, func(e end) bool { return e.agent == byCaller })
	g.Replacements.AtLeast = units(unfinished)
	// A launch whose cause we do not know may be a replacement too.
	g.Replacements.AtMost = max(units(unfinished), units(h.unfinished(ends, cloudNow(g), toRenew, toReplaceUnhealthy, unknownPurpose)))

	// Once the unhealthy instance has gone, its replacement fills a gap like any other launch.
	for _, l := range h.launches {
		m := members[l.instanceID]
		if m != nil && l.purpose == toReplaceUnhealthy && l.started.Equal(m.Launched) && !slices.Contains(unfinished, l) {
			m.FilledGap = true
		}
	}
}

// unfinished pairs the launches with the ends in the order of time, and returns the recent
// replacements that are left over. A launch for one of the given purposes is a replacement unless
// an end has just left room for it.
func (h history) unfinished(ends []end, now time.Time, mayReplace ...purpose) (open []launch) {
	launches := slices.DeleteFunc(slices.Clone(h.launches), func(l launch) bool { return l.instanceID == "" })
	slices.SortStableFunc(launches, func(a, b launch) int { return a.started.Compare(b.started) })
	slices.SortStableFunc(ends, func(a, b end) int { return a.started.Compare(b.started) })

	// vacancies are the times of the ends that no launch had come ahead of.
	var vacancies []time.Time
	follow := func(e end) {
		open = slices.DeleteFunc(open, func(l launch) bool { return e.started.Sub(l.started) > longestReplacement })
		if len(open) > 0 {
			open = open[1:]
		} else if e.agent != byScaleIn {
			vacancies = append(vacancies, e.started)
		}
	}
	for _, l := range launches {
		for len(ends) > 0 && !ends[0].started.After(l.started) {
			follow(ends[0])
			ends = ends[1:]
		}
		vacancies = slices.DeleteFunc(vacancies, func(at time.Time) bool { return l.started.Sub(at) > relaunchWithin })
		switch {
		case l.purpose == toRebalance:
			open = append(open, l)
		case len(vacancies) > 0:
			vacancies = vacancies[1:]
		case slices.Contains(mayReplace, l.purpose) && h.reachesBackTo(l.started.Add(-relaunchWithin)):
			open = append(open, l)
		}
	}
	for _, e := range ends {
		follow(e)
	}
	return slices.DeleteFunc(open, func(l launch) bool { return now.Sub(l.started) > longestReplacement })
}

// reachesBackTo reports whether the history would have an end from that time, had there been one.
func (h history) reachesBackTo(t time.Time) bool { return h.size < pageSize || !h.oldest.After(t) }
