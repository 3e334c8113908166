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
	// ownRead is the ticket of a reading that the group's writer made.
	ownRead = 0

	// freshTimeout bounds a writer's read, and writeTimeout its write. Both may
	// outlast the RPC that caused them.
	freshTimeout = 10 * time.Second
	writeTimeout = 30 * time.Second

	// A reading that is stale, or does not show a write of uncertain outcome, is
	// made up to rereads more times, rereadPause apart: all inside one RPC's 5 s.
	rereads     = 3
	rereadPause = 400 * time.Millisecond
)

// takeTurn waits until the caller is the group's one writer. Its request is
// dropped if ctx ends first (rule 11), or abandoned if done is closed.
func (g *group) takeTurn(ctx context.Context, done <-chan struct{}) (taken bool) {
	g.mu.Lock()
	g.waiting++
	if g.preempt != nil {
		g.preempt()
	}
	g.mu.Unlock()
	select {
	case g.turn <- struct{}{}:
		taken = true
	case <-done:
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting--
	g.writing = g.writing || taken
	return taken
}

// endTurn discards every read that began before now, and lets the next writer in.
func (g *group) endTurn() {
	g.mu.Lock()
	g.writing, g.preempt, g.fence = false, nil, g.fleet.tickets.Add(1)
	g.mu.Unlock()
	<-g.turn
	g.fleet.wakePoll.send()
}

// peek reads the group without telling the ledger.
func (g *group) peek(ctx context.Context, purpose cloud.Purpose) cloud.Reading {
	ctx, cancel := context.WithTimeout(ctx, freshTimeout)
	defer cancel()
	return g.fleet.backend.Read(ctx, purpose, []string{g.id})[0]
}

// freshRead brings the ledger up to date for the writer. A machine that crossed an
// earlier lowering is saved first, since any other write would hide the crossing.
func (g *group) freshRead(ctx context.Context, purpose cloud.Purpose) (cloud.Group, error) {
	for attempt := 0; ; attempt++ {
		reading := g.peek(ctx, purpose)
		if ctx.Err() != nil {
			return cloud.Group{}, ctx.Err()
		}
		g.observe(ownRead, reading, purpose)
		if reading.Err != nil {
			return cloud.Group{}, fmt.Errorf("reading the group first: %w", reading.Err)
		}
		if attempt == rereads {
			return reading.Group, nil
		}
		if g.repair(ctx, reading.Group) {
			continue
		}
		g.mu.Lock()
		stale := g.ledger.Stale()
		g.mu.Unlock()
		if !stale || clock.Sleep(ctx, rereadPause) != nil {
			return reading.Group, ctx.Err()
		}
	}
}

// resize writes the desired size. It is never sent twice: an uncertain outcome is
// settled by reading, and stays cloud.ErrAmbiguous if that does not show it.
func (g *group) resize(ctx context.Context, read cloud.Group, size int) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	err := g.fleet.backend.Resize(ctx, read, size)
	if errors.Is(err, cloud.ErrAmbiguous) {
		if _, shown := g.settle(ctx, func(after cloud.Group) bool { return after.Desired == size }); shown {
			return nil
		}
	}
	return err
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
