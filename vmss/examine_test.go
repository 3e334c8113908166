package vmss_test

import (
	"testing"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

func TestExamineNamesTheIdentityAndNeverWrites(t *testing.T) {
	inBothModes(t, func(t *testing.T, w *world) {
		w.AddGroup(poolOf(1, sim.Launch{}))
		w.connect()
		findings := w.backend.Examine(t.Context())
		wantFinding(t, findings, cloud.Info, armsim.ClientID)
		wantFinding(t, findings, cloud.Info, skusRead+" is granted")
		for _, finding := range findings {
			equal(t, finding.Problem, finding.Severity, cloud.Info)
		}
		equal(t, "writes", w.Calls()["UpdateScaleSet"]+w.Calls()["DeleteInstances"], 0)
	})
}

func TestExamineFindsWhatIsWrong(t *testing.T) {
	const (
		setsRead   = "Microsoft.Compute/virtualMachineScaleSets/read"
		setVMsRead = "Microsoft.Compute/virtualMachineScaleSets/virtualMachines/read"
		vmsRead    = "Microsoft.Compute/virtualMachines/read"
	)
	for want, c := range map[string]struct {
		flexible bool
		spoil    func(*world)
		severity cloud.Severity
	}{
		"grant " + setsRead:     {false, func(w *world) { w.Deny(setsRead) }, cloud.Error},
		"grant " + setVMsRead:   {false, func(w *world) { w.Deny(setVMsRead) }, cloud.Error},
		"grant " + vmsRead:      {true, func(w *world) { w.Deny(vmsRead) }, cloud.Error},
		"grant " + skusRead:     {false, func(w *world) { w.Deny(skusRead) }, cloud.Warning},
		"ResourceGroupNotFound": {false, func(w *world) { w.setenv("ARM_RESOURCE_GROUP", "elsewhere") }, cloud.Error},
		"SubscriptionNotFound":  {false, func(w *world) { w.setenv("ARM_SUBSCRIPTION_ID", "another") }, cloud.Error},
		"can be reached":        {false, func(w *world) { w.SetFaults(sim.Faults{Hang: true}) }, cloud.Error},
		"other heavy callers":   {false, func(w *world) { w.SetFaults(sim.Faults{Throttles: 9}) }, cloud.Error},
		"none of the 1":         {false, func(w *world) { w.flags("", "label:a=b") }, cloud.Warning},
	} {
		t.Run(want, func(t *testing.T) {
			simulate(t, armsim.Options{Flexible: c.flexible}, func(t *testing.T, w *world) {
				w.AddGroup(poolOf(1, sim.Launch{}))
				c.spoil(w)
				w.connect()
				wantFinding(t, w.backend.Examine(t.Context()), c.severity, want)
			})
		})
	}
}
