package vmss

import (
	"context"
	"time"

	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// settledAt is when a set's last operation ended, or zero. It costs a call, so it is asked only when
// it decides something: a first reading has a gap, which may be old or may be VMs that listings lack yet.
func (b *backend) settledAt(ctx context.Context, last, next snapshot) time.Time {
	set := next.resource
	if last.resource != nil {
		if last.resource.Revision() == set.Revision() {
			return last.settledAt
		}
		return time.Time{}
	}
	hasGap := len(next.machines) < next.capacity()
	// A Flexible set has no view of its own.
	if !hasGap || set.Flexible() || !set.Properties.ProvisioningState.Is(armapi.StateSucceeded) {
		return time.Time{}
	}
	ctx, cancel := context.WithTimeout(ctx, armapi.Patience)
	defer cancel()
	at, _ := b.client.LastSucceeded(ctx, set.Name) // Without an answer, the gap counts as new.
	return at
}
