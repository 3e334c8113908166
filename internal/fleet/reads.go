package fleet

import (
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/placeholder"
)

// Bounds is a group as the autoscaler identifies it.
type Bounds struct {
	ID       string
	Min, Max int
}

// bounds are the group's own. It runs under locked.
func (g *group) bounds() Bounds { return Bounds{ID: g.id, Min: g.last.Min, Max: g.last.Max} }

// boundsFor narrows them to what a caller may do just now. It runs under locked.
func (g *group) boundsFor(now time.Time, s session) Bounds {
	b := g.bounds()
	if g.ledger.Foreign(s.Caller) {
		b.Min, b.Max = g.ledger.Target(), g.ledger.Target()
	}
	if w := g.windowFor(now, s); w != nil && w.pinned {
		b.Min = max(b.Min, min(g.targetFor(now, s), b.Max))
	}
	if s.handover.active {
		b.Max = min(b.Max, g.ledger.Target())
		b.Min = min(b.Min, b.Max)
	}
	return b
}

// targetFor runs under locked.
func (g *group) targetFor(now time.Time, s session) int {
	if s.handover.active {
		return max(0, g.ledger.Target()-g.ledger.Adoptable(now, g.callerFor(s.Caller)))
	}
	return g.ledger.Target()
}

// Groups lists the groups being served, by ID.
func (c *Connection) Groups() ([]Bounds, error) {
	f, s := c.fleet, c.session()
	if !f.isReady() {
		return nil, f.withListError(ErrNotReady)
	}
	groups := f.all()
	all := make([]Bounds, len(groups))
	for i, g := range groups {
		all[i] = query(g, func(now time.Time) Bounds { return g.boundsFor(now, s) })
	}
	return all, nil
}

// Target is the size that a group has or is waiting for, as the caller is shown it.
func (c *Connection) Target(id string) (int, error) {
	g, err := c.groupToRead(id)
	if err != nil {
		return 0, err
	}
	s := c.session()
	return query(g, func(now time.Time) int {
		if w := g.windowFor(now, s); w != nil {
			w.counting = false
		}
		return g.targetFor(now, s)
	}), nil
}

// Template is a group's predicted Node, in Kubernetes' protobuf encoding.
func (f *Fleet) Template(id string) ([]byte, error) {
	g, err := f.group(id)
	if err != nil {
		return nil, err
	}
	var encoded []byte
	loop := f.currentClient().Loop
	g.locked(func(time.Time) {
		if g.template.encoded == nil {
			err = fmt.Errorf("%w: %s", ErrNoTemplate, g.template.whyMissing())
			return
		}
		encoded = g.template.forLoop(loop)
	})
	return encoded, err
}

// GroupForNode finds a Node's group, and notes that a real one has registered.
func (c *Connection) GroupForNode(node placeholder.Node) (bounds Bounds, found bool, err error) {
	f, s := c.fleet, c.session()
	ready := f.isReady()
	f.mu.RLock()
	g := f.owner(node.ProviderID)
	if g == nil && node.Kind == placeholder.Real && node.ProviderID != "" {
		f.unplaced.remember(placeholder.Key(node.ProviderID), unplacedNode{node: node, caller: s.Caller, at: time.Now()})
	}
	f.mu.RUnlock()
	switch {
	case g == nil && !ready:
		return Bounds{}, false, f.withListError(ErrNotReady)
	case g == nil:
		return Bounds{}, false, nil
	}
	g.locked(func(now time.Time) {
		found = g.ledger.Resolve(now, g.callerFor(s.Caller), node)
		bounds = g.boundsFor(now, s)
		g.spare(node)
	})
	return bounds, found, nil
}

// Instances lists a group's machines and placeholders.
func (c *Connection) Instances(id string) ([]placeholder.Instance, error) {
	g, err := c.groupToRead(id)
	if err != nil {
		return nil, err
	}
	c.hasListed.Store(true)
	s := c.session()
	return query(g, func(now time.Time) []placeholder.Instance {
		return g.noteListing(now, c, s, g.ledger.Instances(now, g.listingCaller(now, s)))
	}), nil
}
