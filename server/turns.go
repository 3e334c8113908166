package server

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/status"

	"github.com/scaleshim/scaleshim/internal/clock"
)

// turns lets a number of calls do something at a time, and knows whether more would like to.
type turns struct {
	free    *semaphore.Weighted
	waiting atomic.Int32
}

func newTurns(n int64) *turns { return &turns{free: semaphore.NewWeighted(n)} }

func (t *turns) wanted() bool { return t.waiting.Load() > 0 }

func (t *turns) do(ctx context.Context, work func() error) error {
	if !t.free.TryAcquire(1) {
		t.waiting.Add(1)
		err := t.free.Acquire(ctx, 1)
		if t.waiting.Add(-1); err != nil {
			return status.FromContextError(err).Err()
		}
	}
	defer t.free.Release(1)
	return work()
}

// yielding ends a call that has had its time, once its turn is wanted. A caller that is
// merely slow is left alone while it holds nobody up.
type yielding struct {
	timer *time.Timer
	over  atomic.Bool
}

func giveWay(ctx context.Context, after time.Duration, wanted func() bool) *yielding {
	y := &yielding{}
	y.timer = time.AfterFunc(after, func() {
		for !y.over.Load() && ctx.Err() == nil {
			if wanted() {
				ctx.Value(abortKey{}).(context.CancelFunc)()
				return
			}
			_ = clock.Sleep(ctx, idleStreamFor)
		}
	})
	return y
}

// Stop says that the call has given its turn back.
func (y *yielding) Stop() {
	y.over.Store(true)
	y.timer.Stop()
}
