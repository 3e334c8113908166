package asg_test

// These tests count calls and virtual time. They do not depend on the machine's speed.

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

const rpcDeadline = 5 * time.Second

var slowCloud = sim.Faults{Latency: 100 * time.Millisecond}

func (w *world) addGroups(n int, spec sim.GroupSpec) (names []string) {
	for i := range n {
		spec.Name = fmt.Sprintf("g%03d", i)
		w.AddGroup(spec)
		names = append(names, spec.Name)
	}
	return names
}

func autoScalingCalls(calls map[string]int) int {
	return calls[describeGroups] + calls[describeActivities] + calls[setDesired] + calls[terminate]
}

func TestAnIdleFleetCostsOneCallAMinute(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.addGroups(100, sim.GroupSpec{Max: 5, Running: 2})
		w.serve()
		time.Sleep(2 * time.Second)
		got := w.callsDuring(func() { time.Sleep(10 * time.Minute) })
		if want := map[string]int{describeGroups: 10, describeTemplates: 1}; !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestAHundredGroupsAreReadyWithTemplatesInThreeSeconds(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		names := w.addGroups(100, sim.GroupSpec{Max: 5, Desired: 3, Running: 1, Launch: sim.Launch{Successes: 1, Outcome: sim.StockOut}})
		for _, name := range names {
			w.AddTemplateVersion(name, linux("m5.large"))
			w.PutNodegroup(awssim.Nodegroup{Cluster: "prod", Name: name})
			w.Configure(name, func(s *awssim.Settings) {
				s.Template.Name, s.Tags["eks:cluster-name"], s.Tags["eks:nodegroup-name"] = name, "prod", name
			})
		}
		w.SetFaults(slowCloud)
		started := time.Now()
		c := w.serve()
		if took := time.Since(started); took >= 3*time.Second {
			t.Errorf("it took %v", took)
		}
		t.Logf("ready after %v", time.Since(started))
		for _, name := range names {
			wantFacts(t, c.node(name), facts{"eks.amazonaws.com/nodegroup": name})
		}
		if calls := w.Calls(); calls[describeTypes] != 1 || calls[describeImages] != 1 {
			t.Errorf("what the groups share was looked up more than once: %v", calls)
		}
	})
}

func TestFailuresInTenGroupsShowWithinThreeSeconds(t *testing.T) {
	for delay := 300 * time.Millisecond; delay < 2*time.Minute; delay = delay*3/2 + 170*time.Millisecond {
		inWorld(t, func(t *testing.T, w *world) {
			names := w.addGroups(10, sim.GroupSpec{Max: 5, Launch: sim.Launch{Outcome: sim.StockOut, Delay: delay}})
			w.SetFaults(slowCloud)
			c := w.serve()
			var watching sync.WaitGroup
			for _, name := range names {
				c.must(c.increase(name, 1))
				fails := w.State(name).Writes[0].At.Add(delay)
				watching.Go(func() {
					for time.Sleep(time.Until(fails)); !c.hasFailure(name) && time.Since(fails) < time.Minute; {
						time.Sleep(100 * time.Millisecond)
					}
					late := time.Since(fails)
					if late > 3*time.Second {
						t.Errorf("a failure %v after the increase of %s showed %v late", delay, name, late)
					}
				})
			}
			watching.Wait()
		})
	}
}

func TestAHundredScalingGroupsKeepToTheBudget(t *testing.T) {
	for _, perSecond := range []float64{5, 2} {
		inWorld(t, func(t *testing.T, w *world) {
			names := w.addGroups(100, sim.GroupSpec{Max: 5, Launch: stockOut})
			w.SetFaults(slowCloud)
			w.restart(func(o *asg.Options) { o.CallsPerSecond = perSecond })
			c := w.serve()
			increaseAll := func() {
				started := time.Now()
				var running sync.WaitGroup
				for _, name := range names {
					running.Go(func() {
						if err := c.increase(name, 1); err != nil {
							t.Error(err)
						}
					})
				}
				if running.Wait(); time.Since(started) > time.Second {
					t.Errorf("the increases took %v", time.Since(started))
				}
			}
			increaseAll()
			const span = 4 * time.Minute
			calls := w.callsDuring(func() { time.Sleep(span) })
			if got := float64(autoScalingCalls(calls)) / span.Seconds(); got > perSecond {
				t.Errorf("got %.2f calls a second, want at most %v", got, perSecond)
			}
			if unseen := slices.DeleteFunc(slices.Clone(names), c.hasFailure); len(unseen) > 0 {
				t.Errorf("the failures of %v never showed", unseen)
			}
			increaseAll()
		})
	}
}

func TestAStuckGroupIsPolledLessAndLess(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Min: 2, Max: 5, Desired: 2, Launch: stockOut})
		w.serve()
		time.Sleep(30*time.Minute + 30*time.Second) // The count must not begin in the middle of a listing.
		if calls := w.callsDuring(func() { time.Sleep(10 * time.Minute) }); autoScalingCalls(calls) > 20 {
			t.Errorf("got %v in ten minutes, want two calls a minute", calls)
		}
	})
}

func TestAHundredMachinesAreDeletedWithinOneRPC(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 200, Running: 101})
		c := w.serve()
		c.see(w.State(pool).Machines[0])
		var ids []string
		for _, m := range w.State(pool).Machines[1:] {
			ids = append(ids, m.ProviderID)
		}
		w.SetFaults(slowCloud)
		started := time.Now()
		calls := w.callsDuring(func() { c.must(c.deleteUnregistered(ids...)) })
		if state := w.State(pool); time.Since(started) > rpcDeadline/2 || calls[terminate] != 100 || state.Desired != 1 || len(state.Working()) != 1 {
			t.Errorf("%v and %v left the size %d and %d machines", time.Since(started), calls, state.Desired, len(state.Working()))
		}
	})
}

func TestAHundredPlaceholdersGoInOneWrite(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 200, Running: 1, Launch: stockOut})
		w.SetFaults(slowCloud)
		c := w.serve()
		c.must(c.increase(pool, 100))
		time.Sleep(10 * time.Second)
		calls := w.callsDuring(func() {
			c.must(c.deleteUnregistered(c.placeholders(pool)...))
			time.Sleep(rpcDeadline)
		})
		if w.wantSize(pool, 1, 1); calls[setDesired] != 1 {
			t.Errorf("got %v, want one write", calls)
		}
	})
}

func TestTemplatesFollowTheirSources(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		setup{machine: linux("m5.large"), edit: managed(awssim.Nodegroup{})}.apply(w)
		c := w.serve()
		w.AddTemplateVersion("own", linux("c5.xlarge"))
		w.Configure(pool, func(s *awssim.Settings) { s.Template.Version = "$Latest" })
		time.Sleep(time.Minute + time.Second)
		wantFacts(t, c.node(pool), facts{typeLabel: "c5.xlarge"})

		w.AddTemplateVersion("own", linux("r5.2xlarge"))
		w.PutNodegroup(awssim.Nodegroup{Cluster: "prod", Name: "workers", Labels: map[string]string{"tier": "gold"}})
		time.Sleep(10 * time.Minute)
		wantFacts(t, c.node(pool), facts{typeLabel: "r5.2xlarge", "tier": "gold"})
	})
}
