package asg

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
)

// historyCache holds what is known of each group's activities, so that a reading which did not or
// could not fetch them still agrees with the last.
type historyCache struct {
	mu      sync.Mutex
	byGroup map[string]*cachedHistory
}

type cachedHistory struct {
	// history is dropped once the group is no longer short of machines.
	history
	// live are the instances of the last description, and lookedUp those whose launches have been.
	live, lookedUp []string
	// dated says that the launches of the group's machines have been looked up. Until then,
	// swept is how far back a listing of the region has covered them.
	dated bool
	swept time.Duration
	// refreshedAt and scaledInAt outlast the history.
	refreshedAt, scaledInAt time.Time
}

func newHistoryCache() *historyCache { return &historyCache{byGroup: map[string]*cachedHistory{}} }

func (c *historyCache) with(id string, use func(*cachedHistory)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byGroup[id] == nil {
		c.byGroup[id] = &cachedHistory{}
	}
	use(c.byGroup[id])
}

// noteDescription reports whether an instance has gone since the group was last described, or has
// begun to. Only the activities tell that from an omission, or say why it went.
func (c *historyCache) noteDescription(g *cloud.Group) (lost bool) {
	live := liveInstances(g)
	c.with(g.ID, func(h *cachedHistory) {
		lost = lacksAny(live, h.live)
		h.live, h.dated = live, h.dated || g.Desired == 0 && len(g.Machines) == 0
	})
	return lost
}

// undated reports whether the group has machines that may be young, for all that is known.
func (c *historyCache) undated(g *cloud.Group) (undated bool) {
	c.with(g.ID, func(h *cachedHistory) { undated = !h.dated })
	return undated
}

// markDated follows a read of the group's activities. whole says that it went back to the horizon.
func (c *historyCache) markDated(g *cloud.Group, whole bool) {
	c.with(g.ID, func(h *cachedHistory) {
		h.dated = true
		if whole {
			h.lookedUp = liveInstances(g)
		}
	})
}

// hasNewMachines reports whether a machine has come since all launches were last looked up.
func (c *historyCache) hasNewMachines(g *cloud.Group) (has bool) {
	live := liveInstances(g)
	c.with(g.ID, func(h *cachedHistory) { has = lacksAny(h.lookedUp, live) })
	return has
}

// liveInstances returns their IDs, sorted.
func liveInstances(g *cloud.Group) []string {
	live := make([]string, 0, len(g.Machines))
	for _, m := range g.Machines {
		if m.State != cloud.Leaving {
			live = append(live, m.UID)
		}
	}
	slices.Sort(live)
	return live
}

func lacksAny(sorted, ids []string) bool {
	return slices.ContainsFunc(ids, func(id string) bool {
		_, found := slices.BinarySearch(sorted, id)
		return !found
	})
}

func (c *historyCache) put(id string, read history) {
	c.with(id, func(h *cachedHistory) {
		h.refreshedAt = clock.Later(h.refreshedAt, read.refreshedAt)
		h.scaledInAt = clock.Later(h.scaledInAt, read.scaledInAt)
		if read.err != nil {
			// A part of the activities would tell less than the last whole reading of them.
			kept := h.history
			kept.err, kept.asked, kept.polled = read.err, read.asked, read.polled
			read = kept
		}
		if !read.asked.Before(h.asked) {
			h.history = read
		}
	})
}

func (c *historyCache) recentlyPolled(id string) (recently bool) {
	c.with(id, func(h *cachedHistory) { recently = h.polled && time.Since(h.asked) < reuseFor })
	return recently
}

// prune forgets the groups that a listing lacks, and the histories of those that are not short of
// machines, unless a read may be using them.
func (c *historyCache) prune(listed []*cloud.Group) {
	short := make(map[string]bool, len(listed))
	for _, g := range listed {
		short[g.ID] = isShort(g)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.byGroup, func(id string, h *cachedHistory) bool {
		isShort, isListed := short[id]
		unused := !isShort && time.Since(h.asked) > reuseFor
		if unused {
			h.history = history{}
		}
		return unused && !isListed
	})
}

func (c *historyCache) annotate(groups []*cloud.Group) {
	for _, g := range groups {
		var h cachedHistory
		c.with(g.ID, func(cached *cachedHistory) { h = *cached })
		h.annotate(g)
		since := cloudNow(g).Add(-horizon)
		g.LaunchesUnread, g.UndatedAge = g.LaunchesUnread || !h.dated, h.swept
		g.ScaledIn = h.scaledInAt.After(since)
		g.Refreshing = cloudNow(g).Sub(h.refreshedAt) < longestReplacement
	}
}
