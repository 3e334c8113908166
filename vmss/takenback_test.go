package vmss_test

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

func TestAVMThatVanishesAsItsOperationFailsHasLeft(t *testing.T) {
	simulate(t, armsim.Options{TakesBack: true}, func(t *testing.T, w *world) {
		w.start(poolOf(1, sim.Launch{Outcome: sim.StockOut}))
		w.grow(1)
		creating := w.read(cloud.Poll).Machines[1]
		equal(t, "state", creating.State, cloud.Creating)

		// The VM that has run is missing too, and has not left.
		w.SetFaults(sim.Faults{OmitOldest: 1})
		time.Sleep(armsim.TakenBackAfter)
		departed := w.read(cloud.Poll).Departed
		if len(departed) != 1 || departed[0].UID != creating.UID {
			t.Fatalf("got %+v, want only %s", departed, creating.UID)
		}
		wantFailure(t, departed[0].Failure, "ZonalAllocationFailed", cloud.OutOfResources)
	})
}

func TestAVMThatVanishesFromAnOperationThatGoesWellHasNotLeft(t *testing.T) {
	simulate(t, armsim.Options{BootTime: time.Minute}, func(t *testing.T, w *world) {
		w.start(poolOf(0, sim.Launch{}))
		w.grow(1)
		equal(t, "state", w.read(cloud.Poll).Machines[0].State, cloud.Creating)
		w.SetFaults(sim.Faults{OmitOldest: 1})
		for range 2 {
			equal(t, "departures", len(w.read(cloud.Poll).Departed), 0)
			time.Sleep(time.Minute)
		}
	})
}

func TestAnOldVMWhoseStartHasFailedIsNotTakenBack(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.AddGroup(poolOf(1, sim.Launch{Outcome: sim.StockOut}))
		w.SetPower(w.vm(0), "deallocated")
		w.MarkFailed(w.vm(0), "AllocationFailed", "No room.")
		equal(t, "state", w.start()[0].Group.Machines[0].State, cloud.Creating)
		w.grow(1)
		w.SetFaults(sim.Faults{OmitOldest: 1})
		equal(t, "departures", len(w.read(cloud.Poll).Departed), 0)
	})
}

func TestAVMFromAStandbyPoolIsAsOldAsItsArrival(t *testing.T) {
	simulate(t, armsim.Options{Flexible: true}, func(t *testing.T, w *world) {
		w.AddGroup(poolOf(0, sim.Launch{}))
		w.Configure(pool, func(m *armsim.Model) { m.StandbyVMs = 2 })
		w.start()
		arrival := w.grow(1).Now
		for range 2 {
			equal(t, "launched", w.read(cloud.Poll).Machines[0].Launched, arrival)
			time.Sleep(time.Minute)
		}
	})
}

func TestANewProcessAsksHowOldAGapIs(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.start(poolOf(1, sim.Launch{Outcome: sim.Silent}))
		equal(t, "calls without a gap", w.Calls()["GetScaleSetView"], 0)
		ended := w.grow(1).Now
		time.Sleep(time.Hour)
		equal(t, "settled", w.start()[0].Group.SettledAt.Equal(ended), true)
		equal(t, "settled, on the next reading", w.read(cloud.Poll).SettledAt.Equal(ended), true)
		equal(t, "calls", w.Calls()["GetScaleSetView"], 1)

		w.Deny("Microsoft.Compute/virtualMachineScaleSets/instanceView/read")
		reading := w.start()[0]
		equal(t, "error without the permission", reading.Err, nil)
		equal(t, "settled without the permission", reading.Group.SettledAt, time.Time{})
	})
}

func TestOurDeleteIsNotTakenForALaunch(t *testing.T) {
	simulate(t, armsim.Options{DeleteTime: time.Minute}, func(t *testing.T, w *world) {
		w.start(poolOf(2, sim.Launch{Delay: time.Minute}))
		w.Drift(pool, 5)
		read := w.read(cloud.Grow)
		w.remove(read, read.Machines[0])
		equal(t, "launching, during the delete", w.read(cloud.Poll).Launching, false)

		w.SetDesired(pool, 4) // Another writer has Azure fill the gap.
		read = w.read(cloud.Poll)
		equal(t, "launching, after another's write", read.Launching, true)
		w.remove(read, read.Machines[1])
		equal(t, "launching, after a delete has taken that over", w.read(cloud.Poll).Launching, true)
	})
}
