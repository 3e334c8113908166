package e2e

import (
	"testing"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func TestScenarios(t *testing.T) {
	spareLoops := 0
	if cluster.AutoscalerMinor(t) <= 30 {
		spareLoops = 1
	}
	shim := cluster.BuildShim(t)
	clusters := newPool(t)
	defer clusters.wait()
	for _, s := range scenario.All {
		for _, cloudName := range rig.Clouds {
			if !s.RunsOn(cloudName) {
				continue
			}
			clusters.run(cloudName+"/"+s.Name, func(t *testing.T, c *cluster.Cluster) {
				cloud, err := rig.New(cloudName)
				if err != nil {
					t.Fatal(err)
				}
				s.Prepare(cloud)
				timing := s.Pace(scenario.Brisk)
				w := newWorld(t, c, shim, cloud, timing, s.ScalesDown)
				w.shimArgs = append(w.shimArgs, "--kubeconfig="+c.Kubeconfig, "--pod-events")
				if s.OldNodes {
					if cluster.AutoscalerMinor(t) < 35 {
						t.Skip("this autoscaler has no --max-node-startup-time")
					}
					w.autoscalerArgs = append(w.autoscalerArgs, "--max-node-startup-time=1s")
				}
				if s.Reconnects {
					w.relay = newRelay(t)
				}
				s.Play(t, scenario.Stage{
					World:      w,
					Cloud:      cloud,
					CloudName:  cloudName,
					Timing:     timing,
					SpareLoops: spareLoops,
				})
			})
		}
	}
}
