package camodel

import (
	"context"
	"fmt"
	"time"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// deleteLongUnregistered removes overdue instances, down to the minimum.
func (a *Autoscaler) deleteLongUnregistered(ctx context.Context, groups []*group) {
	for _, g := range groups {
		if len(g.overdue) == 0 {
			continue
		}
		target, err := a.provider.targetSize(ctx, g.id)
		if err != nil || target <= g.min {
			continue
		}
		g.listed = false
		if a.provider.deleteNodes(ctx, g.id, g.overdue[:min(len(g.overdue), target-g.min)]...) != nil {
			return
		}
	}
}

// deleteErrored removes failed instances, undrained and whatever the minimum.
func (a *Autoscaler) deleteErrored(ctx context.Context, groups []*group) {
	deleted := false
	for _, g := range groups {
		var nodes []*pb.ExternalGrpcNode
		for _, instance := range g.errored {
			nodes = append(nodes, invent(instance.GetId(), "create-error"))
		}
		if len(nodes) > 0 && a.provider.deleteNodes(ctx, g.id, nodes...) == nil {
			g.listed, deleted = false, true
		}
	}
	if deleted {
		_ = a.readTargets(ctx, groups) // The next loop reads them again.
	}
}

// mismatch is a target above everything that the group can account for. Its
// clock starts again whenever either figure changes.
type mismatch struct {
	registered, target int
	since              time.Time
}

func (g *group) noteSize(now time.Time) {
	switch known := len(g.nodes) + g.young + len(g.overdue); {
	case known == 0 || known >= g.target:
		g.mismatch = mismatch{}
	case g.mismatch.registered != len(g.nodes) || g.mismatch.target != g.target:
		g.mismatch = mismatch{registered: len(g.nodes), target: g.target, since: now}
	}
}

// fixSizes lowers targets that have been too high for a provision time. Whether
// that works or not, it costs every group the rest of the loop.
func (a *Autoscaler) fixSizes(ctx context.Context, now time.Time, groups []*group) (outcome error) {
	for _, g := range groups {
		m := g.mismatch
		if m.since.IsZero() || now.Sub(m.since) <= a.provider.optionsOf(ctx, g.id).provision {
			continue
		}
		if err := a.provider.decrease(ctx, g.id, m.target-m.registered); err != nil {
			return fmt.Errorf("lowering the target of %s: %w", g.id, err)
		}
		outcome = fmt.Errorf("lowered the target of %s: %w", g.id, ErrSkipped)
	}
	return outcome
}
