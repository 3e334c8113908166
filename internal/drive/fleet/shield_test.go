package fleet_test

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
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

func TestProtectionCoversAnIncreaseThatOverwritesALargerSize(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3}, func(_ *testing.T, w *world) {
		w.cloud.SetFaults(sim.Faults{StaleBy: 8 * time.Second})
		w.cloud.SetDesired(group, 8)
		w.check(w.conn.Increase(w.t.Context(), group, 1))
		w.loop(5 * time.Minute)
		w.wantAlive(3)
		w.want(4, 4)
	})
}

func TestASecondFallOfTheSizeIsGivenBackOnlyIfItWasForOurMachine(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		w.spy.onNextDelete(func() error {
			g := w.spy.Backend.Read(t.Context(), cloud.Check, []string{group})[0].Group
			return w.spy.Backend.Delete(t.Context(), g, []cloud.Removal{{Machine: g.Machines[2]}})[0].Err
		})
		w.check(w.conn.Delete(t.Context(), group, w.nodes(2, 3)))
		w.loop(5 * time.Minute)
		w.wantAlive(2)
		w.want(2, 2)
	})
	on(t, "aws", sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		w.check(w.conn.Delete(t.Context(), group, w.nodes(2, 3)))
		w.cloud.SetDesired(group, 1)
		w.loop(5 * time.Minute)
		w.want(1, 1)
	})
}

func TestAScaleDownSoonAfterAReplacementBuysNothing(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		on(t, "aws", sim.GroupSpec{Running: 6}, func(t *testing.T, w *world) {
			w.aws().Replace(w.nodes(5, 6)[0].ProviderID, 20*time.Second)
			w.loop(2 * time.Minute)
			if restarts {
				// A new process cannot tell whether the replacement hides a machine.
				w.restart(true)
				w.loop(time.Minute)
				groups, err := w.conn.Groups()
				if w.check(err); groups[0].Min != 6 {
					t.Errorf("the minimum is %d, and a scale-down would be replaced", groups[0].Min)
				}
				w.loop(6 * time.Minute)
			}
			w.check(w.conn.Delete(t.Context(), group, w.nodes(0, 3)))
			w.loop(time.Minute)
			w.want(3, 3)
		})
	}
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
					if w.loop(4 * time.Minute); grow > 0 {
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

func TestFlagsOutliveAKillAndOnlyASuccessorWithTheFilesClearsThem(t *testing.T) {
	for withFiles, left := range map[bool]int{true: 0, false: 120} {
		on(t, "aws", sim.GroupSpec{Running: 120, Launch: sim.Launch{Outcome: sim.Silent}}, func(t *testing.T, w *world) {
			w.cloud.RaceNextShrink(group)
			w.giveUpOnOne(group)
			time.Sleep(5 * time.Second)
			if state := w.cloud.State(group); len(state.Machines) != 121 || state.Desired != 120 || w.flags() != 120 {
				t.Fatalf("no race was lost: %d machines, %d flags and a size of %d", len(state.Machines), w.flags(), state.Desired)
			}
			w.restart(withFiles)
			w.loop(3 * time.Minute)
			if w.wantAlive(120); w.flags() != left {
				t.Errorf("with files: %t; %d flags are left, want %d", withFiles, w.flags(), left)
			}
			if told := w.hasFinding(cloud.Warning, "did not set"); told == withFiles {
				t.Errorf("with files: %t; a finding tells of stray flags: %t", withFiles, told)
			}
		})
	}
}

func TestAStopFinishesTheHoldAndClearsTheFlags(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		w.check(w.conn.Increase(t.Context(), group, 1))
		flags, began := w.flags(), time.Now()
		w.stop()
		left, err := os.ReadDir(w.stateDir)
		if took := time.Since(began); flags != 3 || w.flags() != 0 || took < time.Minute || took > 65*time.Second || len(left) > 0 || err != nil {
			t.Errorf("%d flags became %d in %v, and left the files %v (%v)", flags, w.flags(), took, left, err)
		}
	})
}

func TestTheShieldHoldsWithoutAPlaceForItsNote(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		w.check(os.Remove(w.stateDir))
		w.check(os.WriteFile(w.stateDir, nil, 0o600))
		w.check(w.conn.Increase(t.Context(), group, 1))
		if w.flags() != 3 || !w.hasFinding(cloud.Warning, "not a directory") {
			t.Errorf("%d flags, and the findings %+v", w.flags(), w.fleet.Status().Groups[0].Findings)
		}
	})
}

func TestOnlyOurFlagsAreClearedInAGroupThatProtectsNewInstances(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		w.aws().Configure(group, func(s *awssim.Settings) { s.ProtectsNew = true })
		w.check(w.conn.Increase(t.Context(), group, 2))
		if w.loop(20 * time.Minute); w.flags() != 2 {
			t.Errorf("%d flags, want the 2 that AWS set", w.flags())
		}
		w.check(w.conn.Delete(t.Context(), group, w.nodes(2, 5)))
		w.want(2, 2)
	})
}

