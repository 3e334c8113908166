package asg

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// historyCache holds the last history of the groups that are short of machines, so
// that a reading which did not or could not fetch one still agrees with the last.
type historyCache struct {
	mu      sync.Mutex
	byGroup map[string]history
	// pending has each group's instances that were Pending when it was last described.
	pending map[string][]string
	// dated has the groups whose machines' launches have been looked up.
	dated map[string]bool
	// unlisted has the launches of each group's members that its description lacked.
	unlisted map[string][]launch
}

// countUnlisted counts the members that the description lacks. A history that was cut short
// does not forget those that an earlier one told of.
func (c *historyCache) countUnlisted(g *cloud.Group, h history) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h.err != nil {
		recent := slices.DeleteFunc(c.unlisted[g.ID], func(l launch) bool { return cloudNow(g).Sub(l.started) > horizon })
		h.launches = slices.Concat(h.launches, recent)
	}
	members, _ := h.unlisted(g)
	if c.unlisted[g.ID] = members; len(members) == 0 {
		delete(c.unlisted, g.ID)
	}
	return len(members)
}

// lostPending reports whether an instance has gone, or begun to, that was Pending when the
// group was last described. Its replacement may have closed the gap already.
func (c *historyCache) lostPending(g *cloud.Group) bool {
	var pending, live []string
	for _, m := range g.Machines {
		if m.State == cloud.Creating {
			pending = append(pending, m.UID)
		}
		if m.State != cloud.Leaving {
			live = append(live, m.UID)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.pending[g.ID]
	if c.pending[g.ID] = pending; len(pending) == 0 {
		delete(c.pending, g.ID)
	}
	return slices.ContainsFunc(before, func(id string) bool { return !slices.Contains(live, id) })
}

// undated reports whether the group has machines that may be young, for all that is known.
func (c *historyCache) undated(g *cloud.Group) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dated[g.ID] = c.dated[g.ID] || g.Desired == 0 && len(g.Machines) == 0
	return !c.dated[g.ID]
}

func (c *historyCache) markDated(g *cloud.Group) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dated[g.ID] = true
}

func newHistoryCache() *historyCache {
	return &historyCache{
		byGroup: map[string]history{}, pending: map[string][]string{}, dated: map[string]bool{}, unlisted: map[string][]launch{},
	}
}

func (c *historyCache) put(id string, h history) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.byGroup[id]
	if h.asked.Before(last.asked) {
		return
	}
	if h.err != nil {
		h.launches, h.departures = last.launches, last.departures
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
