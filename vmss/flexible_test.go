package vmss_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

func withEachFlexibleListing(t *testing.T, test func(*testing.T, *world)) {
	for name, options := range map[string]armsim.Options{
		"whole":                 {Flexible: true},
		"view only":             {Flexible: true, ViewOnly: true},
		"no provisioning state": {Flexible: true, ViewWithIDs: true},
	} {
		t.Run(name, func(t *testing.T) { simulate(t, options, test) })
	}
}

func TestAFailedFlexibleVMShowsItsError(t *testing.T) {
	withEachFlexibleListing(t, func(t *testing.T, w *world) {
		w.start(poolOf(1, sim.Launch{Outcome: sim.StockOut}))
		w.grow(1)
		time.Sleep(time.Second)
		machines := w.read(cloud.Poll).Machines
		equal(t, "machines", len(machines), 2)
		equal(t, "failure of the working VM", machines[0].Failure, nil)
		wantFailure(t, machines[1].Failure, "ZonalAllocationFailed", cloud.OutOfResources)
	})
}

func TestStandbyVMsAreNotMembers(t *testing.T) {
	withEachFlexibleListing(t, func(t *testing.T, w *world) {
		w.AddGroup(poolOf(2, sim.Launch{}))
		w.Configure(pool, func(m *armsim.Model) { m.StandbyVMs = 3 })
		a := w.serve()
		equal(t, "target", a.target(), 2)
		a.must(a.increase(pool, 1))
		equal(t, "capacity", w.State(pool).Desired, 3)
	})
}

func TestAStandbyVMThatAppearsBetweenTwoListingsIsNotAMember(t *testing.T) {
	simulate(t, armsim.Options{Flexible: true, ViewWithIDs: true}, func(t *testing.T, w *world) {
		w.start(poolOf(2, sim.Launch{}))
		w.meddle("GET /virtualMachines$", func(out http.ResponseWriter, r *http.Request) {
			w.ServeHTTP(out, r)
			w.Configure(pool, func(m *armsim.Model) { m.StandbyVMs = 3 })
		})
		equal(t, "machines", len(w.read(cloud.Grow).Machines), 2)
	})
}
