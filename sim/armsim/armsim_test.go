package armsim_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

// These tests use armcompute's own models and pollers, which the backend does not,
// and pin down the hazards that the backend's tests rely on the simulator to have.

const name = "pool"

type token struct{}

func (token) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: armsim.AccessToken, ExpiresOn: time.Now().Add(time.Hour)}, nil
}

type azure struct {
	*armsim.Sim
	*armcompute.ClientFactory
	t *testing.T
}

func simulate(t *testing.T, options armsim.Options, spec sim.GroupSpec, test func(*testing.T, azure)) {
	synctest.Test(t, func(t *testing.T) {
		s := armsim.New(options)
		spec.Name = name
		s.AddGroup(spec)
		clients, err := armcompute.NewClientFactory(armsim.SubscriptionID, token{}, &arm.ClientOptions{ClientOptions: policy.ClientOptions{
			Transport: &http.Client{Transport: sim.Transport{Handler: s}}, Retry: policy.RetryOptions{MaxRetries: -1},
		}})
		if err != nil {
			t.Fatal(err)
		}
		test(t, azure{s, clients, t})
	})
}

// resize waits for the operation to end.
func (a azure) resize(capacity int64, etag string) error {
	poller, err := a.NewVirtualMachineScaleSetsClient().BeginUpdate(a.t.Context(), armsim.ResourceGroup, name,
		armcompute.VirtualMachineScaleSetUpdate{SKU: &armcompute.SKU{Capacity: &capacity}},
		&armcompute.VirtualMachineScaleSetsClientBeginUpdateOptions{IfMatch: &etag})
	if err == nil {
		_, err = poller.PollUntilDone(a.t.Context(), nil)
	}
	return err
}

func (a azure) instanceIDs() (ids []string) {
	for pager := a.NewVirtualMachineScaleSetVMsClient().NewListPager(armsim.ResourceGroup, name, nil); pager.More(); {
		page, err := pager.NextPage(a.t.Context())
		if err != nil {
			a.t.Fatal(err)
		}
		for _, vm := range page.Value {
			ids = append(ids, *vm.InstanceID)
		}
	}
	return ids
}

func wantReply(t *testing.T, err error, status int, code string) {
	t.Helper()
	if reply, ok := errors.AsType[*azcore.ResponseError](err); !ok || reply.StatusCode != status || reply.ErrorCode != code {
		t.Errorf("got %v, want status %d and code %s", err, status, code)
	}
}

func TestAFailedAllocationArrivesWithStatus200(t *testing.T) {
	for rollBack, capacity := range map[bool]int{false: 3, true: 1} {
		spec := sim.GroupSpec{Running: 1, Launch: sim.Launch{Outcome: sim.StockOut, Delay: time.Minute}}
		simulate(t, armsim.Options{RollBack: rollBack}, spec, func(t *testing.T, a azure) {
			wantReply(t, a.resize(3, "*"), http.StatusOK, "ZonalAllocationFailed")
			if desired, ids := a.State(name).Desired, a.instanceIDs(); desired != capacity || len(ids) != capacity {
				t.Errorf("RollBack=%v left the capacity %d and the VMs %v", rollBack, desired, ids)
			}
		})
	}
}

func TestTheETagFollowsTheModel(t *testing.T) {
	simulate(t, armsim.Options{}, sim.GroupSpec{Running: 1}, func(t *testing.T, a azure) {
		if err := errors.Join(a.resize(1, `"1"`), a.resize(2, `"1"`)); err != nil {
			t.Fatal(err)
		}
		wantReply(t, a.resize(3, `"1"`), http.StatusPreconditionFailed, "PreconditionFailed")
	})
}

func TestALowerCapacityEndsWorkingVMsBeforeFailedOnes(t *testing.T) {
	simulate(t, armsim.Options{}, sim.GroupSpec{Running: 4}, func(t *testing.T, a azure) {
		a.SetFaults(sim.Faults{PageSize: 1})
		a.MarkFailed(a.State(name).Machines[0].ProviderID, "InternalOperationError", "")
		if err := a.resize(2, "*"); err != nil {
			t.Fatal(err)
		}
		if ids := a.instanceIDs(); !slices.Equal(ids, []string{"0", "1"}) {
			t.Errorf("the VMs left are %v", ids)
		}
	})
}

func TestAWriteToAFlexibleSetCanActAsADelta(t *testing.T) {
	for delta, left := range map[bool]int{false: 6, true: 3} {
		simulate(t, armsim.Options{Flexible: true, DeltaWrites: delta}, sim.GroupSpec{Running: 6}, func(t *testing.T, a azure) {
			a.Drift(name, 9)
			if err, working := a.resize(6, "*"), len(a.State(name).Working()); err != nil || working != left {
				t.Errorf("DeltaWrites=%v left %d VMs, want %d (%v)", delta, working, left, err)
			}
		})
	}
}

func TestOverprovisioningEndsWithItsOperationAndLeavesGaps(t *testing.T) {
	simulate(t, armsim.Options{}, sim.GroupSpec{}, func(t *testing.T, a azure) {
		a.Configure(name, func(m *armsim.Model) { m.Overprovision = true })
		if err, ids := a.resize(3, "*"), a.instanceIDs(); err != nil || !slices.Equal(ids, []string{"1", "2", "3"}) {
			t.Errorf("the VMs are %v (%v)", ids, err)
		}
	})
}

func TestASetsBucketEmptiesAndRefills(t *testing.T) {
	simulate(t, armsim.Options{}, sim.GroupSpec{}, func(t *testing.T, a azure) {
		get := func() error {
			_, err := a.NewVirtualMachineScaleSetsClient().Get(t.Context(), armsim.ResourceGroup, name, nil)
			return err
		}
		for range 36 {
			if err := get(); err != nil {
				t.Fatal(err)
			}
		}
		wantReply(t, get(), http.StatusTooManyRequests, "OperationNotAllowed")
		time.Sleep(6 * time.Second)
		if err := get(); err != nil || a.OverLimit() != 1 {
			t.Errorf("after the refill: %v, with %d calls over the limit", err, a.OverLimit())
		}
	})
}
