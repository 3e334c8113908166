package fleet

import (
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/internal/nodetemplate"
	"github.com/scaleshim/scaleshim/placeholder"
)

// Bounds is a group as the autoscaler identifies it.
type Bounds struct {
	ID       string
	Min, Max int
}

// bounds runs under locked.
func (g *group) bounds() Bounds { return Bounds{ID: g.id, Min: g.last.Min, Max: g.last.Max} }

// Groups lists the groups being served, by ID.
func (f *Fleet) Groups() ([]Bounds, error) {
	if !f.isReady() {
		return nil, f.withListError(ErrNotReady)
	}
	groups := f.all()
	all := make([]Bounds, len(groups))
	for i, g := range groups {
		all[i] = query(g, func(time.Time) Bounds { return g.bounds() })
	}
	return all, nil
}

// Target is the size that a group has or is waiting for.
func (f *Fleet) Target(id string) (int, error) {
	g, err := f.group(id)
	if err != nil {
		return 0, err
	}
	return query(g, func(time.Time) int { return g.ledger.Target() }), nil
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
	f, caller := c.fleet, c.caller()
	ready := f.isReady()
	f.mu.RLock()
	g := f.owner(node.ProviderID)
	if g == nil && node.Kind == placeholder.Real && node.ProviderID != "" {
		f.unplaced.remember(placeholder.Key(node.ProviderID), unplacedNode{node: node, caller: caller, at: time.Now()})
	}
	f.mu.RUnlock()
	switch {
	case g == nil && !ready:
		return Bounds{}, false, f.withListError(ErrNotReady)
	case g == nil:
		return Bounds{}, false, nil
	}
	g.locked(func(now time.Time) { bounds, found = g.bounds(), g.ledger.Resolve(now, caller, node) })
	return bounds, found, nil
}

// Instances lists a group's machines and placeholders.
func (c *Connection) Instances(id string) ([]placeholder.Instance, error) {
	g, err := c.fleet.group(id)
	if err != nil {
		return nil, err
	}
	if !c.hasListed.Swap(true) {
		c.noteFirstListing()
	}
	caller := c.caller()
	return query(g, func(now time.Time) []placeholder.Instance { return g.ledger.Instances(now, g.callerFor(caller)) }), nil
}

// Options learns the caller's provision time, and returns the group's overrides if
// the caller has to be told of them.
func (c *Connection) Options(id string, provisionTime time.Duration) (options nodetemplate.Options, tell bool, err error) {
	g, err := c.fleet.group(id)
	if err != nil {
		return options, false, err
	}
	if provisionTime > 0 {
		c.setProvisionTime(provisionTime)
	} else {
		provisionTime = placeholder.DefaultProvisionTime
	}
	options = query(g, func(time.Time) nodetemplate.Options { return g.options })
	return options, options.NeedReply(provisionTime), nil
}
