package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
)

const (
	// freshTimeout bounds a writer's read, and writeTimeout its write. Both may
	// outlast the RPC that caused them.
	freshTimeout = 10 * time.Second
	writeTimeout = 30 * time.Second
	// slowReply is how long an increase may go unanswered before the guard watches it.
	slowReply = time.Second

	// A reading that is stale, or does not show a write of uncertain outcome, is
	// made up to rereads more times, rereadPause apart: all inside one RPC's 5 s.
	rereads     = 3
	rereadPause = 400 * time.Millisecond
)

// waitKind is something that a job can be made to stop waiting for.
type waitKind int

const (
	// forBudget is the read of a background job, which gives way to any other work.
	forBudget waitKind = iota + 1
	// forReply is the reply to a write, which gives way to a repair.
	forReply
)

// waiting is a wait that can be cut short. The zero value is none.
type waiting struct {
	kind   waitKind
	cancel context.CancelFunc
	// lowers says that the write may lower the cloud's size.
	lowers bool
}

func (w waiting) cutShort(kind waitKind) {
	if w.kind == kind {
		w.cancel()
	}
}

// peek reads the group without telling the ledger.
func (g *group) peek(ctx context.Context, purpose cloud.Purpose) cloud.Reading {
	ctx, cancel := context.WithTimeout(ctx, freshTimeout)
	defer cancel()
	return g.fleet.backend.Read(ctx, purpose, []string{g.id})[0]
}

// freshRead brings the ledger up to date for the writer. A machine that crossed an
// earlier write is saved first, since any other write would hide the crossing.
func (g *group) freshRead(ctx context.Context, purpose cloud.Purpose) (cloud.Group, error) {
	for attempt := 0; ; attempt++ {
		reading := g.peek(ctx, purpose)
		if ctx.Err() != nil {
			return cloud.Group{}, ctx.Err()
		}
		g.take(writerTicket, reading, purpose)
		if reading.Err != nil {
			return cloud.Group{}, fmt.Errorf("reading the group first: %w", reading.Err)
		}
		if attempt == rereads {
			return reading.Group, nil
		}
		if g.repair(ctx, reading.Group) {
			continue
		}
		stale := query(g, func(time.Time) bool { return g.ledger.Stale() })
		if !stale || clock.Sleep(ctx, rereadPause) != nil {
			return reading.Group, ctx.Err()
		}
	}
}

// send makes one write. It outlives the call that asked for it, but its reply is not
// waited for once a repair is needed: the outcome is then settled by reading.
func (g *group) send(ctx context.Context, lowers bool, write func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	g.locked(func(time.Time) { g.queue.waiting = waiting{kind: forReply, cancel: cancel, lowers: lowers} })
	g.fleet.sentAt.Store(new(time.Now()))
	if lowers {
		g.fleet.wakeGuard.send()
	}
	write(ctx)
}

// resize writes the desired size. It is never sent twice: an uncertain outcome is
// settled by reading, and stays cloud.ErrAmbiguous if that does not show it.
func (g *group) resize(ctx context.Context, read cloud.Group, write Write) (err error) {
	g.send(ctx, write.To < write.From, func(ctx context.Context) {
		// Where reads lag, any write may have lowered the size, and no poll runs meanwhile.
		if g.fleet.traits.StaleFor > 0 {
			defer time.AfterFunc(slowReply, g.watchReply).Stop()
		}
		err = g.fleet.backend.Resize(ctx, read, write.To)
	})
	if errors.Is(err, cloud.ErrAmbiguous) {
		if _, shown := g.settle(ctx, func(after cloud.Group) bool { return after.Desired == write.To }); shown {
			return nil
		}
	}
	return err
}

func (g *group) watchReply() {
	g.locked(func(time.Time) { g.queue.waiting.lowers = g.queue.waiting.kind == forReply })
	g.fleet.wakeGuard.send()
}

// settle reads until the cloud shows what a write would have done, and returns the
// last reading that succeeded.
func (g *group) settle(ctx context.Context, shows func(cloud.Group) bool) (after *cloud.Group, shown bool) {
	ctx = context.WithoutCancel(ctx)
	for attempt := 0; ; attempt++ {
		if reading := g.peek(ctx, cloud.Check); reading.Err == nil {
			after, shown = &reading.Group, shows(reading.Group)
		}
		if shown || attempt == rereads {
			return after, shown
		}
		_ = clock.Sleep(ctx, rereadPause)
	}
}
