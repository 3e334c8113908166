// Package budget shares a rate of cloud calls between polling, which can wait,
// and writes, which cannot.
package budget

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

// maxDebt bounds how long a burst of writes can hold polling up. Failures would
// go unseen for as long as the debt lasted.
const maxDebt = 20 * time.Second

// Budget is a token bucket that urgent calls may overdraw.
type Budget struct {
	limiter *rate.Limiter
}

// New returns a full budget.
func New(perSecond float64, burst int) *Budget {
	return &Budget{limiter: rate.NewLimiter(rate.Limit(perSecond), max(burst, 1))}
}

// Wait blocks until the budget has room for one call.
func (b *Budget) Wait(ctx context.Context) error {
	return b.limiter.Wait(ctx)
}

// Spend charges a call that goes ahead at once. Polling pays for it by waiting.
func (b *Budget) Spend() {
	now := time.Now()
	if r := b.limiter.ReserveN(now, 1); r.DelayFrom(now) > maxDebt {
		r.CancelAt(now)
	}
}
