package budget

import (
	"context"
	"time"
)

// maxUnitDebt is longer than maxDebt, since one call can cost many seconds' worth.
const maxUnitDebt = time.Minute

// WaitUnits is Wait for a call that costs several units.
func (b *Budget) WaitUnits(ctx context.Context, units int) error {
	return b.limiter.WaitN(ctx, min(units, b.limiter.Burst()))
}

// SpendUnits is Spend for such a call.
func (b *Budget) SpendUnits(units int) {
	now := time.Now()
	if r := b.limiter.ReserveN(now, min(units, b.limiter.Burst())); r.DelayFrom(now) > maxUnitDebt {
		r.CancelAt(now)
	}
}
