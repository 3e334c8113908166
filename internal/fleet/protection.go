package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
	"github.com/scaleshim/scaleshim/placeholder"
)

// unprotectRetry is the pause between attempts to clear flags.
const unprotectRetry = 15 * time.Second

// readProtected is the read for a write that may lower the size. If wanted says so, under
// locked, it sets the flags that are missing and reads again, so that the reading which
// decides the write confirms them (rule "protection").
func (g *group) readProtected(ctx context.Context, read func() (cloud.Group, error), wanted func(time.Time) bool) (cloud.Group, error) {
	group, err := read()
	if err != nil || group.Protection == cloud.Unprotected || !query(g, wanted) {
		return group, err
	}
	if changed, err := g.protect(ctx, group); !changed || err != nil {
		return group, err
	}
	return read()
}

// protect sets the flags that are missing, and reports whether there were any.
func (g *group) protect(ctx context.Context, read cloud.Group) (changed bool, err error) {
	machines := query(g, g.ledger.ToProtect)
	if len(machines) == 0 {
		return false, nil
	}
	err = g.setFlags(ctx, read, machines, WriteProtect)
	g.locked(func(now time.Time) { g.ledger.Protected(now, machines, err == nil) })
	switch {
	case err == nil:
		return true, nil
	case isRefusal(err):
		return true, fmt.Errorf("protecting the machines that are to stay: %w", err)
	}
	// Whatever became of it, it can be sent again, and nothing else has been.
	return true, fmt.Errorf("%w: protecting the machines that are to stay: %s", cloud.ErrConflict, brief(err))
}

// latecomers runs under locked. A process that has just started may not have been called yet.
func (g *group) latecomers(now time.Time) []cloud.Machine {
	return g.ledger.Latecomers(now, g.fleet.isLeading(now) || now.Sub(g.fleet.startedAt) < loopingWithin)
}

// protectLatecomers is the job that flags them. It loses no time on a read, since the size is
// repaired before any flag is cleared.
func (g *group) protectLatecomers(ctx context.Context) {
	read, machines := query(g, func(time.Time) cloud.Group { return g.last }), query(g, g.latecomers)
	if len(machines) > 0 && g.setFlags(ctx, read, machines, WriteProtect) == nil {
		g.locked(func(now time.Time) { g.ledger.ProtectedLatecomers(now, machines) })
	}
}

// mayHaveUnseenFlags reports whether the last listing may be from before a predecessor's flags.
func (f *Fleet) mayHaveUnseenFlags() bool {
	return time.Since(f.startedAt) < f.traits.StaleFor && slices.ContainsFunc(f.all(), func(g *group) bool {
		return query(g, func(time.Time) bool { return g.last.Protection == cloud.ProtectAroundWrites })
	})
}

func (g *group) setFlags(ctx context.Context, read cloud.Group, machines []cloud.Machine, kind WriteKind) error {
	err := fmt.Errorf("%w: the backend cannot protect machines", cloud.ErrUnsupported)
	if protector, able := g.fleet.backend.(cloud.Protector); able {
		g.send(ctx, false, func(ctx context.Context) { err = protector.Protect(ctx, read, machines, kind == WriteProtect) })
	}
	g.locked(func(time.Time) { g.emit(Event{Kind: Wrote, Write: Write{Kind: kind}, Count: len(machines), Err: err}) })
	return err
}

// unprotectAt runs under locked.
func (g *group) unprotectAt(now time.Time) (at time.Time, wanted bool) {
	at, wanted = g.ledger.UnprotectAt(g.fleet.isLeading(now))
	return clock.Later(at, g.queue.unprotectAt), wanted && !isClosed(g.fleet.stopping)
}

// unprotect is the job that clears the flags, or repairs the surplus that they hold.
func (g *group) unprotect(ctx context.Context) {
	read, err := g.backgroundRead(ctx, cloud.Shrink)
	var (
		repair   placeholder.Resize
		machines []cloud.Machine
	)
	g.locked(func(now time.Time) {
		if at, wanted := g.unprotectAt(now); err == nil && wanted && !at.After(now) {
			if repair, machines = g.ledger.PlanUnprotect(now); len(machines) > 0 {
				g.ledger.Unprotecting(now, machines)
			}
		}
		g.queue.unprotectAt = now.Add(unprotectRetry)
	})
	switch {
	case repair.To > repair.From:
		g.raise(ctx, read, repair, "protected machines outnumber the size")
	case len(machines) > 0:
		_ = g.setFlags(ctx, read, machines, WriteUnprotect) // The next reading shows what is left.
	}
}
