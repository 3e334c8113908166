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
