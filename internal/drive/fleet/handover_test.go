package fleet_test

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/sim"
)

// wantShown checks the target and the maximum that the world's connection is told.
func (w *world) wantShown(target, maximum int) {
	w.t.Helper()
	groups, err := w.conn.Groups()
	w.check(err)
	if got, err := w.conn.Target(group); got != target || groups[0].Max != maximum || err != nil {
		w.t.Errorf("a target of %d (%v) and a maximum of %d, want %d and %d", got, err, groups[0].Max, target, maximum)
	}
}

func TestANewAutoscalerCanAskOnlyForWhatAnotherHasBought(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{}, func(t *testing.T, w *world) {
		time.Sleep(10 * time.Second)
		w.cloud.SetDesired(group, 2) // The old leader's last write, which a standby has not seen.
		w.check(w.conn.Refresh(t.Context()))
		w.wantShown(0, 2)
		w.want(2, 2) // A tool is shown the truth.
		w.cloud.SetFaults(sim.Faults{Hang: true})
		w.check(w.conn.Increase(w.within(callTimeout), group, 2))
		w.check(w.conn.Refresh(t.Context()))
		w.wantShown(2, 200)
	})
}

func TestTheHandoverEndsAfterTwoLoopsWithoutAnIncrease(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{Desired: 2}, func(t *testing.T, w *world) {
		for range 2 {
			w.check(w.conn.Refresh(t.Context()))
			w.wantShown(0, 2)
		}
		w.check(w.conn.Refresh(t.Context()))
		w.wantShown(2, 200)
	})
}

func TestAGroupThatStaysUnreadableHoldsGrowthUpForAMinute(t *testing.T) {
	on(t, "azure", sim.GroupSpec{}, func(_ *testing.T, w *world) {
		w.cloud.SetFaults(sim.Faults{Unreadable: "sick"})
		w.cloud.AddGroup(sim.GroupSpec{Name: "sick", Max: 1})
		time.Sleep(time.Minute)
		w.loop(time.Minute)
		w.wantShown(0, 0)
		w.loop(10 * time.Second)
		w.wantShown(0, 200)
	})
}
