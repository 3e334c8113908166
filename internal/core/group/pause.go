package group

import (
	"fmt"
	"slices"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/capacity"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/placeholder"
)

// ErrPaused is the answer to a request that the group's tag forbids (rule "the pause").
var ErrPaused = fmt.Errorf("%w: the group is paused by its tag %s", cloud.ErrRefused, cloud.PauseTag)

// pauseBounds leaves the autoscaler no room in a direction that is paused, so that it does not ask.
// The target may lie outside the bounds.
func (g *Group) pauseBounds(b placeholder.Bounds, target int) placeholder.Bounds {
	if g.last.Pause.ScaleDown {
		b.Min = max(b.Min, target)
		b.Max = max(b.Max, target)
	}
	if g.last.Pause.ScaleUp {
		b = withoutRoom(b, target)
	}
	return b
}

// refusePaused ends what requests have yet to send, and reports whether there was any.
func (g *Group) refusePaused(env Env) (changed bool) {
	if g.last.Pause.ScaleUp && g.purchaseStage() == capacity.Unsent {
		g.capacity.CancelPurchase()
		g.bought(env, ErrPaused)
		return true
	}
	if !g.last.Pause.ScaleDown {
		return false
	}
	for _, r := range slices.Clone(g.requests) {
		for _, key := range r.pendingKeys() {
			if !g.orders.IsSent(key) {
				g.removed(env, supply.Outcome{Machine: key, Err: ErrPaused})
				changed = true
			}
		}
	}
	return changed
}
