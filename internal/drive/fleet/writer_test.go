package fleet_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

func TestASentWriteOutlivesItsCallAndAQueuedOneDoesNot(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		release := w.spy.holdWrites()
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		go func() { _ = w.conn.Increase(ctx, group, 1) }()
		synctest.Wait()
		if err := w.conn.Delete(ctx, group, w.nodes(0, 1)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the queued delete gives %v", err)
		}
		release()
		time.Sleep(time.Minute)
		w.want(4, 4)
	})
}

func TestADeleteWhoseCallEndsDuringItsReadIsDropped(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		w.cloud.SetFaults(sim.Faults{Latency: 2 * time.Second})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := w.conn.Delete(ctx, group, w.nodes(0, 1)); err == nil {
			t.Error("the delete succeeded")
		}
		time.Sleep(time.Minute)
		w.want(3, 3)
	})
}

func TestConcurrentDeletesShareOneRead(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{Running: 12}, func(t *testing.T, w *world) {
		w.cloud.SetFaults(sim.Faults{Latency: 100 * time.Millisecond})
		var calls sync.WaitGroup
		for i := range 20 {
			calls.Go(func() { w.check(w.conn.Delete(t.Context(), group, w.nodes(i/2, i/2+1))) })
		}
		calls.Wait()
		if n := w.spy.count(cloud.Grow); n != 1 {
			t.Errorf("%d reads", n)
		}
		time.Sleep(time.Minute)
		w.want(2, 2)
	})
}

func TestALostReplyIsSettledByReading(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		w.cloud.SetFaults(sim.Faults{LostReplies: 2})
		w.check(w.conn.Increase(t.Context(), group, 2))
		w.check(w.conn.Delete(t.Context(), group, w.nodes(0, 1)))
		time.Sleep(time.Minute)
		w.want(4, 4)
	})
}

func TestAReadThatBeganBeforeAWriteIsDiscarded(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{Launch: sim.Launch{Outcome: sim.Silent}}, func(t *testing.T, w *world) {
		w.check(w.conn.Increase(t.Context(), group, 1))
		release := w.spy.holdPolls()
		time.Sleep(10 * time.Second)
		w.check(w.conn.Increase(t.Context(), group, 2))
		time.Sleep(15 * time.Second)
		release()
		synctest.Wait()
		w.want(3, 0)
	})
}

func TestAHundredReleasesMakeOneWrite(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Launch: sim.Launch{Outcome: sim.Silent}}, func(t *testing.T, w *world) {
		w.check(w.conn.Increase(t.Context(), group, 100))
		instances, err := w.conn.Instances(group)
		w.check(err)
		for _, slot := range instances {
			w.check(w.conn.Delete(t.Context(), group, []placeholder.Node{{ProviderID: slot.ID, Kind: placeholder.Invented}}))
			time.Sleep(time.Millisecond)
		}
		time.Sleep(5 * time.Second)
		if writes := w.cloud.State(group).Writes; len(writes) != 2 || writes[1].To != 0 {
			t.Errorf("the writes are %+v", writes)
		}
	})
}

func TestNoWriteIsMadeWithoutARequest(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{Running: 1, Desired: 3, Launch: sim.Launch{Outcome: sim.StockOut}}, func(t *testing.T, w *world) {
		time.Sleep(time.Hour)
		if state := w.cloud.State(group); len(state.Writes) > 0 || state.Desired != 3 {
			t.Errorf("the cloud has %+v", state)
		}
	})
}

func TestADeferredLoweringNeedsAnAutoscalerThatStillLoops(t *testing.T) {
	for looping, want := range map[bool]int{true: 0, false: 1} {
		on(t, "aws", sim.GroupSpec{Launch: sim.Launch{Outcome: sim.Silent}}, func(t *testing.T, w *world) {
			w.check(w.conn.Refresh(t.Context()))
			w.check(w.conn.Increase(t.Context(), group, 1))
			w.aws().Break("SetDesiredCapacity")
			time.AfterFunc(2*time.Minute, func() { w.aws().Break() })
			w.check(w.conn.Decrease(w.t.Context(), group, 1))
			for range 60 {
				time.Sleep(10 * time.Second)
				if looping {
					w.check(w.conn.Refresh(t.Context()))
				}
			}
			if got := w.cloud.State(group).Desired; got != want {
				t.Errorf("looping: %t; the desired size is %d, want %d", looping, got, want)
			}
		})
	}
}

func TestATerminationNeverDecrementsTwice(t *testing.T) {
	for _, lostReplies := range []int{0, 2} {
		for _, restarts := range []bool{false, true} {
			on(t, "aws", sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
				w.aws().Configure(group, func(s *awssim.Settings) { s.TerminatingFor = time.Hour })
				w.cloud.SetFaults(sim.Faults{StaleBy: 10 * time.Second, LostReplies: lostReplies})
				for range 5 {
					_ = w.conn.Delete(t.Context(), group, slices.Repeat(w.nodes(0, 1), 2)) // A lost reply is an error.
					if time.Sleep(time.Second); restarts {
						w.restart(true)
					}
				}
				if w.loop(time.Minute); w.cloud.State(group).Machines[0].Decrements != 1 {
					t.Errorf("%d lost replies, restarts: %t; the group is %+v", lostReplies, restarts, w.cloud.State(group))
				}
			})
		}
	}
}
