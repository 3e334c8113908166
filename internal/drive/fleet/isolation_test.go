package fleet_test

import (
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/placeholder"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func TestAPanicInAWriteFailsThatRequestAlone(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		w.spy.onNextDelete(func() error { panic(plantedBug) })
		if err := w.conn.Delete(t.Context(), group, w.nodes(0, 1)); !errors.Is(err, fleet.ErrPanicked) {
			t.Errorf("the delete gives %v", err)
		}
		if !w.hasFinding(cloud.Error, "bug") {
			t.Error("the status looks fine")
		}
		time.Sleep(2 * time.Minute)
		w.check(w.conn.Delete(t.Context(), group, w.nodes(0, 1)))
		w.check(w.conn.Increase(t.Context(), group, 2))
		time.Sleep(time.Minute)
		w.want(4, 4)
	})
}

func TestOnlyARefusalTakesAMachinesErrorAwayAndOnlyForAWhile(t *testing.T) {
	for name, c := range map[string]struct {
		err        error
		keepsError bool
	}{
		"cannot connect": {&net.OpError{Op: "dial", Err: errors.New("connection refused")}, true},
		"denied":         {cloud.ErrDenied, false},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, "aws", sim.GroupSpec{}, func(t *testing.T, w *world) {
				hasError := func() bool {
					w.check(w.conn.Refresh(t.Context()))
					instances, err := w.conn.Instances(group)
					w.check(err)
					return slices.ContainsFunc(instances, func(i placeholder.Instance) bool { return i.Failure != nil })
				}
				hasError()
				w.check(w.conn.Increase(t.Context(), group, 1))
				for !hasError() {
					time.Sleep(10 * time.Second)
				}
				dead := w.nodes(0, 1)
				dead[0].Kind = placeholder.Invented
				w.spy.onNextDelete(func() error { return c.err })
				if err := w.conn.Delete(t.Context(), group, dead); !errors.Is(err, c.err) {
					t.Fatalf("the delete gives %v", err)
				}
				if got := hasError(); got != c.keepsError {
					t.Errorf("right after the delete, the machine has its error: %t", got)
				}
				if time.Sleep(10 * time.Minute); !hasError() {
					t.Error("the machine's error never came back")
				}
			})
		})
	}
}

func TestTwoRequestsForOneMachineDoNotCancelEachOther(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{Running: 2}, func(t *testing.T, w *world) {
		w.cloud.SetFaults(sim.Faults{Latency: 100 * time.Millisecond})
		w.spy.onNextDelete(func() error {
			time.Sleep(2 * time.Second)
			return nil
		})
		go func() {
			time.Sleep(time.Millisecond)
			_ = w.conn.Delete(cancelledAfter(t, time.Second), group, w.nodes(0, 1))
		}()
		w.check(w.conn.Delete(t.Context(), group, w.nodes(0, 1)))
		time.Sleep(time.Minute)
		w.want(1, 1)
	})
}

func TestOneGroupsSlowWriteDoesNotHoldUpAnother(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 2}, func(t *testing.T, w *world) {
		const other = "other"
		w.cloud.AddGroup(sim.GroupSpec{Name: other, Max: 10})
		time.Sleep(2 * time.Minute)
		w.spy.delayReplies(other, 25*time.Second)
		go func() { _ = w.conn.Increase(t.Context(), other, 1) }()
		time.Sleep(time.Second)
		w.check(w.conn.Increase(w.within(callTimeout), group, 1))
		w.want(3, 3)
	})
}

func TestADroppedDeleteIsSentAgainUntilItIsDone(t *testing.T) {
	for drops := 1; drops <= 2; drops++ {
		on(t, "azure", sim.GroupSpec{Running: 2}, func(t *testing.T, w *world) {
			azure := w.cloud.(*rig.Azure)
			azure.PreemptNextDelete(group)
			w.check(w.conn.Delete(t.Context(), group, w.nodes(0, 1)))
			if drops == 2 {
				azure.PreemptNextDelete(group)
			}
			time.Sleep(5 * time.Minute)
			w.want(1, 1)
			if sent, logged := azure.Calls()["DeleteInstances"], strings.Count(w.log.String(), "kind=delete"); sent != drops+1 || logged != sent {
				t.Errorf("%d deletes were sent and %d logged, want %d of each", sent, logged, drops+1)
			}
		})
	}
}
