package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
)

// These keep omissions within the limits that docs/guarantees.md gives.
const (
	// longOmission times a step's N outlasts the time for which a gap alone is distrusted.
	longOmission = 4 * time.Minute
	// longestOmission is less than the half hour for which a Node of no known group counts.
	longestOmission = 25 * time.Minute
	// longestUntold is for a VM that nothing tells of, since it has no Node and is not parked.
	// No client could tell it from capacity that never came.
	longestUntold = 170 * time.Second
)

// omission hides each group's oldest machines until a time, whatever the other faults.
type omission struct {
	oldest int
	until  time.Time
	// since is when listings began to omit machines, and untoldSince one that nothing tells of.
	since, untoldSince time.Time
}

func omitForLong(w *world, _ string, n time.Duration) {
	w.omission.oldest, w.omission.until = 5-int(n), time.Now().Add(n*longOmission)
	w.applyFaults()
}

func (w *world) listingsLackMachines() bool {
	return w.omission.oldest > 0 || w.faults.OmitOldest > 0 || w.faults.ListingLag > 0
}

// limitOmissions ends an omission whose time is up.
func (w *world) limitOmissions() {
	o, now := &w.omission, time.Now()
	if o.oldest == 0 && w.faults.OmitOldest == 0 {
		*o = omission{}
		return
	}
	if o.since = cmp.Or(o.since, now); w.omitsUntold() {
		o.untoldSince = cmp.Or(o.untoldSince, now)
	} else {
		o.untoldSince = time.Time{}
	}
	switch {
	case now.Sub(o.since) >= longestOmission, now.Sub(cmp.Or(o.untoldSince, now)) >= longestUntold:
		*o, w.faults.OmitOldest = omission{}, 0
	case o.oldest > 0 && !now.Before(o.until):
		o.oldest = 0
	default:
		return
	}
	w.applyFaults()
}

// omitsUntold is only for Uniform sets. AWS has a record of launches, and a Flexible set's
// capacity is never lowered.
func (w *world) omitsUntold() bool {
	if w.onAWS() || strings.Contains(w.history.Cloud, "flexible") {
		return false
	}
	nodes := w.cluster.Nodes()
	untold := func(m sim.Machine) bool {
		return !m.Deallocated && !slices.ContainsFunc(nodes, func(node camodel.Node) bool { return node.ProviderID == m.ProviderID })
	}
	return slices.ContainsFunc(groups, func(group string) bool {
		machines := slices.DeleteFunc(w.cloud.State(group).Machines, func(m sim.Machine) bool { return m.End != sim.Alive })
		return slices.ContainsFunc(machines[:min(len(machines), max(w.omission.oldest, w.faults.OmitOldest))], untold)
	})
}
