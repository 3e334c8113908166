package e2e

import (
	"fmt"
	"testing"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// From 1.35, any reply with options zeroes the autoscaler's startup time, which is not on
// the wire. A Node that is NotReady while it boots must not count as broken for that.
func TestOptionTagAndNotReadyBoot(t *testing.T) {
	shim := cluster.BuildShim(t)
	clusters := newPool(t)
	defer clusters.wait()
	for _, test := range []struct {
		name, option, value string
		shimFlags           []string
	}{
		{name: "no tag"},
		{name: "tag", option: "scaledownutilizationthreshold", value: "0.4"},
		{name: "tag ignored", option: "scaledownutilizationthreshold", value: "0.4", shimFlags: []string{"--ignore-option-tags"}},
		{name: "longer provision time", option: "maxnodeprovisiontime", value: (2 * patient.Provision).String()},
		{name: "shorter provision time", option: "maxnodeprovisiontime", value: (patient.Provision / 2).String()},
	} {
		clusters.run(test.name, func(t *testing.T, c *cluster.Cluster) {
			cloud := rig.NewAWS()
			cloud.AddGroupWith(sim.GroupSpec{Name: scenario.First, Max: 10}, func(group *awssim.Settings) {
				if test.option != "" {
					group.Tags[awssim.TemplatePrefix+"autoscaling-options/"+test.option] = test.value
				}
			})
			w := newWorld(t, c, shim, cloud, patient, false, test.shimFlags...)
			machines := bootNotReady(w, cloud)
			aborted := count(w.Events(), camodel.LoopAborted)
			t.Logf("machines bought for one pod: %d; loops that scaled nothing in any group: %d", machines, aborted)
			if machines != 1 || aborted > 0 {
				t.Error("want one machine, and no such loop")
			}
		})
	}
}

// bootNotReady adds a pod, and returns how many machines are bought if each joins
// at once, but none is Ready within 15 loops of the first.
func bootNotReady(w *world, cloud sim.Cloud) (machines int) {
	w.Start()
	w.leader.autoscaler.AwaitLog(w.t, cluster.LoopStart)
	w.AddPods(1, "")
	lastLoop := 0
	w.leader.autoscaler.Await(w.t, func() error {
		loop := count(w.Events(), camodel.LoopStarted)
		if machines == 0 {
			lastLoop = loop + 15
		}
		for _, machine := range cloud.State(scenario.First).Machines[machines:] {
			machines++
			w.AddNode(camodel.Node{Name: fmt.Sprint("booting-", machines), ProviderID: machine.ProviderID})
		}
		if loop < lastLoop {
			return fmt.Errorf("it has bought %d machines in %d loops", machines, loop)
		}
		return nil
	})
	return machines
}
