package armsim_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

// deallocate does not wait for the operation.
func (a azure) deallocate(ids ...*string) error {
	_, err := a.NewVirtualMachineScaleSetsClient().BeginDeallocate(a.t.Context(), armsim.ResourceGroup, name,
		&armcompute.VirtualMachineScaleSetsClientBeginDeallocateOptions{VMInstanceIDs: &armcompute.VirtualMachineScaleSetVMInstanceIDs{InstanceIDs: ids}})
	return err
}

func (a azure) startAll() error {
	poller, err := a.NewVirtualMachineScaleSetsClient().BeginStart(a.t.Context(), armsim.ResourceGroup, name, nil)
	if err == nil {
		_, err = poller.PollUntilDone(a.t.Context(), nil)
	}
	return err
}

func TestABatchWithNoIDsMeansEveryVM(t *testing.T) {
	simulate(t, armsim.Options{}, sim.GroupSpec{Running: 3}, func(t *testing.T, a azure) {
		a.ProtectVM(a.State(name).Machines[2].ProviderID)
		if err := a.deallocate(); err != nil {
			t.Fatal(err)
		}
		if state := a.State(name); len(state.Working()) != 1 || state.Machines[0].Deallocated || state.Desired != 3 {
			t.Errorf("while deallocating: %+v", state)
		}
		wantReply(t, a.resize(3, `"1"`), http.StatusPreconditionFailed, "PreconditionFailed")
		time.Sleep(time.Minute)
		a.SetLaunch(name, sim.Launch{Successes: 1, Outcome: sim.StockOut})
		wantReply(t, a.startAll(), http.StatusOK, "AllocationFailed")
		started, failed := a.State(name).Machines[0], a.State(name).Machines[1]
		if started.Off || len(started.Parks) != 1 || len(started.Starts) != 1 || !failed.Deallocated || failed.Failed || len(failed.Starts) != 0 {
			t.Errorf("one VM should have started: %+v and %+v", started, failed)
		}
	})
}

func TestALowerCapacityEndsWorkingVMsBeforeDeallocatedOnes(t *testing.T) {
	simulate(t, armsim.Options{}, sim.GroupSpec{Running: 3}, func(t *testing.T, a azure) {
		a.DeallocateVM(a.State(name).Machines[2].ProviderID)
		time.Sleep(time.Minute)
		if err, ids := a.resize(2, "*"), a.instanceIDs(); err != nil || !slices.Equal(ids, []string{"0", "2"}) {
			t.Errorf("the VMs left are %v (%v)", ids, err)
		}
	})
}

func TestSomeSetsCannotBeDeallocated(t *testing.T) {
	for _, edit := range []func(*armsim.Model){
		func(m *armsim.Model) { m.EphemeralDisk = true },
		func(m *armsim.Model) { m.SpotPolicy = "Delete" },
	} {
		simulate(t, armsim.Options{}, sim.GroupSpec{Running: 1}, func(t *testing.T, a azure) {
			a.Configure(name, edit)
			wantReply(t, a.deallocate(new("0")), http.StatusConflict, "OperationNotAllowed")
		})
	}
}
