package fleet_test

import (
	"fmt"
	"os"
	"path/filepath"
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

// beginHold gives up on a machine that never comes, and returns once the size has been lowered.
func (w *world) beginHold() {
	w.t.Helper()
	size := w.cloud.State(group).Desired
	w.cloud.SetLaunch(group, sim.Launch{Outcome: sim.Silent})
	w.giveUpOnOne()
	if time.Sleep(5 * time.Second); w.flags() < size || w.cloud.State(group).Desired != size {
		w.t.Fatalf("no hold has begun: %d flags, and a size of %d", w.flags(), w.cloud.State(group).Desired)
	}
}

func TestAnIncreaseThatOverwritesALargerSizeIsRepaired(t *testing.T) {
	for lag, pick := range map[time.Duration]time.Duration{5 * time.Second: 7 * time.Second, 10 * time.Second: 12 * time.Second} {
		on(t, "aws", sim.GroupSpec{Running: 3}, func(_ *testing.T, w *world) {
			w.aws().Configure(group, func(s *awssim.Settings) { s.ScaleInAfter = pick })
			w.cloud.SetFaults(sim.Faults{StaleBy: lag})
			w.cloud.SetDesired(group, 8)
			w.check(w.conn.Increase(w.t.Context(), group, 1))
			w.loop(5 * time.Minute)
			w.wantAlive(8)
			w.want(8, 8)
		})
	}
}

func TestAnOperatorsLoweringAfterOurWriteStands(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		w.check(w.conn.Delete(t.Context(), group, w.nodes(2, 3)))
		w.cloud.SetDesired(group, 1)
		w.loop(5 * time.Minute)
		w.want(1, 1)
	})
}

func TestAnIncreaseDuringADisputeIsAnsweredAndMadeOnceThatIsSettled(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 5}, func(_ *testing.T, w *world) {
		w.loop(20 * time.Second)
		w.check(w.conn.Increase(w.within(5*time.Second), group, 1))
		w.cloud.SetDesired(group, 3)
		w.check(w.conn.Increase(w.within(5*time.Second), group, 1))
		w.loop(2 * time.Minute)
		w.want(4, 4)
	})
}

func TestAScaleDownSoonAfterAReplacementBuysNothing(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		on(t, "aws", sim.GroupSpec{Running: 6}, func(t *testing.T, w *world) {
			w.aws().Replace(w.nodes(5, 6)[0].ProviderID, 20*time.Second)
			if w.loop(2 * time.Minute); restarts {
				w.restart(true)
				w.loop(10 * time.Second)
			}
			w.check(w.conn.Delete(t.Context(), group, w.nodes(0, 3)))
			w.want(3, 3)
		})
	}
}

func TestADeleteWaitsOutAReplacement(t *testing.T) {
	for name, c := range map[string]struct {
		lasts time.Duration
		// victim is 0 for the machine that is being replaced.
		victim, grows, size, launched int
	}{
		"of another machine":                {lasts: 90 * time.Second, victim: 1, size: 3, launched: 5},
		"of the very machine":               {lasts: 90 * time.Second, victim: 0, size: 4, launched: 5},
		"for five minutes at most":          {lasts: 7 * time.Minute, victim: 1, size: 4, launched: 6},
		"unless an increase needs its room": {lasts: 90 * time.Second, victim: 1, grows: 1, size: 4, launched: 6},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, "aws", sim.GroupSpec{Running: 4, Max: 4}, func(t *testing.T, w *world) {
				w.aws().Replace(w.nodes(0, 1)[0].ProviderID, c.lasts)
				w.check(w.conn.Delete(w.within(5*time.Second), group, w.nodes(c.victim, c.victim+1)))
				if target, _ := w.conn.Target(group); target != 3 || len(w.cloud.State(group).Working()) != 5 {
					t.Errorf("the target is %d, and the group %+v", target, w.cloud.State(group))
				}
				if c.grows > 0 {
					w.check(w.conn.Increase(w.within(5*time.Second), group, c.grows))
				}
				w.loop(10 * time.Minute)
				w.want(c.size, c.size)
				machines := w.cloud.State(group).Machines
				if len(machines) != c.launched || machines[c.victim].End == sim.Alive || machines[2].End != sim.Alive || machines[3].End != sim.Alive {
					t.Errorf("the machines are %+v", machines)
				}
			})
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
			w.giveUpOnOne()
			time.Sleep(5 * time.Second)
			if state := w.cloud.State(group); len(state.Machines) != 121 || state.Writes[1].To != 120 || w.flags() != 120 {
				t.Fatalf("no race was lost: %d machines, %d flags and the writes %v", len(state.Machines), w.flags(), state.Writes)
			}
			w.restart(withFiles)
			w.loop(3 * time.Minute)
			if w.wantAlive(120); w.flags() != left {
				t.Errorf("with files: %t; %d flags are left, want %d", withFiles, w.flags(), left)
			}
		})
	}
}

