package fleet_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

func (w *world) flags() (n int) {
	for _, m := range w.cloud.State(group).Working() {
		if m.Protected {
			n++
		}
	}
	return n
}

func (w *world) wantAlive(n int) {
	w.t.Helper()
	for _, m := range w.cloud.State(group).Machines[:n] {
		if m.End != sim.Alive {
			w.t.Errorf("%s has ended", m.ProviderID)
		}
	}
}

func TestProtectionOutlivesAKillAndASuccessorClearsIt(t *testing.T) {
	for name, successorLoops := range map[string]bool{"with an autoscaler": true, "without one": false} {
		t.Run(name, func(t *testing.T) {
			on(t, protectedAWS, sim.GroupSpec{Running: 120, Launch: sim.Launch{Outcome: sim.Silent}}, func(t *testing.T, w *world) {
				w.cloud.RaceNextShrink(group)
				w.giveUpOnOne(group)
				w.spy.doomed.Store(true)
				time.Sleep(time.Minute)
				if state := w.cloud.State(group); len(state.Machines) != 121 || state.Desired != 120 || w.flags() != 120 {
					t.Fatalf("no race was lost: %d machines, %d flags and a size of %d", len(state.Machines), w.flags(), state.Desired)
				}
				if w.start(); successorLoops {
					w.loop(2 * time.Minute)
				} else {
					time.Sleep(6 * time.Minute)
				}
				if w.wantAlive(120); w.flags() != 0 {
					t.Errorf("%d flags are left", w.flags())
				}
			})
		})
	}
}

func TestProtectionCoversAnIncreaseThatOverwritesALargerSize(t *testing.T) {
	on(t, protectedAWS, sim.GroupSpec{Running: 3}, func(_ *testing.T, w *world) {
		w.cloud.SetFaults(sim.Faults{StaleBy: 8 * time.Second})
		w.cloud.SetDesired(group, 8)
		w.check(w.conn.Increase(w.t.Context(), group, 1))
		w.loop(5 * time.Minute)
		w.wantAlive(3)
		w.want(4, 4)
	})
}

func TestWithoutThePermissionToProtectAGroupGrowsAndIsNotLowered(t *testing.T) {
	on(t, protectedAWS, sim.GroupSpec{Running: 2, Launch: sim.Launch{Outcome: sim.Silent}}, func(t *testing.T, w *world) {
		w.aws().Deny("SetInstanceProtection")
		w.giveUpOnOne(group)
		err := w.conn.Delete(t.Context(), group, w.nodes(0, 1))
		if !errors.Is(err, cloud.ErrDenied) || !strings.Contains(err.Error(), "autoscaling:SetInstanceProtection") {
			t.Errorf("the delete gives %v", err)
		}
		if w.loop(5 * time.Minute); w.cloud.State(group).Desired != 3 {
			t.Errorf("the size is %d, want 3", w.cloud.State(group).Desired)
		}
		w.wantAlive(2)
	})
}

func TestFlagsStayInAGroupThatProtectsNewInstances(t *testing.T) {
	on(t, protectedAWS, sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		w.aws().Configure(group, func(s *awssim.Settings) { s.ProtectsNew = true })
		w.check(w.conn.Delete(t.Context(), group, w.nodes(0, 1)))
		if w.loop(20 * time.Minute); w.flags() != 2 {
			t.Errorf("%d flags, want 2", w.flags())
		}
		w.want(2, 2)
	})
}

func TestAGroupWhoseSurplusStaysCanGrowAndBeEmptied(t *testing.T) {
	for name, hold := range map[string]func(*world){
		"Terminate is suspended": func(w *world) {
			w.aws().Configure(group, func(s *awssim.Settings) { s.Suspended = []string{"Terminate"} })
		},
		"the machines are protected": func(w *world) {
			for _, node := range w.nodes(0, 5) {
				w.aws().Protect(node.ProviderID, true)
			}
		},
	} {
		for _, grow := range []int{0, 1} {
			t.Run(fmt.Sprint(name, "/grows by ", grow), func(t *testing.T) {
				on(t, "aws", sim.GroupSpec{Running: 5}, func(t *testing.T, w *world) {
					hold(w)
					w.cloud.SetDesired(group, 2)
					if w.loop(2 * time.Minute); grow > 0 {
						w.check(w.conn.Increase(t.Context(), group, grow))
						w.loop(time.Minute)
						w.want(6, 6)
					}
					for i := range 5 + grow {
						w.check(w.conn.Delete(t.Context(), group, w.nodes(i, i+1)))
					}
					w.loop(time.Minute)
					w.want(0, 0)
				})
			})
		}
	}
}

func TestADeleteThatCrossesAReplacementIsRepaired(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3, Launch: sim.Launch{Delay: 3 * time.Second}}, func(t *testing.T, w *world) {
		w.cloud.SetFaults(sim.Faults{StaleBy: 2 * time.Second})
		doomed := w.nodes(2, 3)
		w.cloud.Evict(doomed[0].ProviderID)
		w.check(w.conn.Delete(t.Context(), group, doomed))
		w.loop(2 * time.Minute)
		w.wantAlive(2)
		w.want(3, 3)
	})
}
