package placeholder_test

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

func TestAMachineThatOnceRegisteredIsNeverGivenAnError(t *testing.T) {
	w := newWorld(t, likeAzure)
	ca := w.autoscaler()
	ca.increase(1)
	w.launch("a")
	ca.want("a")
	ca.join("a")
	ca.nodes = nil
	w.change(func(g *cloud.Group) { g.Machines[0].Failure = w.failure("VMExtensionProvisioningError") })
	ca.run(2 * provisionTime)
	ca.want("a")
}

func TestAFailedMachineFromBeforeARestartWaitsForAWholeLoop(t *testing.T) {
	w := newWorld(t, likeAzure, old("a"), func(w *world, _ *placeholder.Config) {
		w.cloud.Machines[0].State, w.cloud.Machines[0].Failure = cloud.Creating, w.failure("StockOut")
	})
	ca := w.autoscaler()
	ca.want("a:creating")
	ca.run(scanInterval)
	ca.want("a!StockOut")
}

func TestADeleteThroughAnInventedNodeSparesAMachineSeenInThisLoop(t *testing.T) {
	w := newWorld(t, old("a"))
	ca := w.autoscaler("a")
	w.wantErr(ca.remove(invented("a")), nil)
	ca.want("a")

	ca.nodes = nil // Someone has removed the Node.
	ca.run(scanInterval)
	w.wantErr(ca.remove(invented("a")), nil)
	w.wantSizes(0, 0)
}

func TestOnlyAnAutoscalerMayCallAMachineUnregistered(t *testing.T) {
	w := newWorld(t, old("a"))
	w.wantErr(w.grpcurl().remove(invented("a")), placeholder.ErrMayBeWorking)
	w.wantSizes(1, 1)
}

func TestAMachineIsListedInItsNodesSpelling(t *testing.T) {
	w := newWorld(t, old("azure:///RG/0"))
	w.autoscaler("azure:///rg/0").want("azure:///rg/0")
}

func TestAReusedIDIsANewMachine(t *testing.T) {
	w := newWorld(t, likeAzure, old("a"), func(w *world, _ *placeholder.Config) { w.cloud.Machines[0].UID = "first" })
	ca := w.autoscaler("a")
	w.wantErr(ca.remove(realNode("a")), nil)
	ca.nodes = nil
	ca.run(time.Minute)
	ca.increase(1)
	w.change(func(g *cloud.Group) { g.Machines = []cloud.Machine{{ProviderID: "a", UID: "second"}} })
	ca.want("a")
	ca.run(provisionTime)
	ca.want("a!RegistrationTimeout")
}
