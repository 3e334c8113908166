// Package parking follows a group's machines from deallocation to their next start. To the
// other parts, a machine on that way is just supply.Idle.
//
// It does no I/O and reads no clock. The rules are in docs/architecture.md.
package parking

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// Limits bound the parked machines of one group.
type Limits struct {
	Max    int
	MaxAge time.Duration
}

// Lot is the machines of one group that parks. It is not safe for concurrent use.
type Lot struct {
	limits Limits
	// group is the last reading, which began at readAt.
	group  cloud.Group
	readAt time.Time
	// watchedFrom is the cloud's clock at the first reading.
	watchedFrom time.Time
	// vms are the members that are not leaving. There are none unless the group parks.
	vms []*vm
	// inherited are the parks that an earlier process promised. The first reading takes them.
	inherited []supply.Identity

	// askingCluster says that a call to Kubernetes is under way.
	askingCluster bool
	// getErr and deleteErr are why the latest such call failed, if it did.
	getErr, deleteErr error
	// parkedAt is when machines were last sent to be parked.
	parkedAt time.Time
	// writeAt, deleteNodesAt and retireAt are the earliest times for that work.
	writeAt, deleteNodesAt, retireAt time.Time

	out Output
}

// Output is what a Lot has for the other parts.
type Output struct {
	Outcomes []supply.Outcome
	// Deletes are the machines that are to be deleted instead.
	Deletes []Delete
	// Spared are retired machines that someone has started meanwhile.
	Spared       []string
	FailedStarts []*cloud.Failure
	Events       []news.Event
	// Reread says that the next reading may change what a machine counts as.
	Reread bool
}

// Delete hands a machine over to be ended.
type Delete struct {
	Key, Reason string
	By          time.Time
	// Promised says that its caller has been answered already.
	Promised bool
}

// state is where a machine is on its way. All but on are idle.
type state uint8

const (
	on state = iota
	// parking has been given up by the autoscaler, and may still have power.
	parking
	parked
	// starting has no power yet.
	starting
)

type vm struct {
	cloud.Machine
	key   string
	state state
	// since is when it was parked.
	since time.Time
	node  node
	park  parkAttempt
	start startAttempt
	// ranBefore says that it has been idle, or may have been.
	ranBefore bool
	// retired says that it has been handed over to be deleted.
	retired bool
}

// New returns a Lot that has seen no reading. The note is an earlier process's, or zero.
func New(limits Limits, note supply.Note) *Lot { return &Lot{limits: limits, inherited: note.Parking} }

// Observe takes in a reading, along with the members that it has left.
func (l *Lot) Observe(now time.Time, group cloud.Group, s supply.Supply) {
	known := l.vms
	first := l.readAt.IsZero()
	if first {
		l.watchedFrom = s.CloudNow
	}
	l.group, l.readAt, l.vms = group, s.ReadAt, nil
	if !group.Parks {
		return
	}
	index := make(map[string]*vm, len(known))
	for _, v := range known {
		index[v.key+v.UID] = v
	}
	for _, m := range s.Members {
		id := m.Key + m.UID
		v := index[id]
		if m.Place != supply.Live {
			continue
		}
		if v == nil {
			// A launch that failed can look like a start that failed.
			v = &vm{key: m.Key, ranBefore: first || m.Launched.Before(l.watchedFrom.Add(-timers.Omission))}
		}
		if slices.ContainsFunc(l.inherited, func(id supply.Identity) bool { return id.Names(m.Machine) }) {
			v.state, v.park = parking, parkAttempt{sends: 1, checkAt: now.Add(timers.Effect)}
		}
		delete(index, id)
		l.vms = append(l.vms, v)
		if !m.Unlisted {
			l.follow(now, v, m.Machine, s.CloudNow)
		}
	}
	l.inherited = nil
	for _, v := range known {
		if index[v.key+v.UID] != nil && v.park.asked() {
			l.out.Outcomes = append(l.out.Outcomes, supply.Outcome{Machine: v.key}) // It has left.
		}
	}
}

// follow decides what a machine that has just been listed counts as.
func (l *Lot) follow(now time.Time, v *vm, read cloud.Machine, cloudNow time.Time) {
	was, before, power := v.state, v.Parking.Power, read.Parking.Power
	v.Machine = read
	if was == on && before == cloud.Allocated && power != cloud.Allocated {
		v.node.state = unchecked // The last look is from when it had power.
	}
	givenUp := was != on && v.node.state == tainted
	switch {
	case was == parking && (power == cloud.Allocated || power == cloud.Deallocating):
		l.followPark(now, v)
	case power == cloud.Allocated && before == cloud.Deallocating && givenUp:
		// The cloud has dropped another process's deallocation.
		v.state, v.park = parking, parkAttempt{sends: 1, dropped: true}
	case power == cloud.Allocated, read.State == cloud.Creating && !v.ranBefore && was == on:
		v.turnOn()
	case v.node.state == untainted, v.node.state == unchecked && was == on && !v.node.askedAt.IsZero() && !v.park.sent:
		v.turnOn() // The autoscaler did not give it up. Someone else has stopped it.
	case power == cloud.Starting && v.node.state != tainted:
		v.state, v.start.wanted = starting, v.start.wanted || was != starting
	case was == starting && power == cloud.Deallocated:
		l.endStart(now, v)
	default:
		v.state, v.start.wanted = parked, false
	}
	if v.retired && !v.isAtRest() {
		v.retired, l.out.Spared = false, append(l.out.Spared, v.key)
	}
	if (was == on || was == parking) && (v.state == parked || v.state == starting) {
		l.arrive(now, v, cloudNow)
	}
}

