package e2e

import (
	"fmt"
	"testing"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	"github.com/scaleshim/scaleshim/internal/sim"
	"github.com/scaleshim/scaleshim/internal/sim/camodel"
	"github.com/scaleshim/scaleshim/internal/sim/rig"
)

// This pins a limit of adoption, and its remedy. From 1.36, a restarted autoscaler
// does not count on booting machines. If more than --ok-total-unready-count are
// missing it also calls their group unhealthy, and so never asks it again.
func TestRestartWhileManyBoot(t *testing.T) {
	const pods = 5
	byDefault := pods
	if cluster.AutoscalerMinor(t) >= 36 {
		byDefault = 2 * pods
	}
	shim := cluster.BuildShim(t)
	clusters := newPool(t)
	defer clusters.wait()
	for tolerated, want := range map[int]int{3: byDefault, pods: pods} {
		flag := fmt.Sprint("ok-total-unready-count=", tolerated)
		clusters.run(flag, func(t *testing.T, c *cluster.Cluster) {
			cloud := rig.NewAWS()
			cloud.AddGroup(sim.GroupSpec{Name: scenario.First, Max: 20})
			cloud.AddGroup(sim.GroupSpec{Name: scenario.Second, Max: 20})
			w := newWorld(t, c, shim, cloud, patient, false)
			w.autoscalerArgs = append(w.autoscalerArgs, "--"+flag)
			w.AddPods(pods, "")
			w.Start()
			w.awaitEvents(camodel.Asked, 1)
			w.awaitEvents(camodel.LoopStarted, count(w.Events(), camodel.LoopStarted)+5)
			w.KillAutoscaler()
			w.Start()
			w.awaitEvents(camodel.LoopStarted, count(w.Events(), camodel.LoopStarted)+5)

			first, second := cloud.State(scenario.First).Desired, cloud.State(scenario.Second).Desired
			t.Logf("machines bought for %d pods: %d in %s, %d in %s", pods, first, scenario.First, second, scenario.Second)
			if first != pods || first+second != want {
				t.Errorf("want %d in all, %d of them in %s", want, pods, scenario.First)
			}
		})
	}
}
