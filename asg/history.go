package asg

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	// quietFor must pass after a launch before the size is lowered. After a failure
	// AWS may go straight on to another zone or instance type.
	quietFor = 3 * time.Second
	// siblingsFor is how long a launch that has no instance yet holds back the
	// failure of another, which would be put on its slot as well.
	siblingsFor = 2 * time.Minute
	// reuseFor is how long a listing makes do with the activities of a poll.
	reuseFor = 30 * time.Second
)

// history is a group's recent launches.
type history struct {
	launches []launch
	// err is why they could not be read this time.
	err error
	// asked is when the read began, on our clock, and polled says that it was a poll.
	asked  time.Time
	polled bool
}

// annotate adds to a group what its launches tell.
func (h history) annotate(g *cloud.Group) {
	if h.err != nil {
		g.Findings = append(g.Findings, historyFinding(h.err))
	}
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
			if m.Launched, m.Failure = l.started, nil; m.State != cloud.Running {
				m.Failure = l.failure
			}
		}
		// A launch whose instance is listed already counts, however long a hook holds it.
		if m == nil && l.running() {
			g.Launching = isShort(g) // Only then is the history kept up to date.
			undecided = undecided || cloudNow(g).Sub(l.started) < siblingsFor
		}
		if !l.extra && (l.started.After(latest.started) || l.started.Equal(latest.started) && l.failure == nil) {
			latest = l
		}
	}
	if !undecided {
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
		Remedy:   "run scaleshim doctor, which tries " + describeActivities.String(),
	}
	if errors.Is(err, cloud.ErrDenied) {
		finding.Remedy = "allow " + describeActivities.String() + " in the IAM policy"
	}
	return finding
}

// historyCache holds the last history of the groups that are short of machines, so
// that a reading which did not or could not fetch one still agrees with the last.
type historyCache struct {
	mu      sync.Mutex
	byGroup map[string]history
}

func (c *historyCache) put(id string, h history) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.byGroup[id]
	if h.asked.Before(last.asked) {
		return
	}
	if h.err != nil {
		h.launches = last.launches
	}
	if c.byGroup == nil {
		c.byGroup = map[string]history{}
	}
	c.byGroup[id] = h
}

func (c *historyCache) get(id string) history {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byGroup[id]
}

func (c *historyCache) recentlyPolled(id string) bool {
	h := c.get(id)
	return h.polled && time.Since(h.asked) < reuseFor
}

// keepOnly forgets the other groups, but for those that a read may be using.
func (c *historyCache) keepOnly(groups []*cloud.Group) {
	wanted := make(map[string]bool, len(groups))
	for _, g := range groups {
		wanted[g.ID] = true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.byGroup, func(id string, h history) bool { return !wanted[id] && time.Since(h.asked) > reuseFor })
}

func (c *historyCache) annotate(groups []*cloud.Group) {
	for _, g := range groups {
		c.get(g.ID).annotate(g)
	}
}
