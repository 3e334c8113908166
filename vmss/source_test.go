package vmss_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim/rig"
	"github.com/scaleshim/scaleshim/vmss"
)

func TestSourcesShareABudgetOnlyInOneSubscription(t *testing.T) {
	for other, shares := range map[vmss.Source]bool{
		{ResourceGroup: "other"}:                                 true,
		{SubscriptionID: "00000000-0000-4000-8000-000000000009"}: false,
	} {
		synctest.Test(t, func(t *testing.T) {
			options := rig.NewAzure().Options()
			options.Shared, options.CallsPerSecond = &vmss.Shared{}, 0.1
			began := time.Now()
			for _, source := range []vmss.Source{{}, other} {
				options.Source = source
				backend, err := vmss.New(t.Context(), options)
				if err != nil {
					t.Fatal(err)
				}
				_, _ = backend.List(t.Context()) // The other does not exist, and its call is paid for all the same.
			}
			if waited := time.Since(began) > 0; waited != shares {
				t.Errorf("%+v waited for %s", other, time.Since(began))
			}
		})
	}
}

func TestAThrottledResourceGroupHoldsNoOtherBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := rig.NewAzure()
		throttled, others, err := rig.NewEstate(first, "west").Backends(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		first.Throttle(time.Minute, "ListScaleSets")
		if _, err := throttled.List(t.Context()); !errors.Is(err, cloud.ErrThrottled) {
			t.Fatalf("got %v", err)
		}
		began := time.Now()
		if _, err := others[0].Backend.List(t.Context()); err != nil || time.Since(began) > 0 {
			t.Errorf("the other got %v after %s", err, time.Since(began))
		}
	})
}