func (v *vm) turnOn() {
	if v.state != on {
		v.state, v.park, v.start = on, parkAttempt{refused: v.park.refused}, startAttempt{}
	}
}

// arrive is for a machine that has come to be parked.
func (l *Lot) arrive(now time.Time, v *vm, cloudNow time.Time) {
	if v.park.asked() {
		l.out.Outcomes = append(l.out.Outcomes, supply.Outcome{Machine: v.key})
	}
	v.since, v.ranBefore, v.park = now, true, parkAttempt{}
	if changed := v.Parking.Changed; !changed.IsZero() {
		v.since = now.Add(-max(0, cloudNow.Sub(changed)))
	}
	if v.Failure != nil {
		v.start.restUntil = v.since.Add(firstRest)
	}
}

// Overlay returns the supply with its idle machines marked, and a slot for each that is starting.
func (l *Lot) Overlay(s supply.Supply) supply.Supply {
	if len(l.vms) == 0 {
		return s
	}
	index := make(map[string]*vm, len(l.vms))
	for _, v := range l.vms {
		index[v.key] = v
	}
	for i := range s.Members {
		m := &s.Members[i]
		switch v := index[m.Key]; {
		case v == nil || m.Place != supply.Live:
		case v.state == on:
			m.HasNode = v.ranBefore && v.node.exists()
		case v.state == starting && v.start.wanted:
			s.Missing, s.Filling, s.Starting, s.Launching = s.Missing+1, s.Filling+1, s.Starting+1, true
			fallthrough
		default:
			m.Place, m.IsStarting = supply.Idle, v.state == starting
		}
	}
	return s
}

// Conditions are what a Lot has to know of the rest to choose its next call.
type Conditions struct {
	// Writable says that no write is under way, and Fresh that the last reading may decide one.
	Writable, Fresh bool
	// InCharge says that this process may clean up unasked.
	InCharge  bool
	PollEvery time.Duration
}

// Next returns the next call, if there is one. A Read stands for any read that makes the group Fresh.
func (l *Lot) Next(alarm *clock.Alarm, c Conditions) supply.Call {
	if len(l.vms) == 0 {
		return supply.Call{}
	}
	for _, next := range []func(*clock.Alarm, Conditions) supply.Call{l.nextPark, l.nextRestart, l.nextNodeDelete, l.nextLook} {
		if call := next(alarm, c); call.Kind != supply.None {
			return call
		}
	}
	if c.InCharge && !l.group.Pause.ScaleDown && alarm.Due(l.retireAt) {
		l.retire(alarm.Now)
	}
	return supply.Call{}
}

// Done takes in the result of a call that Next, LookBeforeStart or Start handed out.
func (l *Lot) Done(now time.Time, call supply.Call, result supply.Result) {
	switch call.Kind {
	case supply.Park:
		l.parkEnded(now, call, result.Removals)
	case supply.Start:
		l.startEnded(now, call, result.Err)
	case supply.GetNodes:
		l.looked(call, result.Nodes)
	case supply.DeleteNodes:
		l.nodesDeleted(now, call, result.Nodes)
	}
}

// InUse reports whether the Lot has any machine, or a promise about one.
func (l *Lot) InUse() bool { return len(l.vms)+len(l.inherited) > 0 }

// HasNews reports whether it has machines to hand over. All else comes of a reading or a call.
func (l *Lot) HasNews() bool { return len(l.out.Deletes) > 0 }

// Take returns what has happened since it was last called.
func (l *Lot) Take() (out Output) {
	out, l.out = l.out, Output{}
	return out
}

func (l *Lot) where(match func(*vm) bool) (found []*vm) {
	for _, v := range l.vms {
		if match(v) {
			found = append(found, v)
		}
	}
	return found
}

// find returns nil for a machine that has left.
func (l *Lot) find(providerID string) *vm {
	key := supply.Key(providerID)
	if i := slices.IndexFunc(l.vms, func(v *vm) bool { return v.key == key }); i >= 0 {
		return l.vms[i]
	}
	return nil
}

// isAtRest reports whether it is parked, and the cloud has finished with it.
func (v *vm) isAtRest() bool { return v.state == parked && v.Parking.Power == cloud.Deallocated }

func (v *vm) isMoving() bool { return v.state != on && !v.isAtRest() || v.park.sent }

// Moving reports whether the cloud may soon have news of a machine's power.
func (l *Lot) Moving() bool { return slices.ContainsFunc(l.vms, (*vm).isMoving) }

// Promised returns the machines whose parking has been answered as done, and is not.
func (l *Lot) Promised() []supply.Identity {
	promised := slices.Clone(l.inherited)
	for _, v := range l.where(func(v *vm) bool { return v.state == parking }) {
		promised = append(promised, supply.Identity{Key: v.key, UID: v.UID, Launched: v.Launched})
	}
	return promised
}

// Status is what an operator may need to know.
type Status struct {
	// Blocked counts the parked machines whose Node's name another machine has taken.
	Blocked           int
	GetErr, DeleteErr error
}

// Status changes nothing.
func (l *Lot) Status() Status {
	status := Status{Blocked: len(l.where(func(v *vm) bool { return v.state == parked && v.node.state == ofAnother })), GetErr: l.getErr}
	if slices.ContainsFunc(l.vms, func(v *vm) bool { return v.isAtRest() && v.node.state == tainted }) {
		status.DeleteErr = l.deleteErr
	}
	return status
}