func TestADeleteThatCrossesAnEvictionTakesNoOtherMachine(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3, Launch: sim.Launch{Delay: 3 * time.Second}}, func(t *testing.T, w *world) {
		w.cloud.SetFaults(sim.Faults{StaleBy: 2 * time.Second})
		doomed := w.nodes(2, 3)
		w.cloud.Evict(doomed[0].ProviderID)
		w.check(w.conn.Delete(t.Context(), group, doomed))
		w.loop(2 * time.Minute)
		w.wantAlive(2)
		w.want(2, 2)
	})
}

// churn writes to the group every 20 s, and calls each between two writes.
func (w *world) churn(d time.Duration, each func()) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		w.check(w.conn.Increase(w.within(callTimeout), group, 1))
		w.loop(20 * time.Second)
		each()
		instances, err := w.conn.Instances(group)
		w.check(err)
		instances = slices.DeleteFunc(instances, func(i placeholder.Instance) bool { return i.State != placeholder.Running })
		w.check(w.conn.Delete(w.within(callTimeout), group, []placeholder.Node{{ProviderID: instances[len(instances)-1].ID}}))
		w.loop(20 * time.Second)
		each()
	}
}

func TestAnInstanceRefreshFinishesInAGroupThatIsAlwaysBeingWritten(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 6}, func(t *testing.T, w *world) {
		w.churn(time.Minute, func() {})
		w.aws().StartRefresh(group)
		for end := time.Now().Add(2 * time.Hour); w.aws().RefreshStatus(group) == "InProgress" && time.Now().Before(end); {
			w.churn(time.Minute, func() {})
		}
		if status := w.aws().RefreshStatus(group); status != "Successful" {
			t.Errorf("the refresh is %s", status)
		}
	})
}

func TestARebalancingIsHeldUpByTwoMinutesAtMost(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 6}, func(t *testing.T, w *world) {
		const launchFirst, every = 10 * time.Second, 19
		writes, due := 0, map[string]time.Time{}
		w.churn(35*time.Minute, func() {
			if writes++; writes%every == 0 {
				old := w.cloud.State(group).Machines[len(due)].ProviderID
				w.aws().Replace(old, launchFirst)
				due[old] = time.Now().Add(launchFirst)
			}
		})
		w.loop(3 * time.Minute)
		for _, m := range w.cloud.State(group).Machines[:len(due)] {
			if late := m.Ended.Sub(due[m.ProviderID]); m.End != sim.Reclaimed || late > 2*time.Minute {
				t.Errorf("%s has the end %d, %v late", m.ProviderID, m.End, late)
			}
		}
	})
}

func TestALargeDeleteUnderARateLimitLosesNoneThatWasPromised(t *testing.T) {
	for _, killed := range []bool{false, true} {
		on(t, "aws", sim.GroupSpec{Running: 300, Max: 300}, func(t *testing.T, w *world) {
			w.aws().LimitTerminations(2)
			var (
				calls    sync.WaitGroup
				promised [300]bool
			)
			for conn, i := w.conn, 0; i < 300; i += 10 {
				calls.Go(func() {
					ok := conn.Delete(w.within(30*time.Second), group, w.nodes(i, i+10)) == nil
					copy(promised[i:], slices.Repeat([]bool{ok}, 10))
				})
			}
			if calls.Wait(); killed {
				w.restart(false)
			}
			w.loop(5 * time.Minute)
			var again []placeholder.Node
			for i, m := range w.cloud.State(group).Machines {
				if m.End == sim.Alive && promised[i] {
					t.Errorf("killed: %t; machine %d was promised, and lives", killed, i)
				} else if m.End == sim.Alive {
					again = append(again, w.nodes(i, i+1)...)
				}
			}
			// The autoscaler asks again for what it got an error for.
			for batch := range slices.Chunk(again, 30) {
				w.check(w.conn.Delete(w.within(30*time.Second), group, batch))
			}
			w.loop(time.Minute)
			w.want(0, 0)
		})
	}
}

func TestAPermissionThatGoesDuringAHoldStopsNoScaleDown(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		w.check(w.conn.Delete(t.Context(), group, w.nodes(0, 1)))
		w.aws().Deny("SetInstanceProtection")
		w.loop(15 * time.Minute)
		groups, err := w.conn.Groups()
		if err != nil || groups[0].Min != 0 || !w.hasFinding(cloud.Warning, "cannot be protected") || !w.hasFinding(cloud.Warning, "will not clear") {
			t.Errorf("the groups are %+v (%v), and the findings %+v", groups, err, w.fleet.Status().Groups[0].Findings)
		}
		w.check(w.conn.Delete(t.Context(), group, w.nodes(1, 2)))
		w.want(1, 1)
	})
}

func TestAnOvershootThatMayHideAMachineKeepsTheSize(t *testing.T) {
	on(t, "aws", sim.GroupSpec{}, func(t *testing.T, w *world) {
		w.aws().Configure(group, func(s *awssim.Settings) {
			s.Overrides = []awssim.Override{{InstanceType: "m5.large", Weight: 1}, {InstanceType: "m5.xlarge", Weight: 2}}
		})
		w.cloud.SetDesired(group, 2) // Three units come.
		w.loop(2 * time.Minute)
		w.cloud.SetFaults(sim.Faults{OmitOldest: 1})
		w.restart(false)
		w.loop(20 * time.Second)
		w.check(w.conn.Delete(t.Context(), group, w.nodes(1, 2)))
		w.loop(time.Minute)
		w.wantAlive(1)
	})
}
