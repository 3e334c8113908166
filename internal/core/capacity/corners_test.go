package capacity_test

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/capacity"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/turns"
)

func TestALostGrowToTheSameSizeLandsOnlyWithANewVersion(t *testing.T) {
	c := capacity.New(supply.HabitsOf(cloud.Traits{TriesOnce: true}), &turns.Turns{}, removal.NewBook())
	read := cloud.Group{Desired: 1, Max: 5, Version: "1", GaveUp: true, Shrinkable: true}
	now := start
	observe := func(after time.Duration) {
		now = now.Add(after)
		c.Observe(now, now, read, cloud.Grow)
	}
	for range 7 {
		observe(time.Minute)
	}
	c.Buy(capacity.Purchase{Slots: 1, By: now.Add(time.Minute)})
	call := c.Next(&clock.Alarm{Now: now}, capacity.Role{MayLower: true})
	c.Done(now, call, supply.Result{Err: cloud.ErrAmbiguous})
	if observe(time.Second); call.Size != 1 || c.Progress().Purchase != capacity.Sent {
		t.Fatalf("the write of %d counts as done: %+v", call.Size, c.Progress())
	}
	read.Version = "2"
	if observe(time.Second); c.Progress().Purchase != capacity.NoPurchase {
		t.Errorf("the new version has not settled it: %+v", c.Progress())
	}
}

func TestANoteThatComesLateDoesNotUndoOurOwnWrite(t *testing.T) {
	c := capacity.New(supply.Habits{SizeLag: 10 * time.Second}, &turns.Turns{}, removal.NewBook())
	c.Observe(start, start, cloud.Group{Desired: 5, Max: 10}, cloud.Grow)
	c.Buy(capacity.Purchase{Slots: 2, By: start.Add(time.Minute)})
	c.Done(start, c.Next(&clock.Alarm{Now: start}, capacity.Role{}), supply.Result{})
	c.Inherit(supply.Note{Size: 3, Replaced: []supply.Replaced{{Size: 5, Until: start.Add(9 * time.Second)}}})
	if size := c.Status().Size; size != 7 {
		t.Errorf("the size is taken for %d, after our write of 7", size)
	}
}

func TestALostFlagThatWaitedForTheNoteIsNotClearedBeforeItCanLand(t *testing.T) {
	c := capacity.New(supply.Habits{}, &turns.Turns{}, removal.NewBook())
	c.Observe(start, start, cloud.Group{
		Desired: 1, Max: 5, LargestUnits: 2, Protection: cloud.ProtectAroundWrites, Machines: []cloud.Machine{{ProviderID: "a"}},
	}, cloud.Grow)
	c.Buy(capacity.Purchase{Slots: 1, By: start.Add(time.Minute)})
	sent := start.Add(2 * time.Second)
	c.Done(sent, c.Next(&clock.Alarm{Now: start}, capacity.Role{}), supply.Result{Err: cloud.ErrAmbiguous})
	c.CancelPurchase()
	for after, want := range []supply.CallKind{supply.None, supply.Unflag} {
		now := sent.Add(time.Duration(59+after) * time.Second)
		if call := c.Next(&clock.Alarm{Now: now}, capacity.Role{}); call.Kind != want {
			t.Errorf("%v after the flag, the call is %+v", now.Sub(sent), call)
		}
	}
}

func TestASlowReadDoesNotHideThatAMachineIsUnhealthy(t *testing.T) {
	c := capacity.New(supply.Habits{}, &turns.Turns{}, removal.NewBook())
	read := func(unhealthy bool) cloud.Group {
		return cloud.Group{Desired: 1, Machines: []cloud.Machine{{ProviderID: "a", Unhealthy: unhealthy}}}
	}
	later := start.Add(5 * time.Second)
	c.Observe(later, later, read(true), cloud.Poll)
	if c.Observe(start, later, read(false), cloud.Grow) || !c.Observe(start, later, read(true), cloud.Grow) {
		t.Error("an overtaken read must count if it agrees with the poll, and only then")
	}
}

func TestADeleteKeepsTheSizeIfItsAbsorbIsRefused(t *testing.T) {
	orders := removal.NewBook()
	c := capacity.New(supply.Habits{}, &turns.Turns{}, orders)
	read := cloud.Group{Desired: 3, Machines: []cloud.Machine{{ProviderID: "a"}, {ProviderID: "b"}, {ProviderID: "c", Units: 2}}}
	next := func(now time.Time) supply.Call {
		c.Observe(now, now, read, cloud.Grow)
		return c.Next(&clock.Alarm{Now: now}, capacity.Role{})
	}
	orders.Place(removal.Order{Machine: supply.Identity{Key: "a"}, Promised: true})
	absorb := next(start)
	c.Done(start, absorb, supply.Result{Err: cloud.ErrDenied})
	if call := next(start.Add(3 * time.Second)); absorb.Intent != supply.Absorb || call.Kind != supply.Delete || !call.Removals[0].KeepSize {
		t.Errorf("%+v is followed by %+v", absorb, call)
	}
}

func TestADeleteWhoseReplyIsLostWritesOffNoWantedSlot(t *testing.T) {
	orders := removal.NewBook()
	c := capacity.New(supply.Habits{}, &turns.Turns{}, orders)
	read := cloud.Group{Desired: 3, Filling: 1, Surging: true, Machines: []cloud.Machine{{ProviderID: "a"}, {ProviderID: "b"}}}
	c.Observe(start, start, read, cloud.Grow)
	orders.Place(removal.Order{Machine: supply.Identity{Key: "a"}, Promised: true})
	call := c.Next(&clock.Alarm{Now: start}, capacity.Role{})
	c.Done(start, call, supply.Result{Removals: []cloud.RemovalResult{{Err: cloud.ErrAmbiguous}}})
	read.Desired = 2
	c.Observe(start.Add(time.Second), start.Add(time.Second), read, cloud.Poll)
	read.Machines = []cloud.Machine{{ProviderID: "a", State: cloud.Leaving}, {ProviderID: "b"}}
	c.Observe(start.Add(2*time.Second), start.Add(2*time.Second), read, cloud.Poll)
	if s := c.Supply(); s.Missing != 1 || s.WrittenOff != 0 {
		t.Errorf("%d slots are missing and %d written off", s.Missing, s.WrittenOff)
	}
}
