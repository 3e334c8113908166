package parking

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Observe takes in a reading, along with the members that it has left.
func (l *Lot) Observe(now time.Time, group cloud.Group, s supply.Supply) {
	isFirst := l.readAt.IsZero()
	if isFirst {
		l.watchedFrom = s.CloudNow
	}
	l.group = group
	l.readAt = s.ReadAt

	known := make(map[uint64]*vm, len(l.vms))
	for _, v := range l.vms {
		known[v.life] = v
	}
	l.vms = nil
	if !group.Parks {
		l.handOverAll()
		return
	}
	for _, m := range s.Members {
		if m.Place != supply.Live {
			continue
		}
		v := known[m.Life]
		if v == nil {
			// A launch that failed can look like a start that failed. Only a machine that we have seen
			// come is known never to have run.
			isOlderThanOurWatch := m.Launched.Before(l.watchedFrom.Add(-timers.Omission))
			v = &vm{key: m.Key, life: m.Life, ranBefore: isFirst || isOlderThanOurWatch}
		}
		l.vms = append(l.vms, v)
		l.followOrder(now, v)
		if !m.Unlisted {
			l.follow(now, v, m.Machine, s.CloudNow)
		}
	}
}

// follow decides what a machine that has just been listed counts as.
func (l *Lot) follow(now time.Time, v *vm, read cloud.Machine, cloudNow time.Time) {
	was := v.state
	powerBefore := v.Parking.Power
	power := read.Parking.Power
	v.Machine = read
	if hasJustLostPower := was == on && powerBefore == cloud.Allocated && power != cloud.Allocated; hasJustLostPower {
		v.node.state = unchecked // The last look is from when it was working.
	}

	hasPower := power == cloud.Allocated
	wasGivenUp := was != on && v.node.state == tainted
	isBeingCreated := was == on && read.State == cloud.Creating && !v.ranBefore
	switch {
	case was == parking && (hasPower || power == cloud.Deallocating):
		l.followPark(now, v)
	case hasPower && powerBefore == cloud.Deallocating && wasGivenUp:
		// The cloud has dropped another process's deallocation, and its promise is now ours to keep.
		l.orders.Place(removal.Order{Machine: supply.Identity{Key: v.key}, Way: removal.Park, Stage: removal.Accepted, Promised: true})
		v.state = parking
		v.park = parkAttempt{sends: 1, dropped: true}
	case hasPower || isBeingCreated:
		l.turnOn(v)
	case l.wasStoppedByOthers(v):
		// It stays in the target, and the autoscaler deals with its Node as with any unready one.
		l.turnOn(v)
	case power == cloud.Starting && v.node.state != tainted:
		// A start that we find under way may be a predecessor's, for which pods are waiting.
		v.start.wanted = v.start.wanted || was != starting
		v.state = starting
	case was == starting && power == cloud.Deallocated:
		l.endStart(now, v)
	default:
		v.state = parked
		v.start.wanted = false
	}

	if v.retired && !v.isAtRest() {
		v.retired = false
		l.out.Spared = append(l.out.Spared, v.key)
	}
	if isOff := v.state == parked || v.state == starting; isOff && (was == on || was == parking) {
		l.arrive(now, v, cloudNow)
	}
}

// wasStoppedByOthers reports whether a machine without power has a Node that the autoscaler has not given up.
func (l *Lot) wasStoppedByOthers(v *vm) bool {
	if v.node.state == untainted {
		return true
	}
	// Until a look says more, a Node that the autoscaler was using counts as untainted.
	wasInUse := v.state == on && !v.node.askedAt.IsZero()
	return v.node.state == unchecked && wasInUse && !l.isBeingSent(v)
}

// turnOn is for a machine that counts as working.
func (l *Lot) turnOn(v *vm) {
	if v.state == on {
		return
	}
	if l.orderToPark(v) != nil {
		l.orders.Close(v.key)
	}
	v.state = on
	v.park = parkAttempt{refused: v.park.refused}
	v.start = startAttempt{}
}

// arrive is for a machine that has come to be parked.
func (l *Lot) arrive(now time.Time, v *vm, cloudNow time.Time) {
	if l.orderToPark(v) != nil {
		l.orders.Close(v.key)
		l.out.Outcomes = append(l.out.Outcomes, supply.Outcome{Machine: v.key})
	}
	v.ranBefore = true
	v.park = parkAttempt{}
	v.since = now
	if changed := v.Parking.Changed; !changed.IsZero() {
		// It may have been parked long before this process began.
		v.since = now.Add(-max(0, cloudNow.Sub(changed)))
	}
	if v.Failure != nil {
		v.start.restUntil = v.since.Add(firstRest)
	}
}
