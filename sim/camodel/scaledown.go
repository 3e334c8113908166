package camodel

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

const (
	// maxRemovals limits the scale-downs under way, over all groups.
	maxRemovals = 10
	// taintDelay lets the scheduler see a taint before the node is deleted.
	taintDelay = 5 * time.Second
)

// clearTaints frees the nodes that an earlier process left marked for deletion,
// unless they belong to no group.
func (a *Autoscaler) clearTaints(ctx context.Context) {
	for _, node := range a.cluster.Nodes() {
		if a.provider.groupOf(ctx, node.wire()) != "" {
			a.cluster.untaint(node.Name)
		}
	}
}

// scaleDown starts to remove the nodes that have been empty for long enough.
func (a *Autoscaler) scaleDown(ctx context.Context, now time.Time, groups []*group) {
	earlier := a.emptySince
	a.emptySince = map[string]time.Time{}
	for _, g := range groups {
		empty := slices.DeleteFunc(slices.Clone(g.nodes), func(n Node) bool { return n.Busy || n.Tainted })
		if len(empty) == 0 {
			continue
		}
		// A group at its minimum has no candidates, so their timers start again.
		target, err := a.provider.targetSize(ctx, g.id)
		if err != nil || target <= g.min {
			continue
		}
		var due []Node
		opts := a.provider.optionsOf(ctx, g.id)
		for _, node := range empty {
			since := cmp.Or(earlier[node.Name], now)
			a.emptySince[node.Name] = since
			if empty := now.Sub(since); node.Ready && empty > opts.unneeded || !node.Ready && empty > opts.unready {
				due = append(due, node)
			}
		}
		if now.Before(a.noScaleDownUntil) {
			continue
		}
		for _, node := range due[:min(len(due), a.allowance(g, target))] {
			a.remove(g.id, node)
		}
	}
}

// allowance is how many more of a group's nodes may be removed now.
func (a *Autoscaler) allowance(g *group, target int) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	budget := maxRemovals
	for _, n := range a.removing {
		budget -= n
	}
	return max(0, min(budget, target-g.min-a.removing[g.id]))
}

func (a *Autoscaler) countRemoval(id string, delta int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.removing[id] += delta
}

// remove taints a node and deletes it in the background, in a call of its own.
// If that call fails or times out, pods may move back in.
func (a *Autoscaler) remove(id string, node Node) {
	if !a.cluster.taint(node.Name) {
		return
	}
	a.provider.emit(Event{Kind: ScaledDown, Group: id, Text: node.Name})
	a.countRemoval(id, 1)
	a.removals.Go(func() {
		defer a.countRemoval(id, -1)
		if wait.Sleep(a.alive, taintDelay) != nil {
			return
		}
		if err := a.provider.deleteNodes(a.alive, id, node.wire()); err != nil && a.alive.Err() == nil {
			a.cluster.untaint(node.Name)
			a.provider.emit(Event{Kind: Told, Group: id, Text: fmt.Sprintf("removing %s failed: %v", node.Name, err)})
		}
	})
}
