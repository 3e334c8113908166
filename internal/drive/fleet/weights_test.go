package fleet_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const setProtection = "SetInstanceProtection"

// onWeights has machines of these weights in turn, in a cloud that ends any which fits into an overshoot, at once.
func onWeights(t *testing.T, running int, weights []int, test func(*deployment, pod)) {
	synctest.Test(t, func(t *testing.T) {
		d := &deployment{t: t, aws: rig.NewAWS()}
		d.aws.AddGroupWith(sim.GroupSpec{Name: group, Max: 3000, Running: running}, func(s *awssim.Settings) {
			s.EndsAnyThatFits = true
			s.ScaleInAfter = 0
			for _, weight := range weights {
				s.Overrides = append(s.Overrides, awssim.Override{InstanceType: "m5.large", Weight: weight})
			}
		})
		d.aws.SetFaults(sim.Faults{Latency: cloudLatency})
		test(d, d.newLeader())
	})
}

func (p pod) growByOne() { p.check(p.conn.Increase(p.within(5*time.Second), group, 1)) }

func (d *deployment) wantGroup(size, machines int, flagged ...int) {
	d.t.Helper()
	state := d.aws.State(group)
	if state.Desired != size || len(state.Working()) != machines || len(state.Machines) != machines || !slices.Equal(d.flagged(), flagged) {
		d.t.Errorf("a size of %d, %d of %d machines left and flags on %v; want %d, %d and %v",
			state.Desired, len(state.Working()), len(state.Machines), d.flagged(), size, machines, flagged)
	}
}

func TestOnlyTheSmallMachinesAreFlaggedForAnIncreaseAndNotForLong(t *testing.T) {
	onWeights(t, 5, []int{1, 2}, func(d *deployment, p pod) {
		d.aws.Protect(d.machine(4).ProviderID, true)
		p.growByOne()
		if !slices.Equal(d.flagged(), []int{0, 2, 4}) {
			d.t.Errorf("the flags are on %v", d.flagged())
		}
		p.loop(30 * time.Second)
		d.wantGroup(9, 6, 4)
		if calls := d.aws.Calls()[setProtection]; calls != 2 {
			d.t.Errorf("%d calls set or cleared flags", calls)
		}
	})
}

func TestAnIncreaseWithEqualWeightsSetsNoFlag(t *testing.T) {
	onWeights(t, 3, []int{2, 2}, func(d *deployment, p pod) {
		p.growByOne()
		p.loop(2 * time.Minute)
		if d.wantGroup(8, 4); d.aws.Calls()[setProtection] != 0 {
			d.t.Errorf("the calls are %v", d.aws.Calls())
		}
	})
}

func TestAPodIsKilledAtEachInstantOfAWeightedIncrease(t *testing.T) {
	for _, after := range instants(0, 30*time.Second) {
		onWeights(t, 3, []int{1, 2}, func(d *deployment, p pod) {
			p.growByOne()
			time.Sleep(after)
			p.kill()
			time.Sleep(2 * time.Minute)
			d.newPod().loop(8 * time.Minute)
			d.wantGroup(6, 4)
		})
	}
}

func TestAWeightedIncreaseGoesOnWithoutFlagsThatCannotBeSet(t *testing.T) {
	for name, obstruct := range map[string]func(*deployment, pod){
		"denied":                 func(d *deployment, _ pod) { d.aws.Deny(setProtection) },
		"no API server":          func(_ *deployment, p pod) { p.client.SetFaults(sim.StoreFaults{Hang: true}) },
		"a machine that is busy": func(d *deployment, _ pod) { d.aws.ReplaceRootVolume(d.machine(0).ProviderID, 3*time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			onWeights(t, 1, []int{1, 2}, func(d *deployment, p pod) {
				d.aws.Configure(group, func(s *awssim.Settings) { s.ScaleInAfter = 15 * time.Second })
				obstruct(d, p)
				if p.growByOne(); d.aws.State(group).Desired != 2 {
					d.t.Errorf("the size is %d", d.aws.State(group).Desired)
				}
				p.loop(2 * time.Minute)
				d.wantGroup(3, 2)
			})
		})
	}
}