func TestAStopFinishesTheHoldAndClearsTheFlags(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		w.beginHold()
		flags, began := w.flags(), time.Now()
		w.stop()
		left, err := os.ReadDir(w.stateDir)
		if took := time.Since(began); flags != 3 || w.flags() != 0 || took < 55*time.Second || took > 65*time.Second || len(left) > 0 || err != nil {
			t.Errorf("%d flags became %d in %v, and left the files %v (%v)", flags, w.flags(), took, left, err)
		}
	})
}

func TestTheShieldHoldsWithoutAPlaceForItsNote(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		w.check(os.Remove(w.stateDir))
		w.check(os.WriteFile(w.stateDir, nil, 0o600))
		w.beginHold()
		if w.flags() != 3 || !w.hasFinding(cloud.Warning, "not a directory") {
			t.Errorf("%d flags, and the findings %+v", w.flags(), w.fleet.Status().Groups[0].Findings)
		}
	})
}

func TestOnlyOurFlagsAreClearedInAGroupThatProtectsNewInstances(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		w.aws().Configure(group, func(s *awssim.Settings) { s.ProtectsNew = true })
		w.check(w.conn.Increase(t.Context(), group, 2))
		w.loop(time.Minute)
		w.beginHold()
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
		w.want(3, 3) // The repair has kept the replacement, as a spare.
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

func TestARebalancingIsNotHeldUpInAGroupThatIsAlwaysBeingWritten(t *testing.T) {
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
			if late := m.Ended.Sub(due[m.ProviderID]); m.End != sim.Reclaimed || late > 0 {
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

func TestFlagsThatCannotBeClearedAreReportedUntilTheyAre(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		w.beginHold()
		w.aws().Deny("SetInstanceProtection")
		w.loop(15 * time.Minute)
		for _, node := range w.nodes(0, 3) {
			if !w.hasFinding(cloud.Warning, node.ProviderID) {
				t.Errorf("no finding names %s: %+v", node.ProviderID, w.fleet.Status().Groups[0].Findings)
			}
		}
		w.check(w.conn.Delete(t.Context(), group, w.nodes(2, 3)))
		w.want(2, 2)
		w.aws().Deny()
		if w.loop(2 * time.Minute); w.flags() != 0 || w.hasFinding(cloud.Warning, "cannot be cleared") {
			t.Errorf("%d flags are left, with the findings %+v", w.flags(), w.fleet.Status().Groups[0].Findings)
		}
	})
}

func TestDeniedFlagsCountAsNoHold(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3, Launch: sim.Launch{Outcome: sim.Silent}}, func(t *testing.T, w *world) {
		w.aws().Deny("SetInstanceProtection")
		w.giveUpOnOne()
		w.loop(10 * time.Second)
		if g := w.fleet.Status().Groups[0]; !g.ProtectedSince.IsZero() || !g.ShieldDenied || g.Desired != 4 {
			t.Errorf("the status is %+v", g)
		}
	})
}

