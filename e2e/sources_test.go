package e2e

import (
	"fmt"
	"testing"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// A group is sold out, the next source hangs from the start, and the third has a group of the same name.
func TestFallbackToAnotherSource(t *testing.T) {
	const soldOut, hung, spare = "gpu", "north/gpu", "west/gpu"
	shim := cluster.BuildShim(t)
	clusters := newPool(t)
	defer clusters.wait()
	for _, cloudName := range rig.Clouds {
		clusters.run(cloudName, func(t *testing.T, c *cluster.Cluster) {
			first, err := rig.New(cloudName)
			if err != nil {
				t.Fatal(err)
			}
			cloud := rig.NewEstate(first, "north", "west")
			cloud.AddGroup(sim.GroupSpec{Name: soldOut, Max: 10, Launch: sim.Launch{Outcome: sim.StockOut}})
			cloud.AddGroup(sim.GroupSpec{Name: hung, Max: 10})
			cloud.AddGroup(sim.GroupSpec{Name: spare, Max: 10})
			cloud.Source("north").SetFaults(sim.Faults{Hang: true})
			w := newWorld(t, c, shim, cloud, patient, false)
			w.Prefer(soldOut, hung, spare)
			w.Start()
			w.leader.autoscaler.AwaitLog(t, cluster.LoopStart)

			w.AddPods(2, "")
			took := w.until("the spare group has its machines", func() bool { return len(cloud.State(spare).Working()) >= 2 })
			w.join(cloud, spare)
			w.until("the pods run", func() bool { return w.Pending() == 0 })
			w.awaitLoops(count(w.Events(), camodel.LoopStarted) + 10)
			t.Logf("the other source had the machines %s after the pods were added", took)
			got := fmt.Sprint(len(cloud.State(soldOut).Writes) > 0, w.Target(soldOut), w.Target(spare), len(cloud.State(spare).Machines))
			if want := "true 0 2 2"; got != want || count(w.Events(), camodel.LoopAborted) > 0 {
				t.Errorf("whether the first was tried, the two targets and the machines are %s, want %s; the events are %v", got, want, w.Events())
			}
		})
	}
}
