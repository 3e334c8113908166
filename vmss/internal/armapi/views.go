package armapi

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/budget"
)

// vmViewsLimit is charged one unit for each VM in a listing. It is not published.
// Recorded replies give its size, and every published bucket refills in three minutes.
var vmViewsLimit = limit{10000, 30000}

const (
	// vmViewsShare is above the usual half so that 5,000 VMs can be listed within the
	// minute that a poll may take.
	vmViewsShare = 2.0 / 3
	// fewVMs is a listing that never waits. The limit on listings keeps all such
	// within the rest of vmViewsLimit.
	fewVMs = 18
)

// viewBudget paces the polls of large sets by the VMs that they list.
type viewBudget struct {
	budget *budget.Budget

	mu      sync.Mutex
	prepaid int
}

func newViewBudget() *viewBudget {
	return &viewBudget{budget: budget.New(float64(vmViewsLimit.perMinute)*vmViewsShare/60, vmViewsLimit.burst/2)}
}

// views is what the call is expected to cost in one reading of a set.
func (c Call) views() int {
	if c.API == listVMsAPI {
		return 2 * c.vms // A Flexible set may take two listings.
	}
	return c.vms
}

func (v *viewBudget) prepay(ctx context.Context, listing Call) error {
	if listing.vms <= fewVMs {
		return nil
	}
	views := listing.views()
	if v.budget.WaitUnits(ctx, views) != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("%w: Azure's limit on listed VMs has no room in time", cloud.ErrThrottled))
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.prepaid += views
	return nil
}

// charge never waits. Later polls make up for what was not prepaid.
func (v *viewBudget) charge(views int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	paid := min(views, v.prepaid)
	v.prepaid -= paid
	if views > paid {
		v.budget.SpendUnits(views - paid)
	}
}
