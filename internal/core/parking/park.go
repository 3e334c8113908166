package parking

import (
	"errors"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// maxParkSends is how often a machine is sent to be parked, if the cloud keeps dropping that.
const maxParkSends = 3

// parkAttempt is the wish to park one machine.
type parkAttempt struct {
	// A caller waits for it until by. It shares a call with others until notBefore.
	by, notBefore time.Time
	// trusted says that the caller is an autoscaler, which sets the taint first.
	trusted bool
	// sent says that a call is under way, or has lost its reply.
	sent  bool
	sends int
	// dropped says that the machine still has power, and the cloud is not working on it. That
	// is assumed from checkAt on, since a busy cloud does not say.
	dropped bool
	checkAt time.Time
	// refused says that the cloud would not park it.
	refused bool
}

func (p *parkAttempt) asked() bool { return !p.by.IsZero() }

// Park takes over the removal of a machine whose real Node a caller has named. If it does not, it
// says why, unless the group does not park. A machine that it takes gets an outcome, or is
// handed back to be deleted.
func (l *Lot) Park(now time.Time, key string, by time.Time, trusted bool) (taken bool, whyNot string) {
	v := l.find(key)
	if v == nil {
		return false, ""
	}
	if v.park.asked() || v.park.sent {
		v.park.by = clock.Later(v.park.by, by)
		return true, ""
	}
	if whyNot = l.whyNotPark(v); whyNot != "" {
		return false, whyNot
	}
	v.park, v.node.triedAt = parkAttempt{by: by, trusted: trusted}, time.Time{}
	if now.Sub(l.parkedAt) < timers.ParkEvery {
		v.park.notBefore = now.Add(min(by.Sub(now)/2, timers.Call))
	}
	return true, ""
}

// whyNotPark is empty for a machine that is worth its disk.
func (l *Lot) whyNotPark(v *vm) string {
	switch {
	case v.park.refused || v.Parking.Exempt:
		return "the cloud would not park it"
	case v.State != cloud.Running || v.Failure != nil || v.Setback != nil:
		return "it is not running, or has failed"
	case v.Parking.Outdated:
		return "its image or size is not the group's any more"
	case len(l.where(func(v *vm) bool { return v.state == parked || v.state == parking || v.park.asked() })) >= l.limits.Max:
		return "the group has its most parked machines"
	}
	return ""
}

// whyNotDrained is empty if the last look at the Node allows parking.
func (v *vm) whyNotDrained() string {
	switch n := &v.node; {
	case errors.Is(n.err, cloud.ErrDenied) || n.err != nil && !v.park.trusted:
		return "its Node cannot be read"
	case n.err != nil:
		return "" // A slow API server should not cost the disk.
	case n.state != tainted:
		return "its Node lacks the autoscaler's taint"
	case !n.found.Ready:
		return "its Node is not Ready"
	}
	return ""
}

// Sent returns the machines whose parking is under way, or has lost its reply.
func (l *Lot) Sent() (keys []string) {
	for _, v := range l.where(func(v *vm) bool { return v.park.sent }) {
		keys = append(keys, v.key)
	}
	return keys
}

// Promise makes machines that have been sent count as parked before the cloud has answered.
func (l *Lot) Promise(keys []string) {
	for _, v := range l.where(func(v *vm) bool { return v.park.sent && slices.Contains(keys, v.key) }) {
		v.state, v.park.by = parking, time.Time{}
	}
}

// Cancel calls off what has not been sent.
func (l *Lot) Cancel(keys []string) {
	for _, v := range l.where(func(v *vm) bool { return slices.Contains(keys, v.key) }) {
		v.park.by = time.Time{}
	}
}

// followPark is for a machine that has been given up, and still has power.
func (l *Lot) followPark(now time.Time, v *vm) {
	p := &v.park
	if slices.ContainsFunc(l.group.Machines, func(m cloud.Machine) bool { return m.Parking.Power == cloud.Deallocating }) {
		p.checkAt = now.Add(timers.Effect) // The cloud says what it has dropped only once the rest has ended.
	}
	wasDropped := p.dropped
	p.dropped = v.Parking.Power == cloud.Allocated && (p.dropped || v.DeleteDropped || !now.Before(p.checkAt))
	if p.dropped && !wasDropped {
		v.node.checkedAt, v.node.triedAt = time.Time{}, time.Time{} // Someone may have put it back to work.
	}
	p.sent = p.sent && !p.dropped
	if p.dropped && v.node.isFresh(now) && v.node.state != tainted {
		v.turnOn()
	}
}

// nextPark sends the parks that callers are waiting for, and those that the cloud has dropped.
func (l *Lot) nextPark(alarm *clock.Alarm, c Conditions) supply.Call {
	now := alarm.Now
	asked := l.where(func(v *vm) bool { return v.state == on && now.Before(v.park.by) && !v.park.sent })
	// Pods are waiting for a start, which the cloud could drop for this.
	awaitsStart := slices.ContainsFunc(l.vms, func(v *vm) bool { return v.state == starting && v.start.wanted })
	again := l.where(func(v *vm) bool {
		return v.park.dropped && v.node.state == tainted && v.node.isFresh(now) && !awaitsStart
	})
	gathered := slices.ContainsFunc(asked, func(v *vm) bool { return alarm.Due(v.park.notBefore) })
	if !gathered && len(again) == 0 || l.group.Pause.ScaleDown || !c.Writable || !alarm.Due(l.writeAt) {
		return supply.Call{}
	}
	if unread := slices.DeleteFunc(slices.Clone(asked), func(v *vm) bool { return v.node.wasJustTried(now) }); len(unread) > 0 {
		return l.look(now, unread)
	}
	if !c.Fresh {
		return supply.Call{Kind: supply.Read}
	}
	call := supply.Call{Kind: supply.Park, At: now, Group: l.group}
	for _, v := range slices.Concat(asked, again) {
		switch whyNot := v.whyNotDrained(); {
		case v.state == on && whyNot != "":
			l.out.Deletes = append(l.out.Deletes, Delete{Key: v.key, By: v.park.by, Reason: "scale-down, not parked: " + whyNot})
			v.park = parkAttempt{}
		case v.park.sends == maxParkSends || v.park.refused:
			l.out.Deletes = append(l.out.Deletes, Delete{Key: v.key, Promised: true, Reason: "scale-down, not parked: the cloud would not park it"})
			v.park.dropped, v.park.checkAt = false, now.Add(timers.Effect)
		default:
			v.park.sent, v.park.dropped, v.park.checkAt = true, false, now.Add(timers.Aftermath)
			call.Removals = append(call.Removals, cloud.Removal{Machine: v.Machine})
		}
	}
	if len(call.Removals) == 0 {
		return supply.Call{}
	}
	l.parkedAt = now
	return call
}

func (l *Lot) parkEnded(now time.Time, call supply.Call, results []cloud.RemovalResult) {
	for i, result := range results {
		v, err := l.find(call.Removals[i].Machine.ProviderID), result.Err
		write := news.Write{Kind: news.WritePark, Reason: "scale-down"}
		if v.state == parking && v.park.sends > 0 {
			write.Reason = "the cloud dropped an earlier park"
		}
		l.out.Events = append(l.out.Events, news.Event{Kind: news.Wrote, Write: write, Machine: v.ProviderID, Err: err})
		if errors.Is(err, cloud.ErrAmbiguous) {
			// It may land yet. Only the taint keeps pods off the Node meanwhile, so it counts as done.
			err = nil
		}
		v.park.sent = false
		switch {
		case err == nil:
			v.state, v.park.by, v.park.sends = parking, time.Time{}, v.park.sends+1
		case errors.Is(err, cloud.ErrNotFound) && v.state == on:
			l.out.Deletes = append(l.out.Deletes, Delete{Key: v.key, By: v.park.by, Reason: "scale-down, not parked: the listing lacks it"})
			v.park = parkAttempt{}
			continue
		default:
			v.park.dropped, v.park.refused = v.state == parking, cloud.IsRefusal(err)
			l.writeAt = now.Add(timers.Moment)
			if !cloud.MayPass(err) {
				v.park.by = time.Time{}
			}
		}
		l.out.Outcomes = append(l.out.Outcomes, supply.Outcome{Machine: v.key, Err: err})
	}
}
