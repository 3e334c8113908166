package asg_test

import (
	"path"
	"testing"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

func TestARetainedInstanceIsNamed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 5, Running: 2})
		machines := w.State(pool).Machines
		w.SetLifecycle(machines[0].ProviderID, "Terminating:Wait")
		w.SetLifecycle(machines[1].ProviderID, "Terminating:Retained")
		findings := w.read(cloud.Check).Findings
		wantFinding(t, findings, cloud.Warning, path.Base(machines[1].ProviderID))
		wantNoFinding(t, findings, path.Base(machines[0].ProviderID))
	})
}

func TestAManagedGroupIsToldToKeepAZRebalance(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroupWith(sim.GroupSpec{Name: pool, Max: 5}, func(s *awssim.Settings) { s.Zones = []string{"us-east-1a", "us-east-1b"} })
		wantFinding(t, w.read(cloud.Check).Findings, cloud.Info, "suspend its AZRebalance")

		w.Configure(pool, func(s *awssim.Settings) { s.Tags["eks:cluster-name"], s.Tags["eks:nodegroup-name"] = "prod", "workers" })
		findings := w.read(cloud.Check).Findings
		wantNoFinding(t, findings, "suspend its AZRebalance")
		wantFinding(t, findings, cloud.Info, "for each zone")

		w.Configure(pool, func(s *awssim.Settings) { s.Suspended = []string{"AZRebalance"} })
		wantFinding(t, w.read(cloud.Check).Findings, cloud.Warning, "--scaling-processes AZRebalance")
	})
}
