package parking

import (
	"cmp"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// whyRetire says why a parked machine is no longer worth keeping, if it is not.
func (l *Lot) whyRetire(now time.Time, v *vm) string {
	switch {
	case v.Parking.Outdated:
		return "parked on an old model"
	case now.Sub(v.since) > l.limits.MaxAge:
		return "parked for too long"
	case v.start.failures >= maxFailedStarts:
		return "parked, and cannot be started"
	}
	return ""
}

// retire hands over the parked machines that are not to be kept. They go by ID, never by a lower size.
func (l *Lot) retire(now time.Time) {
	if l.group.Launching || l.Moving() {
		return // A delete could cancel an operation that is under way.
	}
	vms := l.where((*vm).isAtRest)
	slices.SortStableFunc(vms, func(a, b *vm) int { return b.since.Compare(a.since) })
	kept := 0
	for _, v := range vms {
		reason := l.whyRetire(now, v)
		if reason == "" && kept < l.limits.Max {
			kept++
			continue
		}
		// A Node that the autoscaler has not given up could still be given pods.
		nodeIsGivenUp := v.node.state == tainted || (v.node.state == absent && !v.node.exists())
		if nodeIsGivenUp {
			l.orders.Place(removal.Order{
				Machine: supply.Identity{Key: v.key}, By: now.Add(timers.Call), Reason: cmp.Or(reason, "too many are parked"),
			})
			l.out.HandedOver = true
			l.retireAt = now.Add(timers.Loop)
			v.start.restUntil = l.retireAt
			v.retired = true
		}
	}
}
