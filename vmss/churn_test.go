package vmss_test

import (
	"testing"
	"time"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

func TestAnEvictedVM(t *testing.T) {
	t.Run("that Azure deletes lowers the target", func(t *testing.T) {
		inBothModes(t, func(t *testing.T, w *world) {
			a := w.serve(poolOf(3, sim.Launch{}))
			w.Evict(w.vm(1))
			a.wait(40 * time.Second)
			equal(t, "target, instances", [2]int{a.target(), len(a.instances(pool))}, [2]int{2, 2})
		})
	})
	t.Run("that Azure deallocates stays until the autoscaler removes it", func(t *testing.T) {
		inBothModes(t, func(t *testing.T, w *world) {
			a := w.serve(poolOf(2, sim.Launch{}))
			a.groupOf(w.vm(0))
			w.SetPower(w.vm(0), "deallocated")
			a.wait(20 * time.Minute)
			equal(t, "target, instances, errors", [3]int{a.target(), len(a.instances(pool)), len(a.failed(pool))}, [3]int{2, 2, 0})
			a.must(a.delete(realNode(w.vm(0))))
			equal(t, "target", a.target(), 1)
			w.wantEnds(sim.Deleted, sim.Alive)
		})
	})
}

func TestAnIncreaseDoesNotKeepOverprovisionedVMs(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		a := w.serve(poolOf(5, sim.Launch{}))
		w.Configure(pool, func(m *armsim.Model) { m.Overprovision = true })
		a.must(a.increase(pool, 5))
		a.wait(10 * time.Second)
		equal(t, "target, instances", [2]int{a.target(), len(a.instances(pool))}, [2]int{10, 11})
		a.must(a.increase(pool, 2))
		a.wait(2 * time.Minute)
		if target := a.target(); target > 12 || target != w.working() || len(a.failed(pool)) > 0 {
			t.Errorf("asked for 12 VMs; the target is %d, %d work and %d have failed", target, w.working(), len(a.failed(pool)))
		}
	})
}

func TestReleasedSlotsAreLoweredOnlyOnAUniformSet(t *testing.T) {
	for name, c := range map[string]struct {
		options  armsim.Options
		capacity int
	}{
		"uniform":  {armsim.Options{}, 2},
		"flexible": {armsim.Options{Flexible: true, DeltaWrites: true}, 102},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, c.options, func(t *testing.T, w *world) {
				a := w.serve(poolOf(2, sim.Launch{Outcome: sim.Silent}))
				w.SetFaults(sim.Faults{Latency: 100 * time.Millisecond})
				a.must(a.increase(pool, 100))
				for _, slot := range a.instances(pool)[2:] {
					a.must(a.delete(&pb.ExternalGrpcNode{ProviderID: slot.GetId(), Name: slot.GetId()}))
				}
				a.wait(5 * time.Second)
				equal(t, "capacity while a listing may lag", w.State(pool).Desired, 102)
				a.wait(5*time.Minute + 30*time.Second)
				equal(t, "capacity", w.State(pool).Desired, c.capacity)
				a.wait(10 * time.Minute)
				equal(t, "target, capacity, working", [3]int{a.target(), w.State(pool).Desired, w.working()}, [3]int{2, c.capacity, 2})
				equal(t, "more than one lowering", w.Calls()["UpdateScaleSet"] > 2, false)
				equal(t, "calls over Azure's limits", w.OverLimit(), 0)
			})
		})
	}
}

func TestAnotherWritersGrowthIsBuiltOn(t *testing.T) {
	inBothModes(t, func(t *testing.T, w *world) {
		a := w.serve(poolOf(2, sim.Launch{}))
		w.raceNextWrite(func() { w.SetDesired(pool, 10) })
		a.must(a.increase(pool, 20))
		if state := w.State(pool); state.Desired < 22 || len(state.Working()) != len(state.Machines) {
			t.Errorf("the capacity is %d, and %d of %d VMs are left", state.Desired, len(state.Working()), len(state.Machines))
		}
		equal(t, "writes, of which Azure refused the first", w.Calls()["UpdateScaleSet"], 2)
	})
}
