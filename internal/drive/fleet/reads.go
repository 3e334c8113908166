package fleet

import (
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/core/price"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/drive/lookup"
	"github.com/scaleshim/scaleshim/placeholder"
)

// Groups lists the groups being served, by ID.
func (c *Connection) Groups() ([]placeholder.Bounds, error) {
	f, s := c.fleet, c.session()
	if !f.isReady() {
		return nil, f.withListError(ErrNotReady)
	}
	groups := f.all()
	all := make([]placeholder.Bounds, len(groups))
	for i, d := range groups {
		all[i] = query(d, func(now time.Time) placeholder.Bounds { return d.bounds(now, s) })
	}
	return all, nil
}

// bounds leave no room for what the group's source could not do, so that the autoscaler turns to
// another source at once. It runs under locked.
func (d *driver) bounds(now time.Time, s session) placeholder.Bounds {
	bounds := d.core.Bounds(now, s.Caller)
	if !d.source.wouldRefuse(now) && !s.handover.leavesBehind(d.source) {
		return bounds
	}
	target := d.core.Target(now, s.Caller)
	bounds.Min = min(bounds.Min, target)
	bounds.Max = min(bounds.Max, target)
	// A minimum at the target restarts every Node's timer, so it waits until the trouble has lasted.
	if d.source.isDown(now) && d.source.isBlind(now) {
		bounds.Min = target
		bounds.Max = target
	}
	return bounds
}

// Target is the size that a group has or is waiting for, as the caller is shown it.
func (c *Connection) Target(id string) (int, error) {
	d, err := c.groupToRead(id)
	if err != nil {
		return 0, err
	}
	caller := c.caller()
	return query(d, func(now time.Time) int { return d.core.Target(now, caller) }), nil
}

// GroupForNode finds a Node's group, and notes that a real one has registered.
func (c *Connection) GroupForNode(node placeholder.Node) (bounds placeholder.Bounds, found bool, err error) {
	f, s := c.fleet, c.session()
	c.hasShownNodes.Store(f.isReady())
	if s.IsClient() {
		f.cluster.noteNamed(node)
	}
	node, maybe := f.identify(node)
	for _, candidate := range maybe {
		_, _, _ = c.resolve(s, candidate) // That spares its machine. The Node stays in no group.
	}
	return c.resolve(s, node)
}

// resolve is GroupForNode for a Node that has been identified.
func (c *Connection) resolve(s session, node placeholder.Node) (bounds placeholder.Bounds, found bool, err error) {
	f, caller := c.fleet, s.Caller
	f.mu.RLock()
	d := f.owner(node.MachineID())
	if d == nil && node.Kind == placeholder.Real && node.ProviderID != "" {
		f.unplaced.remember(supply.Key(node.ProviderID), unplacedNode{node: node, caller: caller, at: time.Now()})
	}
	f.mu.RUnlock()
	switch {
	case d == nil && !f.isReady():
		return bounds, false, f.withListError(ErrNotReady)
	case d == nil:
		return bounds, false, nil
	}
	var finish func()
	var held bool
	d.locked(func(now time.Time) {
		belongs, next := d.core.Resolve(now, caller, node)
		if node.Machine != "" && node.Kind == placeholder.Real {
			f.names.hasNewSpellings.Store(true)
		}
		if next != nil {
			finish = d.stepLocked(next)
		}
		found = belongs && !d.isGoing(node)
		if found && node.Kind == placeholder.Real {
			d.book.NoteShown(node.MachineID())
		}
		held = found && d.holdsBack(now, caller, node)
		bounds = d.bounds(now, s)
	})
	if finish != nil {
		finish()
	}
	if held {
		c.update(func(s *session) { s.MetHeldNode = true })
	}
	return bounds, found && !held, nil
}

// Instances lists a group's machines and placeholders.
func (c *Connection) Instances(id string) ([]placeholder.Instance, error) {
	d, err := c.groupToRead(id)
	if err != nil {
		return nil, err
	}
	c.hasListed.Store(true)
	caller := c.caller()
	return query(d, func(now time.Time) []placeholder.Instance { return d.core.Instances(now, caller) }), nil
}

// Options learns the caller's defaults, and returns the group's overrides if the caller
// is to be told of them.
func (c *Connection) Options(id string, defaults placeholder.Defaults) (options nodetemplate.Options, tell bool, err error) {
	d, err := c.fleet.group(id)
	if err != nil {
		return options, false, err
	}
	s := c.update(func(s *session) {
		if defaults.ProvisionTime > 0 {
			s.Defaults = defaults
		}
	})
	d.locked(func(now time.Time) { options, tell = d.core.Options(now, s.Caller) })
	return options, tell, nil
}

// Template is a group's predicted Node, in Kubernetes' protobuf encoding.
func (f *Fleet) Template(id string) ([]byte, error) {
	d, err := f.group(id)
	if err != nil {
		return nil, err
	}
	return d.offer.Template(f.currentClient().Loop)
}

// WantPrices is for a pricing call. The first one starts the lookups. It fails if there will be no prices.
func (f *Fleet) WantPrices() error {
	for _, s := range f.sources {
		s.lookups.WantPrices()
	}
	if !f.sources[0].lookups.ServesPrices() {
		return lookup.ErrNoPrices
	}
	return nil
}

// estimator ranks the groups of all sources together, so any of them can make it.
func (f *Fleet) estimator() *price.Estimator { return f.sources[0].lookups.Estimator() }

// NodePrice is the hourly price of the group that a Node belongs to or stands for.
func (f *Fleet) NodePrice(name, providerID string) (float64, error) {
	d := f.groupToPrice(name, providerID)
	if d == nil {
		return 0, ErrUnknownGroup
	}
	return d.offer.Price(time.Now(), f.estimator()).Hourly, nil
}

// copyPrefix starts the autoscaler's name for its copy of a template or of a real Node.
// The group's ID follows, then a dash and a random number.
const copyPrefix = "template-node-for-"

// groupToPrice trusts the name first. A copy keeps the provider ID of a real Node,
// and is cached long after that machine has gone.
func (f *Fleet) groupToPrice(name, providerID string) *driver {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if rest, isCopy := strings.CutPrefix(name, copyPrefix); isCopy {
		if d := f.groups[rest[:max(strings.LastIndexByte(rest, '-'), 0)]]; d != nil {
			return d
		}
	}
	if d := f.owner(providerID); d != nil {
		return d
	}
	if i := slices.IndexFunc(f.sorted, func(d *driver) bool { return nodetemplate.Name(d.id) == name }); i >= 0 {
		return f.sorted[i]
	}
	return nil
}
