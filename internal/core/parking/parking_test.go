package parking_test

import (
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/parking"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/turns"
)

// lot has one machine, vm, and answers its own calls.
type lot struct {
	*parking.Lot
	turns  *turns.Turns
	orders *removal.Book
	now    time.Time
	vm     cloud.Machine
	// node is nil once it has been deleted.
	node  *cloud.Node
	calls map[supply.CallKind]int
}

func newLot(power cloud.Power, node *cloud.Node) *lot {
	l := &lot{
		turns: &turns.Turns{}, orders: removal.NewBook(), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		vm: cloud.Machine{ProviderID: "vm", NodeName: "vm", Parking: cloud.Parking{Power: power}}, node: node, calls: map[supply.CallKind]int{},
	}
	l.Lot = parking.New(parking.Limits{Max: 1, MaxAge: time.Hour}, l.turns, l.orders)
	l.read()
	return l
}

func (l *lot) supply() supply.Supply {
	return supply.Supply{ReadAt: l.now, CloudNow: l.now, Members: []supply.Member{{Machine: l.vm, Key: "vm", Life: 1}}}
}

func (l *lot) read() {
	l.turns.Believe(l.now, cloud.Grow)
	l.Observe(l.now, cloud.Group{Parks: true, Machines: []cloud.Machine{l.vm}}, l.supply())
}

func (l *lot) run(span time.Duration) {
	for end := l.now.Add(span); l.now.Before(end); l.now = l.now.Add(time.Second) {
		l.read()
		call := l.Next(&clock.Alarm{Now: l.now}, parking.Conditions{InCharge: true, PollEvery: 5 * time.Second})
		l.calls[call.Kind]++
		result := supply.Result{Removals: make([]cloud.RemovalResult, len(call.Removals)), Nodes: make([]supply.NodeResult, len(call.Nodes))}
		switch {
		case call.Kind == supply.GetNodes && l.node == nil:
			result.Nodes[0].Err = cloud.ErrNotFound
		case call.Kind == supply.GetNodes:
			result.Nodes[0].Node = *l.node
		case call.Kind == supply.DeleteNodes:
			l.node = nil
		}
		l.Done(l.now, call, result)
	}
}

func (l *lot) offer() *removal.Order {
	order := l.orders.Place(removal.Order{Machine: supply.Identity{Key: "vm"}, By: l.now.Add(30 * time.Second), Reason: "scale-down"})
	l.Offer(l.now, order, true)
	return order
}

func (l *lot) isIdle() bool { return l.Overlay(l.supply()).Members[0].Place == supply.Idle }

func TestOnlyADrainedMachineIsParked(t *testing.T) {
	for whyNot, node := range map[string]cloud.Node{
		"":                             {ProviderID: "vm", Tainted: true, Ready: true},
		"lacks the autoscaler's taint": {ProviderID: "vm", Ready: true},
		"is not Ready":                 {ProviderID: "vm", Tainted: true},
	} {
		l := newLot(cloud.Allocated, &node)
		order := l.offer()
		l.run(10 * time.Second)
		parks := whyNot == ""
		if (l.calls[supply.Park] == 1) != parks || l.isIdle() != parks || (order.Way == removal.Park) != parks || !strings.HasSuffix(order.Reason, whyNot) {
			t.Errorf("with the Node %+v, the calls are %v and the order is %+v", node, l.calls, order)
		}
	}
}

func TestAParkThatTheCloudKeepsDroppingBecomesAPromisedDelete(t *testing.T) {
	l := newLot(cloud.Allocated, &cloud.Node{ProviderID: "vm", Tainted: true, Ready: true})
	order := l.offer()
	l.run(10 * time.Minute)
	if l.calls[supply.Park] != 3 || order.Way != removal.End || !order.MayBeSent(l.now) {
		t.Errorf("after %d parks, the order is %+v", l.calls[supply.Park], order)
	}
}

func TestANodeIsDeletedOnlyIfItIsGivenUpAndItsMachineIsOff(t *testing.T) {
	for name, c := range map[string]struct {
		power   cloud.Power
		node    cloud.Node
		deleted bool
	}{
		"parked":             {cloud.Deallocated, cloud.Node{ProviderID: "vm", Tainted: true}, true},
		"still deallocating": {cloud.Deallocating, cloud.Node{ProviderID: "vm", Tainted: true}, false},
		"still Ready":        {cloud.Deallocated, cloud.Node{ProviderID: "vm", Tainted: true, Ready: true}, false},
		"stopped by others":  {cloud.Deallocated, cloud.Node{ProviderID: "vm"}, false},
		"another's Node":     {cloud.Deallocated, cloud.Node{ProviderID: "other", Tainted: true}, false},
	} {
		l := newLot(c.power, &c.node)
		l.run(time.Minute)
		if started := len(l.Start(l.now, 1).Machines) == 1; (l.node == nil) != c.deleted || (started && !c.deleted) {
			t.Errorf("%s: the Node is %+v, and the machine is started: %t", name, l.node, started)
		}
	}
}

func TestAMachineThatIsParkedForTooLongIsRetired(t *testing.T) {
	l := newLot(cloud.Deallocated, nil)
	if l.run(59 * time.Minute); !l.orders.IsEmpty() {
		t.Errorf("it is retired early: %+v", l.orders.Find("vm"))
	}
	l.run(2 * time.Minute)
	if order := l.orders.Find("vm"); order == nil || order.Way != removal.End || order.Reason != "parked for too long" {
		t.Errorf("the order is %+v", order)
	}
}
