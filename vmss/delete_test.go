package vmss_test

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

func (w *world) wantEnds(want ...sim.End) {
	w.t.Helper()
	machines := w.State(pool).Machines
	equal(w.t, "machines", len(machines), len(want))
	for i, m := range machines {
		equal(w.t, "end of "+m.ProviderID, m.End, want[i])
	}
}

func TestMachinesGoByIDInOneRequest(t *testing.T) {
	inBothModes(t, func(t *testing.T, w *world) {
		read := w.start(poolOf(4, sim.Launch{}))[0].Group
		for _, result := range w.remove(read, read.Machines[0], read.Machines[2]) {
			equal(t, "result", result, cloud.RemovalResult{})
		}
		w.wantEnds(sim.Deleted, sim.Alive, sim.Deleted, sim.Alive)
		equal(t, "requests", w.Calls()["DeleteInstances"], 1)
		equal(t, "size writes", w.Calls()["UpdateScaleSet"], 0)
	})
}

func TestAnEmptyListIsNeverSent(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		read := w.start(poolOf(2, sim.Launch{}), sim.GroupSpec{Name: "other", Max: 1, Running: 1})
		equal(t, "results", len(w.remove(read[0].Group)), 0)
		// Its instance ID is that of one of the pool's own.
		wantError(t, w.remove(read[0].Group, read[1].Group.Machines[0])[0].Err, cloud.ErrNotFound)

		abandoned := make(chan struct{})
		close(abandoned)
		results := w.backend.Delete(t.Context(), read[0].Group, []cloud.Removal{{Machine: read[0].Group.Machines[0], Abandoned: abandoned}})
		wantError(t, results[0].Err, context.Canceled)
		equal(t, "requests", w.Calls()["DeleteInstances"], 0)
	})
}

func TestARemovalAbandonedDuringAThrottleIsDropped(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		read := w.start(poolOf(2, sim.Launch{}))[0].Group
		w.SetFaults(sim.Faults{Throttles: 1})
		rpc, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		results := w.backend.Delete(t.Context(), read, []cloud.Removal{{Machine: read.Machines[0], Abandoned: rpc.Done()}, {Machine: read.Machines[1]}})
		wantError(t, results[0].Err, context.Canceled)
		equal(t, "error", results[1].Err, nil)
		w.wantEnds(sim.Alive, sim.Deleted)
	})
}

func TestAVMThatHasGoneDoesNotSpoilItsBatch(t *testing.T) {
	inBothModes(t, func(t *testing.T, w *world) {
		read := w.start(poolOf(3, sim.Launch{}))[0].Group
		w.Evict(w.vm(0))
		results := w.remove(read, read.Machines[0], read.Machines[1])
		wantError(t, results[0].Err, cloud.ErrNotFound)
		equal(t, "error", results[1].Err, nil)
		w.wantEnds(sim.Reclaimed, sim.Deleted, sim.Alive)

		wantError(t, w.remove(read, read.Machines[0])[0].Err, cloud.ErrNotFound)
		equal(t, "working", w.working(), 1)
	})
}

func TestAReusedInstanceIDIsAnotherMachine(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		old := w.start(poolOf(1, sim.Launch{}))[0].Group.Machines[0]
		w.ReuseIDs(pool)
		w.Evict(old.ProviderID)
		w.SetDesired(pool, 1)
		read := w.read(cloud.Check)
		equal(t, "provider ID", read.Machines[0].ProviderID, old.ProviderID)
		wantError(t, w.remove(read, old)[0].Err, cloud.ErrNotFound)
		equal(t, "working", w.working(), 1)
	})
}

func TestForceDeleteFallsBack(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.setenv("AZURE_ENABLE_FORCE_DELETE", "true")
		read := w.start(poolOf(1, sim.Launch{}))[0].Group
		w.RefuseForceDelete(pool)
		var forced string
		w.meddle("POST delete$", func(out http.ResponseWriter, r *http.Request) {
			forced += "[" + r.URL.Query().Get("forceDeletion") + "]"
			w.ServeHTTP(out, r)
		})
		equal(t, "error", w.remove(read, read.Machines[0])[0].Err, nil)
		equal(t, "forceDeletion", forced, "[true][]")
	})
}

func TestASlowDeleteDoesNotBlockGrowth(t *testing.T) {
	simulate(t, armsim.Options{DeleteTime: time.Hour, LateDecrement: true}, func(t *testing.T, w *world) {
		read := w.start(poolOf(2, sim.Launch{}))[0].Group
		started := time.Now()
		w.remove(read, read.Machines[0])
		equal(t, "filling", w.read(cloud.Poll).Filling, 0)
		w.grow(1)
		equal(t, "time taken", time.Since(started), 0)
		equal(t, "working", w.working(), 2)
		w.read(cloud.Poll)
		equal(t, "delete requests", w.Calls()["DeleteInstances"], 1)
	})
}

func TestADeleteThatAzureDropsIsReportedAndNeverSentByARead(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*world)
		dropped   bool
	}{
		"it is reported":      {func(*world) {}, true},
		"unless it is old":    {func(*world) { time.Sleep(2 * time.Minute) }, false},
		"or the ID is reused": {func(w *world) { w.Evict(w.vm(0)); w.SetDesired(pool, 2) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
				read := w.start(poolOf(2, sim.Launch{}))[0].Group
				w.ReuseIDs(pool)
				w.PreemptNextDelete(pool)
				equal(t, "error", w.remove(read, read.Machines[0])[0].Err, nil)
				c.meanwhile(w)
				for _, group := range []cloud.Group{w.list()[0].Group, w.read(cloud.Poll)} {
					equal(t, "failure", group.Failure, nil)
					equal(t, "dropped", slices.ContainsFunc(group.Machines, func(m cloud.Machine) bool { return m.DeleteDropped }), c.dropped)
				}
				time.Sleep(2 * time.Minute)
				w.list()
				equal(t, "requests", w.Calls()["DeleteInstances"], 1)
				equal(t, "working", w.working(), 2)
				equal(t, "settled again", w.read(cloud.Shrink).Shrinkable, true)
			})
		})
	}
}
