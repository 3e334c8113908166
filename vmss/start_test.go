package vmss_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

// twoParked runs a test on a pool whose first two VMs, of three, are deallocated.
func twoParked(t *testing.T, options armsim.Options, test func(*testing.T, *world)) {
	t.Helper()
	parking(t, options, 3, func(t *testing.T, w *world) {
		w.park(0, 1)
		wantPower(t, w.after(time.Minute), "DDA")
		test(t, w)
	})
}

func (w *world) tryStart(places ...int) error {
	read := w.read(cloud.Grow)
	var machines []cloud.Machine
	for _, i := range places {
		machines = append(machines, read.Machines[i])
	}
	return w.parker().Start(w.t.Context(), read, machines)
}

func (w *world) startVMs(places ...int) {
	w.t.Helper()
	if err := w.tryStart(places...); err != nil {
		w.t.Fatal(err)
	}
}

// freezeViews makes every listing of the VMs say what the next one would.
func (w *world) freezeViews() {
	var frozen *httptest.ResponseRecorder
	w.meddle("GET virtualMachines$", func(out http.ResponseWriter, r *http.Request) {
		if frozen == nil {
			frozen = httptest.NewRecorder()
			w.ServeHTTP(frozen, r)
		}
		answer(frozen.Code, frozen.Body.String())(out, r)
	})
}

func TestAVMIsStartingUntilItHasPower(t *testing.T) {
	for name, restart := range map[string]bool{"our start": false, "an earlier process's": true} {
		t.Run(name, func(t *testing.T) {
			twoParked(t, armsim.Options{}, func(t *testing.T, w *world) {
				began := time.Now()
				w.startVMs(1)
				if restart {
					w.start()
				}
				wantPower(t, w.read(cloud.Check), "DSA")
				equal(t, "shrinkable", w.read(cloud.Shrink).Shrinkable, false)
				wantPower(t, w.after(7*time.Second), "DSA")
				group := w.after(7 * time.Second)
				wantPower(t, group, "DAA")
				equal(t, "state", group.Machines[1].State, cloud.Running)
				equal(t, "changed", group.Machines[1].Parking.Changed.Sub(began), 10*time.Second)
				equal(t, "desired", group.Desired, 3)
				equal(t, "shrinkable afterwards", w.read(cloud.Shrink).Shrinkable, true)
			})
		})
	}
}

func TestAStartOutlastsALaggingView(t *testing.T) {
	twoParked(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.freezeViews()
		w.startVMs(0)
		wantPower(t, w.after(0), "SDA")
		wantPower(t, w.after(time.Minute), "SDA")
		wantPower(t, w.after(time.Minute), "SDA")
		equal(t, "shrinkable", w.read(cloud.Shrink).Shrinkable, false)
		wantPower(t, w.after(2*time.Minute), "DDA")
	})
}

func TestAViewWithNoPowerStateDoesNotEndAStart(t *testing.T) {
	twoParked(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.startVMs(0, 1)
		w.meddle("GET virtualMachines$", w.rewrite("PowerState/deallocated", "Other"))
		wantPower(t, w.after(time.Second), "SSA")
	})
}

func TestAFailedStartIsTheVMsFailure(t *testing.T) {
	twoParked(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.SetLaunch(pool, sim.Launch{Successes: 1, Outcome: sim.StockOut})
		w.startVMs(0, 1)
		wantPower(t, w.after(6*time.Second), "SDA")
		first := w.after(0).Machines[1].Failure
		wantFailure(t, first, "AllocationFailed", cloud.OutOfResources)
		group := w.after(time.Minute)
		wantPower(t, group, "ADA")
		equal(t, "the failure, read again", *group.Machines[1].Failure, *first)
		equal(t, "state", group.Machines[1].State, cloud.Stopped)
		equal(t, "the group's failure", group.Failure, nil)

		w.startVMs(1)
		equal(t, "failure during the next attempt", w.after(0).Machines[1].Failure, nil)
		equal(t, "the next attempt has the same ID", w.after(time.Minute).Machines[1].Failure.ID == first.ID, false)

		group = w.start()[0].Group
		wantPower(t, group, "ADA")
		equal(t, "state after a restart", group.Machines[1].State, cloud.Creating)
		first = group.Machines[1].Failure
		w.StartVM(w.vm(1))
		equal(t, "another writer's attempt has the same ID", w.after(time.Minute).Machines[1].Failure.ID == first.ID, false)
	})
}

func TestAVMWithNoReasonGetsTheOperations(t *testing.T) {
	twoParked(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.freezeViews()
		w.SetLaunch(pool, sim.Launch{Outcome: sim.StockOut})
		w.startVMs(0)
		group := w.after(time.Minute)
		wantPower(t, group, "DDA")
		wantFailure(t, group.Machines[0].Failure, "AllocationFailed", cloud.OutOfResources)
		equal(t, "the other VM's failure", group.Machines[1].Failure, nil)
	})
}

