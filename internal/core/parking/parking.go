package parking

import (
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/turns"
)

// Limits bound the parked machines of one group.
type Limits struct {
	Max    int
	MaxAge time.Duration
}

// Lot is the machines of one group that parks. It is not safe for concurrent use.
type Lot struct {
	limits Limits
	// turns and orders are shared with the group's other parts.
	turns  *turns.Turns
	orders *removal.Book

	// group is the last reading, which began at readAt.
	group  cloud.Group
	readAt time.Time
	// watchedFrom is the cloud's clock at the first reading.
	watchedFrom time.Time
	// vms are the members that are not leaving. There are none unless the group parks.
	vms []*vm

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
	// Spared are retired machines that someone has started meanwhile.
	Spared       []string
	FailedStarts []*cloud.Failure
	Events       []news.Event
	// Reread says that the next reading may change what a machine counts as.
	Reread bool
	// HandedOver says that it has placed or changed an order, so that a machine is ended.
	HandedOver bool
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
	life  uint64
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

// New returns a Lot that has seen no reading.
func New(limits Limits, turns *turns.Turns, orders *removal.Book) *Lot {
	return &Lot{limits: limits, turns: turns, orders: orders}
}

// Overlay returns the supply with its idle machines marked, and a slot for each that is starting.
func (l *Lot) Overlay(s supply.Supply) supply.Supply {
	if len(l.vms) == 0 {
		return s
	}
	byKey := make(map[string]*vm, len(l.vms))
	for _, v := range l.vms {
		byKey[v.key] = v
	}
	for i := range s.Members {
		m := &s.Members[i]
		v := byKey[m.Key]
		if v == nil || m.Place != supply.Live {
			continue
		}
		if v.state == on {
			m.HasNode = v.ranBefore && v.node.exists()
			continue
		}
		m.Place = supply.Idle
		m.IsStarting = v.state == starting
		if v.hasSlot() {
			s.Missing++
			s.Filling++
			s.Starting++
			s.Launching = true
		}
	}
	return s
}

// Conditions are what a Lot has to know of the rest to choose its next call.
type Conditions struct {
	// InCharge says that this process may clean up unasked.
	InCharge  bool
	PollEvery time.Duration
}

// Next hands out the next call, if there is one.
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
		l.turns.EndWrite(now)
		l.parkEnded(now, call, result.Removals)
	case supply.Start:
		l.turns.EndWrite(now)
		l.startEnded(now, call, result.Err)
	case supply.GetNodes:
		l.looked(call, result.Nodes)
	case supply.DeleteNodes:
		l.nodesDeleted(now, call, result.Nodes)
	}
}

// InUse reports whether the Lot has any machine, or an order for one.
func (l *Lot) InUse() bool {
	return len(l.vms) > 0 || l.orders.Has(func(o *removal.Order) bool { return o.Way == removal.Park })
}

// HasNews reports whether it has handed machines over. All else comes of a reading or a call.
func (l *Lot) HasNews() bool { return l.out.HandedOver }

// Take returns what has happened since it was last called.
func (l *Lot) Take() Output {
	out := l.out
	l.out = Output{}
	return out
}

func (l *Lot) emit(event news.Event) { l.out.Events = append(l.out.Events, event) }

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

// hasSlot reports whether it is starting, and somebody is waiting for that.
func (v *vm) hasSlot() bool { return v.state == starting && v.start.wanted }

// isListed reports whether the last reading has the machine.
func (l *Lot) isListed(v *vm) bool {
	return slices.ContainsFunc(l.group.Machines, func(m cloud.Machine) bool { return m.ProviderID == v.ProviderID })
}

// Moving reports whether the cloud may soon have news of a machine's power.
func (l *Lot) Moving() bool {
	return slices.ContainsFunc(l.vms, func(v *vm) bool {
		isOnItsWay := v.state != on && !v.isAtRest()
		return isOnItsWay || l.isBeingSent(v)
	})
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