func TestALargeWeightedGroupGrowsUnderARateLimit(t *testing.T) {
	onWeights(t, 1001, []int{1, 2}, func(d *deployment, p pod) {
		d.aws.LimitCalls(2)
		p.growByOne()
		time.Sleep(2 * time.Minute)
		d.wantGroup(1503, 1002)
	})
}

func TestARebalancingEndsInAWeightedGroupThatGrowsEveryHalfMinute(t *testing.T) {
	onWeights(t, 4, []int{1, 2}, func(d *deployment, p pod) {
		due := time.Now().Add(35 * time.Second)
		d.aws.Replace(d.machine(0).ProviderID, time.Until(due))
		for range 10 {
			p.growByOne()
			p.loop(30 * time.Second)
		}
		if old := d.machine(0); old.End != sim.Reclaimed || old.Ended.Sub(due) > 30*time.Second {
			d.t.Errorf("it has the end %d, %v late", old.End, old.Ended.Sub(due))
		}
		if state := d.aws.State(group); len(state.Working()) != len(state.Machines)-1 {
			d.t.Errorf("%d of %d machines are left", len(state.Working()), len(state.Machines))
		}
	})
}

func TestAFlagThatWasDeniedBeforeAKillIsNotReportedAsStray(t *testing.T) {
	onWeights(t, 2, []int{1, 2}, func(d *deployment, p pod) {
		d.aws.Deny(setProtection)
		go func() { _ = p.conn.Increase(p.within(5*time.Second), group, 1) }()
		for !strings.Contains(fmt.Sprint(d.store.Data()), `"flags"`) {
			time.Sleep(storeLatency / 4)
		}
		p.kill()
		next := d.newPod()
		next.loop(6 * time.Minute)
		if g := next.fleet.Status().Groups[0]; g.StrayFlags || !g.ProtectedSince.IsZero() {
			d.t.Errorf("the status is %+v", g)
		}
	})
}

func TestNothingOfAnOrdinaryDayHoldsUpAWeightedIncrease(t *testing.T) {
	for name, happen := range map[string]func(*deployment, pod) pod{
		"a spot interruption that no listing saw": func(d *deployment, p pod) pod {
			d.aws.Evict(d.machine(0).ProviderID)
			return p
		},
		"an operator's termination": func(d *deployment, p pod) pod {
			d.aws.Terminate(d.machine(0).ProviderID)
			return p
		},
		"a machine in standby": func(d *deployment, p pod) pod {
			d.aws.SetLifecycle(d.machine(0).ProviderID, "Standby")
			return p
		},
		"a launch hook": func(d *deployment, p pod) pod {
			d.aws.Configure(group, func(s *awssim.Settings) { s.PendingFor = time.Hour })
			p.growByOne()
			return p
		},
		"a new pod during a replacement": func(d *deployment, p pod) pod {
			d.aws.Replace(d.machine(0).ProviderID, 3*time.Minute)
			p.kill()
			return d.newLeader()
		},
	} {
		t.Run(name, func(t *testing.T) {
			onWeights(t, 4, []int{1, 2}, func(d *deployment, p pod) {
				d.aws.Configure(group, func(s *awssim.Settings) {
					s.EndsAnyThatFits = false
					s.TerminatingFor = 0
				})
				p = happen(d, p)
				p.loop(10 * time.Second)
				size, began := d.aws.State(group).Desired, time.Now()
				p.check(p.conn.Increase(p.within(5*time.Second), group, 3)) // That is more than it can adopt.
				if took := time.Since(began); d.aws.State(group).Desired <= size || took > 10*cloudLatency {
					d.t.Errorf("after %v, the size has gone from %d to %d", took, size, d.aws.State(group).Desired)
				}
			})
		})
	}
}