func TestAStartThatCameToNothingHasNoFailure(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"cancelled": func(w *world) {
			w.startVMs(0)
			w.park(2)
		},
		"lost": func(w *world) {
			w.meddle("POST start", answer(http.StatusBadGateway, ""))
			wantError(w.t, w.tryStart(0), cloud.ErrAmbiguous)
		},
	} {
		t.Run(name, func(t *testing.T) {
			twoParked(t, armsim.Options{DropPreempted: true}, func(t *testing.T, w *world) {
				w.SetLaunch(pool, sim.Launch{Outcome: sim.StockOut})
				w.startVMs(0)
				wantFailure(t, w.after(time.Minute).Machines[0].Failure, "AllocationFailed", cloud.OutOfResources)
				spoil(w)
				equal(t, "power at first", w.after(10 * time.Second).Machines[0].Parking.Power, cloud.Starting)
				for range 2 {
					m := w.after(10 * time.Minute).Machines[0]
					equal(t, "power", m.Parking.Power, cloud.Deallocated)
					equal(t, "failure", m.Failure, nil)
				}
			})
		})
	}
}

func TestAStartWhoseReplyIsLostIsNotSentAgain(t *testing.T) {
	twoParked(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.SetLaunch(pool, sim.Launch{Outcome: sim.Silent})
		w.SetFaults(sim.Faults{LostReplies: 1})
		wantError(t, w.tryStart(0), cloud.ErrAmbiguous)
		wantPower(t, w.after(time.Hour), "SDA")
		w.SetLaunch(pool, sim.Launch{})
		wantPower(t, w.after(time.Minute), "ADA")
		equal(t, "requests", w.Calls()["StartInstances"], 1)
	})
}

func TestAStartWhoseReplyIsLostMayLandForAMinute(t *testing.T) {
	twoParked(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.meddle("POST start", answer(http.StatusBadGateway, ""))
		wantError(t, w.tryStart(0), cloud.ErrAmbiguous)
		wantPower(t, w.after(59*time.Second), "SDA")
		wantPower(t, w.after(2*time.Second), "DDA")
	})
}

func TestRefusedStarts(t *testing.T) {
	twoParked(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.Deny(startAction)
		wantError(t, w.tryStart(0), cloud.ErrDenied, startAction, pool)
		w.Deny()
		read := w.read(cloud.Grow)
		wantPower(t, read, "DDA")
		w.Evict(w.vm(0))
		err := w.parker().Start(t.Context(), read, read.Machines[:2])
		wantError(t, err, cloud.ErrConflict)
		_, isFailure := errors.AsType[*cloud.Failure](err)
		equal(t, "a VM that has left is a failure", isFailure, false)
		w.SetFaults(sim.Faults{Throttles: 1})
		equal(t, "a start that is briefly throttled", w.parker().Start(t.Context(), read, read.Machines[1:2]), nil)
	})
}

// Azure gives one outcome for operations that overlap, whichever of them went wrong.
func TestAStartAndAnIncreaseKeepTheirOwnFailures(t *testing.T) {
	start := func(w *world) { w.startVMs(0) }
	grow := func(w *world) { w.grow(1) }
	restart := func(w *world) { w.start() }
	// Of two that are under way, the start is decided after 5 s more than the launch.
	startFails := sim.Launch{Successes: 1, Outcome: sim.StockOut, Delay: 10 * time.Second}
	for order, steps := range map[string][]func(*world){
		"start first": {start, grow}, "increase first": {grow, start}, "restart between": {start, restart, grow},
	} {
		t.Run(order+", the start fails", func(t *testing.T) {
			twoParked(t, armsim.Options{}, func(t *testing.T, w *world) {
				w.SetLaunch(pool, startFails)
				for _, step := range steps {
					step(w)
				}
				for range 10 {
					equal(t, "the group's failure", w.after(6*time.Second).Failure, nil)
				}
				group := w.after(0)
				wantPower(t, group, "DDAA")
				wantFailure(t, group.Machines[0].Failure, "AllocationFailed", cloud.OutOfResources)
				equal(t, "launching", group.Launching, false)
			})
		})
		for aftermath, rollBack := range map[string]bool{"leaves a VM": false, "is rolled back": true} {
			t.Run(order+", the increase fails and "+aftermath, func(t *testing.T) {
				twoParked(t, armsim.Options{RollBack: rollBack}, func(t *testing.T, w *world) {
					w.SetLaunch(pool, sim.Launch{Outcome: sim.StockOut, Delay: 10 * time.Second})
					for _, step := range steps {
						step(w)
					}
					w.after(11 * time.Second)
					w.SetLaunch(pool, sim.Launch{})
					group := w.after(time.Minute)
					wantFailure(t, group.Failure, "ZonalAllocationFailed", cloud.OutOfResources)
					equal(t, "power", group.Machines[0].Parking.Power, cloud.Allocated)
					equal(t, "the started VM's failure", group.Machines[0].Failure, nil)
				})
			})
		}
	}
}
