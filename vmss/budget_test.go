package vmss_test

import (
	"fmt"
	"maps"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

const latency = 100 * time.Millisecond

func fleetOf(groups, running int, launch sim.Launch) (specs []sim.GroupSpec) {
	for i := range groups {
		specs = append(specs, sim.GroupSpec{Name: fmt.Sprint("set-", i), Max: 100, Running: running, Launch: launch})
	}
	return specs
}

func atMost[T int | time.Duration](t *testing.T, what string, got, limit T) {
	t.Helper()
	if t.Logf("%s: %v", what, got); got > limit {
		t.Errorf("%s: got %v, want at most %v", what, got, limit)
	}
}

func total(calls map[string]int) (n int) {
	for count := range maps.Values(calls) {
		n += count
	}
	return n
}

func TestAHundredSetsAreReadyInThreeSeconds(t *testing.T) {
	inBothModes(t, func(t *testing.T, w *world) {
		w.SetFaults(sim.Faults{Latency: latency})
		started := time.Now()
		a := w.serve(fleetOf(100, 1, sim.Launch{})...)
		atMost(t, "virtual time until ready", time.Since(started), 3*time.Second)
		_, err := a.conn.NodeGroupTemplateNodeInfo(a.rpc(), &pb.NodeGroupTemplateNodeInfoRequest{Id: "set-99"})
		a.must(err)
		equal(t, "listings of the catalogue", w.Calls()["ListSKUs"], 1)
	})
}

func TestASetWhoseVMsAreNotListedYetIsServed(t *testing.T) {
	simulate(t, armsim.Options{FrontDoor: true}, func(t *testing.T, w *world) {
		a := w.serve(append(fleetOf(200, 1, sim.Launch{}), poolOf(3, sim.Launch{}))...)
		equal(t, "instances at first", len(a.instances(pool)), 0)
		equal(t, "target", a.target(), 3)
		equal(t, "a Node's group", a.groupOf(w.vm(0)), pool)

		a.must(a.delete(realNode(w.vm(0))))
		equal(t, "target after a delete", a.target(), 2)
		equal(t, "working", w.working(), 2)
		equal(t, "the group of a Node that has no VM", a.groupOf(w.vm(1)+"0"), "")

		time.Sleep(2 * time.Minute)
		equal(t, "instances of a set that nobody has asked for", len(a.instances("set-199")), 1)
		equal(t, "calls over Azure's limits", w.OverLimit(), 0)
	})
}

func TestIdleCalls(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.SetFaults(sim.Faults{Latency: latency})
		a := w.serve(fleetOf(100, 1, sim.Launch{})...)
		calls := w.callsDuring(func() { a.wait(20 * time.Minute) })
		atMost(t, "listings of sets in 20 minutes", calls["ListScaleSets"], 40)
		atMost(t, "listings of VMs in 20 minutes", calls["ListScaleSetVMs"], 400)
		equal(t, "every set's VMs were listed three times", calls["ListScaleSetVMs"] >= 300, true)
		equal(t, "readings of the activity log, which is read once after the start", calls["ListActivityLog"], 1)
		equal(t, "other calls", total(calls)-calls["ListScaleSets"]-calls["ListScaleSetVMs"]-calls["ListActivityLog"], 0)
	})
}

func TestOnlyASetThatChangedHasItsVMsListed(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.start(append(fleetOf(5, 1, sim.Launch{}), poolOf(2, sim.Launch{}))...)
		w.Evict(w.vm(0))
		calls := w.callsDuring(func() { equal(t, "machines", len(w.list()[5].Group.Machines), 1) })
		equal(t, "listings of VMs", calls["ListScaleSetVMs"], 1)
	})
}

