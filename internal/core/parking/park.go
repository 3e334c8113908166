package parking

import (
	"errors"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// maxParkSends is how often a machine is sent to be parked, if the cloud keeps dropping that.
const maxParkSends = 3

// parkAttempt is what parking adds to a machine's order.
type parkAttempt struct {
	// notBefore is how long it waits for others, to share a call with them.
	notBefore time.Time
	// trusted says that the caller is an autoscaler, which sets the taint first.
	trusted bool
	sends   int
	// dropped says that the machine still has power, and the cloud is not working on it. That
	// is assumed from checkAt on, since a busy cloud does not say.
	dropped bool
	checkAt time.Time
	// refused says that the cloud would not park it.
	refused bool
}

// orderToPark returns nil if the machine has no order, or is to be ended.
func (l *Lot) orderToPark(v *vm) *removal.Order {
	if o := l.orders.Find(v.key); o != nil && o.Way == removal.Park && !o.Unmatched {
		return o
	}
	return nil
}

func (l *Lot) isBeingSent(v *vm) bool { return l.orderToPark(v) != nil && l.orders.IsSent(v.key) }

// Offer makes a new order one to park its machine, if that is worth its disk. Otherwise the order
// stays one to end it, and gets the reason.
func (l *Lot) Offer(now time.Time, order *removal.Order, trusted bool) {
	v := l.find(order.Machine.Key)
	if v == nil {
		return
	}
	if whyNot := l.whyNotPark(v); whyNot != "" {
		order.Reason += ", not parked: " + whyNot
		return
	}
	order.Way = removal.Park
	v.park = parkAttempt{trusted: trusted}
	v.node.triedAt = time.Time{} // Only a look from after the request shows the taint.
	if now.Sub(l.parkedAt) < timers.ParkEvery {
		v.park.notBefore = now.Add(min(order.By.Sub(now)/2, timers.Call))
	}
}

// whyNotPark is empty for a machine that is worth its disk.
func (l *Lot) whyNotPark(v *vm) string {
	takesRoom := func(v *vm) bool { return v.state == parked || l.orderToPark(v) != nil }
	switch {
	case v.park.refused || v.Parking.Exempt:
		return "the cloud would not park it"
	case v.State != cloud.Running || v.Failure != nil || v.Setback != nil:
		return "it is not running, or has failed"
	case v.Parking.Outdated:
		return "its image or size is not the group's any more"
	case len(l.where(takesRoom)) >= l.limits.Max:
		return "the group has its most parked machines"
	}
	return ""
}

// whyNotDrained is empty if the last look at the Node allows parking.
func (v *vm) whyNotDrained() string {
	n := &v.node
	switch {
	case n.err != nil && v.park.trusted && !errors.Is(n.err, cloud.ErrDenied):
		return "" // A slow API server should not cost the disk.
	case n.err != nil:
		return "its Node cannot be read"
	case n.state != tainted:
		return "its Node lacks the autoscaler's taint"
	case !n.found.Ready:
		return "its Node is not Ready"
	}
	return ""
}

// FollowOrders takes a machine out of the target once its parking has been promised.
func (l *Lot) FollowOrders(now time.Time) {
	if l.orders.IsEmpty() {
		return
	}
	for _, v := range l.vms {
		l.followOrder(now, v)
	}
}

func (l *Lot) followOrder(now time.Time, v *vm) {
	order := l.orderToPark(v)
	switch {
	case order == nil || !order.Promised || v.state == parking:
	case v.state != on:
		l.orders.Close(v.key) // A predecessor's promise has been kept already.
	case v.park.checkAt.IsZero():
		// It is a predecessor's, whose call may yet land.
		order.Stage = removal.Accepted
		v.state = parking
		v.park = parkAttempt{sends: 1, checkAt: now.Add(timers.Effect)}
	default:
		v.state = parking
	}
}

// followPark is for a machine that has been given up, and still has power.
func (l *Lot) followPark(now time.Time, v *vm) {
	p := &v.park
	if slices.ContainsFunc(l.group.Machines, func(m cloud.Machine) bool { return m.Parking.Power == cloud.Deallocating }) {
		p.checkAt = now.Add(timers.Effect) // The cloud says what it has dropped only once the rest has ended.
	}
	wasDropped := p.dropped
	showsNoEffect := wasDropped || v.DeleteDropped || !now.Before(p.checkAt)
	p.dropped = v.Parking.Power == cloud.Allocated && showsNoEffect
	if !p.dropped {
		return
	}
	if !wasDropped {
		// Someone may have put it back to work, so the last look at its Node no longer counts.
		v.node.checkedAt = time.Time{}
		v.node.triedAt = time.Time{}
	}
	// A look at an untainted Node comes only once a minute, so it need not be fresh at any reading.
	if hasBeenSeen := !v.node.checkedAt.IsZero() && v.node.err == nil; hasBeenSeen && v.node.state != tainted {
		l.turnOn(v)
	}
}

// nextPark sends the parks that callers are waiting for, and those that the cloud has dropped.
func (l *Lot) nextPark(alarm *clock.Alarm, _ Conditions) supply.Call {
	now := alarm.Now
	asked := l.where(func(v *vm) bool {
		order := l.orderToPark(v)
		return v.state == on && order != nil && order.MayBeSent(now)
	})
	var again []*vm
	// Pods that wait for a start come first, since the cloud could drop that for a park.
	if !slices.ContainsFunc(l.vms, (*vm).hasSlot) {
		again = l.where(func(v *vm) bool {
			return v.park.dropped && l.orderToPark(v) != nil && v.node.state == tainted && v.node.isFresh(now)
		})
	}
	anyIsDue := slices.ContainsFunc(asked, func(v *vm) bool { return alarm.Due(v.park.notBefore) }) || len(again) > 0
	if !anyIsDue || l.group.Pause.ScaleDown || l.turns.IsWriting() || !alarm.Due(l.writeAt) {
		return supply.Call{}
	}
	if unread := slices.DeleteFunc(slices.Clone(asked), func(v *vm) bool { return v.node.wasJustTried(now) }); len(unread) > 0 {
		return l.look(now, unread)
	}
	if !l.turns.IsFresh(now, cloud.Grow) {
		return l.turns.Read(alarm, cloud.Grow)
	}

	call := supply.Call{Kind: supply.Park, At: now, Group: l.group}
	for _, v := range slices.Concat(asked, again) {
		switch whyNot := v.whyNotDrained(); {
		case v.state == on && whyNot != "":
			l.handOver(v, whyNot)
		case v.park.sends == maxParkSends || v.park.refused:
			l.handOver(v, "the cloud would not park it")
		default:
			l.orders.Find(v.key).Stage = removal.Sent
			v.park.dropped = false
			v.park.checkAt = now.Add(timers.Aftermath)
			call.Removals = append(call.Removals, cloud.Removal{Machine: v.Machine})
		}
	}
	if len(call.Removals) == 0 {
		return supply.Call{}
	}
	l.parkedAt = now
	l.turns.BeginWrite()
	return call
}

// handOver has the machine ended instead.
func (l *Lot) handOver(v *vm, whyNotParked string) {
	l.endInstead(l.orders.Find(v.key), whyNotParked)
	v.park = parkAttempt{}
}

func (l *Lot) endInstead(order *removal.Order, whyNotParked string) {
	order.Way = removal.End
	order.Stage = removal.Wanted
	order.Reason = "scale-down, not parked: " + whyNotParked
	l.out.HandedOver = true
}

// handOverAll is for a group that has stopped parking.
func (l *Lot) handOverAll() {
	for _, order := range l.orders.All() {
		switch {
		case order.Way != removal.Park:
		case order.Promised:
			// Its Node can no longer be followed, and may be put back to work.
			l.orders.Close(order.Machine.Key)
		default:
			l.endInstead(order, "the group no longer parks")
		}
	}
}

func (l *Lot) parkEnded(now time.Time, call supply.Call, results []cloud.RemovalResult) {
	for i, result := range results {
		v := l.find(call.Removals[i].Machine.ProviderID)
		order := l.orders.Find(v.key)
		err := result.Err
		write := news.Write{Kind: news.WritePark, Reason: "scale-down"}
		if v.park.sends > 0 {
			write.Reason = "the cloud dropped an earlier park"
		}
		l.emit(news.Event{Kind: news.Wrote, Write: write, Machine: v.ProviderID, Err: err})
		if errors.Is(err, cloud.ErrAmbiguous) {
			// It may land yet. Only the taint keeps pods off the Node meanwhile, so it counts as done.
			err = nil
		}

		switch {
		case err == nil:
			order.Stage = removal.Accepted
			order.Promised = true
			v.state = parking
			v.park.sends++
		case errors.Is(err, cloud.ErrNotFound) && v.state == on:
			l.handOver(v, "the listing lacks it")
			continue
		default:
			l.parkFailed(now, v, order, err)
		}
		l.out.Outcomes = append(l.out.Outcomes, supply.Outcome{Machine: v.key, Err: err})
	}
}

// parkFailed is for a call that has had no effect.
func (l *Lot) parkFailed(now time.Time, v *vm, order *removal.Order, err error) {
	l.writeAt = now.Add(timers.Moment)
	v.park.refused = cloud.IsRefusal(err)
	if v.state == parking {
		// Its caller has been answered, so it goes on as if the cloud had dropped it.
		order.Stage = removal.Accepted
		v.park.dropped = true
		return
	}
	v.park.checkAt = time.Time{}
	order.Stage = removal.Wanted
	if !cloud.MayPass(err) || !order.MayBeSent(now) {
		l.orders.Close(v.key)
	}
}
