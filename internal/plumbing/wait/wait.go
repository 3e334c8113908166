// Package wait lets a loop sleep, and be woken.
package wait

import (
	"context"
	"time"
)

// Sleep waits for d, and returns the error of ctx, whose end cuts the wait short.
func Sleep(ctx context.Context, d time.Duration) error { return SleepOr(ctx, d, nil) }

// SleepOr is Sleep, but also returns as soon as wake can be received from.
func SleepOr(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-wake:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Signal wakes one loop. Signals sent while it is busy count as one.
type Signal chan struct{}

// NewSignal returns one that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