func TestAMachineWhoseRootVolumeIsBeingReplacedStaysAMember(t *testing.T) {
	t.Run("before a hold", func(t *testing.T) {
		on(t, "aws", sim.GroupSpec{Running: 3, Launch: sim.Launch{Outcome: sim.Silent}}, func(t *testing.T, w *world) {
			w.aws().ReplaceRootVolume(w.nodes(0, 1)[0].ProviderID, 3*time.Minute)
			w.giveUpOnOne()
			w.loop(2 * time.Minute)
			if target, _ := w.conn.Target(group); target != 3 || w.flags() != 0 || w.cloud.State(group).Desired != 4 {
				t.Errorf("a target of %d, and the group %+v", target, w.cloud.State(group))
			}
			w.loop(3 * time.Minute)
			w.want(3, 3)
		})
	})
	t.Run("as the hold ends", func(t *testing.T) {
		on(t, "aws", sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
			w.beginHold()
			w.aws().ReplaceRootVolume(w.nodes(0, 1)[0].ProviderID, 3*time.Minute)
			if w.loop(5 * time.Minute); w.flags() != 0 {
				t.Errorf("%d flags are left", w.flags())
			}
		})
	})
}

func TestALargeGroupIsLoweredUnderARateLimit(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 1000, Max: 1100, Launch: sim.Launch{Outcome: sim.Silent}}, func(t *testing.T, w *world) {
		w.giveUpOnOne()
		w.aws().LimitCalls(2)
		time.Sleep(3 * time.Minute)
		if w.want(1000, 1000); w.flags() != 0 {
			t.Errorf("%d flags are left", w.flags())
		}
	})
}

func TestNoHoldBeginsDuringARefreshOrWithinFiveMinutesOfTheLast(t *testing.T) {
	for name, before := range map[string]func(*world){
		"a refresh": func(w *world) { w.aws().StartRefresh(group); w.loop(4 * time.Minute) },
		"a hold":    func(w *world) { w.beginHold(); w.loop(90 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			on(t, "aws", sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
				before(w)
				w.cloud.SetLaunch(group, sim.Launch{Outcome: sim.Silent})
				calls := w.cloud.Calls()["SetInstanceProtection"]
				w.giveUpOnOne()
				if w.loop(3 * time.Minute); w.cloud.Calls()["SetInstanceProtection"] != calls {
					t.Errorf("flags were set: %v", w.cloud.Calls())
				}
				if w.loop(25 * time.Minute); w.cloud.State(group).Desired != 3 {
					t.Errorf("the size stays at %d", w.cloud.State(group).Desired)
				}
			})
		})
	}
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

func TestTheFlagsOfAGrowInANoteOfTheLastReleaseAreCleared(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3}, func(t *testing.T, w *world) {
		nodes := w.nodes(0, 3)
		for _, node := range nodes {
			w.aws().Protect(node.ProviderID, true) // The last is an operator's.
		}
		until := time.Now().Add(time.Minute).UTC().Format(time.RFC3339)
		note := fmt.Sprintf(`{"version":1,"group":"g","process":0,"saved":%q,"note":{"size":3,"flags":[%q,%q],"holdUntil":%[1]q,`+
			`"repair":{"decremented":1,"until":%[1]q,"effect":%[1]q}}}`, until, nodes[0].ProviderID, nodes[1].ProviderID)
		w.check(os.WriteFile(filepath.Join(w.stateDir, "group-bdce420991eaea56.json"), []byte(note), 0o600))
		w.restart(true)
		if w.loop(50 * time.Second); w.flags() != 3 {
			t.Errorf("%d flags are left during the hold", w.flags())
		}
		if w.loop(30 * time.Second); w.flags() != 1 || !w.cloud.State(group).Machines[2].Protected {
			t.Errorf("the machines are %+v", w.cloud.State(group).Machines)
		}
	})
}