func TestAFailureShowsWithinTenSecondsWhileTenSetsScale(t *testing.T) {
	for name, options := range map[string]armsim.Options{
		"uniform":  {RollBack: true, FrontDoor: true},
		"flexible": {Flexible: true, ViewOnly: true, FrontDoor: true},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, options, func(t *testing.T, w *world) {
				w.SetFaults(sim.Faults{Latency: latency})
				a := w.serve(fleetOf(10, 1, sim.Launch{})...)
				fails := map[string]time.Time{}
				for i := range 10 {
					name, delay := fmt.Sprint("set-", i), time.Duration(3+i*31)*time.Second
					w.SetLaunch(name, sim.Launch{Outcome: sim.StockOut, Delay: delay})
					a.must(a.increase(name, 1))
					fails[name] = time.Now().Add(delay)
				}
				var slowest time.Duration
				for ; len(fails) > 0 && slowest < time.Minute; time.Sleep(time.Second) {
					for name, at := range fails {
						if slowest = max(slowest, time.Since(at)); len(a.failed(name)) > 0 {
							delete(fails, name)
						}
					}
				}
				atMost(t, "virtual time until a failure shows", slowest, 10*time.Second)
				equal(t, "calls over Azure's limits", w.OverLimit(), 0)
			})
		})
	}
}

func TestAHundredSetsScalingKeepToTheBudget(t *testing.T) {
	for name, c := range map[string]struct{ flag, perSecond float64 }{"by default": {0, 12.5}, "by flag": {2, 2}, "very little": {0.5, 0.5}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, armsim.Options{Stall: true, FrontDoor: true}, func(t *testing.T, w *world) {
				w.options.CallsPerSecond = c.flag
				started := time.Now()
				w.SetFaults(sim.Faults{Latency: latency})
				a := w.serve(fleetOf(100, 0, sim.Launch{Outcome: sim.Silent})...)
				a.wait(time.Minute)
				for i := range 100 {
					a.must(a.increase(fmt.Sprint("set-", i), 1))
				}
				a.wait(3 * time.Minute)
				calls := w.callsDuring(func() { a.wait(3 * time.Minute) })
				// Readings that were admitted before the period may end in it.
				const stragglers = 10
				atMost(t, "calls in three minutes", total(calls), int(180*c.perSecond)+stragglers)
				atMost(t, "listings since the start", w.Calls()["ListScaleSets"]+w.Calls()["ListScaleSetVMs"], 540+int(3*time.Since(started).Seconds()))
				atMost(t, "calls for each finished reading", total(calls)/calls["ListScaleSetVMs"], 3)
				equal(t, "calls over Azure's limits", w.OverLimit(), 0)
			})
		})
	}
}

func TestAHundredDeletesFitInOneTimeout(t *testing.T) {
	for name, together := range map[string]bool{"at once": true, "one after another": false} {
		t.Run(name, func(t *testing.T) {
			simulate(t, armsim.Options{FrontDoor: true}, func(t *testing.T, w *world) {
				a := w.serve(poolOf(101, sim.Launch{}))
				w.SetFaults(sim.Faults{Latency: latency})
				started := time.Now()
				var running sync.WaitGroup
				for _, m := range w.State(pool).Machines[1:] {
					running.Go(func() { equal(t, "error", a.delete(realNode(m.ProviderID)), nil) })
					if !together {
						running.Wait()
					}
				}
				running.Wait()
				if together {
					atMost(t, "virtual time", time.Since(started), time.Second)
					atMost(t, "requests", w.Calls()["DeleteInstances"], 2)
				}
				a.wait(3 * time.Minute)
				equal(t, "target, working", [2]int{a.target(), w.working()}, [2]int{1, 1})
				atMost(t, "delete requests", w.Calls()["DeleteInstances"], 100)
				equal(t, "calls over Azure's limits", w.OverLimit(), 0)
			})
		})
	}
}

func TestRetryAfterIsObeyedAndHoldsUpNoRPC(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		a := w.serve(poolOf(2, sim.Launch{}))
		w.Throttle(4*time.Minute, "ListScaleSetVMs")
		started := time.Now()
		calls := w.callsDuring(func() {
			for range 3 {
				wantError(t, a.increase(pool, 1), nil, "throttled")
			}
			equal(t, "target", a.target(), 2)
			atMost(t, "virtual time in RPCs", time.Since(started), time.Second/2)
			w.SetDesired(pool, 3)
			a.wait(4*time.Minute - time.Second)
		})
		equal(t, "calls of the throttled kind", calls["ListScaleSetVMs"], 1)
		a.wait(40 * time.Second)
		equal(t, "target", a.target(), 3)
	})
}

func TestOneSetsWriteLimitSparesTheOthers(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		other := w.start(poolOf(0, sim.Launch{}), sim.GroupSpec{Name: "other", Max: 1})[1].Group
		for range 12 {
			w.grow(1)
		}
		for range 3 {
			wantError(t, w.backend.Resize(t.Context(), w.read(cloud.Grow), 13), cloud.ErrThrottled)
		}
		equal(t, "requests that Azure had to reject", w.OverLimit(), 1)
		equal(t, "error of the other set", w.backend.Resize(t.Context(), other, 1), nil)
		time.Sleep(16 * time.Second)
		w.grow(1)
	})
}

// pollFor polls sets as fast as the backend lets it, up to the usual pace.
func (w *world) pollFor(d time.Duration, ids ...string) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		next := time.Now().Add(w.backend.Traits().PollEvery)
		for _, reading := range w.backend.Read(w.t.Context(), cloud.Poll, ids) {
			equal(w.t, "error of a poll", reading.Err, nil)
		}
		time.Sleep(time.Until(next))
	}
}

func TestPollsOfLargeSetsKeepToTheLimitOnListedVMs(t *testing.T) {
	for name, options := range map[string]armsim.Options{"uniform": {}, "flexible, listed twice": {Flexible: true, ViewOnly: true}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, options, func(t *testing.T, w *world) {
				w.SetFaults(sim.Faults{PageSize: 1000})
				w.start(append(fleetOf(4, 1000, sim.Launch{}), poolOf(10, sim.Launch{}))...)
				var polls sync.WaitGroup
				polls.Go(func() { w.pollFor(3*time.Minute, "set-0", "set-1", "set-2", "set-3") })
				time.Sleep(2 * time.Minute)

				started := time.Now()
				w.read(cloud.Poll)
				for _, purpose := range []cloud.Purpose{cloud.Check, cloud.Grow, cloud.Shrink} {
					equal(t, "error", w.backend.Read(t.Context(), purpose, []string{"set-0"})[0].Err, nil)
				}
				equal(t, "wait of a small set's poll and of the reads before writes", time.Since(started), 0)
				polls.Wait()
				equal(t, "calls over Azure's limits", w.OverLimit(), 0)
			})
		})
	}
}

func TestFiveHundredVMsArePolledAtFullSpeed(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.start(poolOf(500, sim.Launch{}))
		w.SetFaults(sim.Faults{PageSize: 1000})
		equal(t, "listings in five minutes", w.callsDuring(func() { w.pollFor(5*time.Minute, pool) })["ListScaleSetVMs"], 50)
	})
}

// An error is held back while the operation runs, since more VMs may come of it.
func TestAVMThatFailsBeforeItsOperationEndsIsShownSoonAfter(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.AddGroup(poolOf(0, sim.Launch{Outcome: sim.StockOut, Delay: time.Second}))
		w.connect()
		shim := shimtest.Start(t, w.backend, server.Options{PartialFillWait: server.DefaultPartialFillWait})
		a := &autoscaler{w, shim, shim.Dial()}
		increase := func(operationLasts time.Duration) {
			a.refresh()
			w.meddle("GET operations", answer(http.StatusOK, `{"status": "InProgress"}`))
			time.AfterFunc(operationLasts, func() { w.meddler.Store(nil) })
			a.must(a.increase(pool, 1))
		}
		increase(7 * time.Second)
		time.Sleep(15 * time.Second)
		a.deleteFailed(1, "ZonalAllocationFailed")

		// The group has failed before, so the next loop waits for the verdict.
		a.wait(10 * time.Minute)
		increase(2 * time.Second)
		a.refresh()
		a.deleteFailed(1, "ZonalAllocationFailed")
	})
}
