package fleet

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/price"
)

// ErrNoPrices means that the user has not asked for prices.
var ErrNoPrices = errors.New("prices are off: pass --prices, or give a group the tag " + price.TagName)

// PriceSource is where a group's price comes from.
type PriceSource string

// The sources of a price.
const (
	TagPrice       PriceSource = "tag"
	OnDemandPrice  PriceSource = "on-demand"
	SpotPrice      PriceSource = "spot"
	MixedPrice     PriceSource = "mixed"
	EstimatedPrice PriceSource = "estimate"
)

// Price is what the autoscaler is told that a group's next machine costs. It has no
// Source while prices are off.
type Price struct {
	Hourly float64
	Source PriceSource
	// AsOf is when the tag or the list was read, or the estimate made.
	AsOf time.Time
}

// pricing is what is known of one group's price.
type pricing struct {
	tagged  price.Tagged
	machine price.Resources
	// listed is the last good answer of the cloud, or nil.
	listed *cloud.Price
	lookup priceLookup
}

// readPriceTags runs under locked.
func (g *group) readPriceTags(shape cloud.Shape) {
	g.template.pricing.tagged = price.ReadTags(slices.Concat(g.last.Tags, shape.Overrides))
	g.fleet.prices.wake.send()
}

// knownPrice runs under locked.
func (g *group) knownPrice() (known Price, ok bool) {
	p := &g.template.pricing
	switch {
	case p.tagged.Valid:
		return Price{p.tagged.Hourly, TagPrice, g.readAt}, true
	case p.listed == nil:
		return Price{}, false
	}
	known = Price{p.listed.Next(g.last.Desired), MixedPrice, p.listed.AsOf}
	if mix := p.listed.Mix; g.last.Desired < mix.OnDemandBase || !mix.HasSpot() {
		known.Source = OnDemandPrice
	} else if mix.SpotPercent == 100 {
		known.Source = SpotPrice
	}
	return known, true
}

// ServesPrices reports whether lookups are on, or any group has a price tag. A bad tag
// counts, since the price expander scales nothing without prices.
func (f *Fleet) ServesPrices() bool {
	serves := f.prices.pricer != nil || slices.ContainsFunc(f.all(), func(g *group) bool {
		return query(g, func(time.Time) bool { return g.template.pricing.tagged.Present })
	})
	f.prices.served.Store(serves)
	return serves
}

// estimator is nil while prices are off. It locks every group in turn.
func (f *Fleet) estimator() *price.Estimator {
	if !f.ServesPrices() {
		return nil
	}
	var e price.Estimator
	for _, g := range f.all() {
		g.locked(func(time.Time) {
			if known, ok := g.knownPrice(); ok {
				e.AddKnown(g.template.pricing.machine, known.Hourly)
			} else {
				e.AddUnknown(g.template.pricing.machine)
			}
		})
	}
	return &e
}

// price runs under locked.
func (g *group) price(now time.Time, e *price.Estimator) Price {
	if known, ok := g.knownPrice(); ok || e == nil {
		return known
	}
	return Price{e.Estimate(g.template.pricing.machine), EstimatedPrice, now}
}

// NodePrice is the hourly price of the group that a Node belongs to or stands for.
func (f *Fleet) NodePrice(name, providerID string) (float64, error) {
	e := f.estimator()
	if e == nil {
		return 0, ErrNoPrices
	}
	g := f.groupToPrice(name, providerID)
	if g == nil {
		return 0, ErrUnknownGroup
	}
	return query(g, func(now time.Time) float64 { return g.price(now, e).Hourly }), nil
}

// copyPrefix starts the autoscaler's name for its copy of a template or of a real Node.
// The group's ID follows, then a dash and a random number.
const copyPrefix = "template-node-for-"

// groupToPrice trusts the name first. A copy keeps the provider ID of a real Node,
// and is cached long after that machine has gone.
func (f *Fleet) groupToPrice(name, providerID string) *group {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if rest, isCopy := strings.CutPrefix(name, copyPrefix); isCopy {
		if g := f.groups[rest[:max(strings.LastIndexByte(rest, '-'), 0)]]; g != nil {
			return g
		}
	}
	if g := f.owner(providerID); g != nil {
		return g
	}
	if i := slices.IndexFunc(f.sorted, func(g *group) bool { return nodetemplate.Name(g.id) == name }); i >= 0 {
		return f.sorted[i]
	}
	return nil
}

// priceFindings runs under locked.
func (g *group) priceFindings() []cloud.Finding {
	const (
		estimated = "the price is an estimate, which ranks the group behind those with known prices, since "
		orTag     = ", or set the tag " + price.TagName
	)
	p, prices := &g.template.pricing, &g.fleet.prices
	findings := slices.Clone(p.tagged.Findings)
	warn := func(problem, remedy string) {
		findings = append(findings, cloud.Finding{Severity: cloud.Warning, Problem: problem, Remedy: remedy})
	}
	switch {
	case p.tagged.Valid:
	case p.listed != nil:
		if findings = append(findings, p.listed.Findings...); p.lookup.err != nil {
			warn("the price is the last good one, since its lookup fails: "+brief(p.lookup.err), "fix what the error names"+orTag)
		}
	case p.lookup.err != nil:
		warn(estimated+"its lookup fails: "+brief(p.lookup.err), "fix what the error names"+orTag)
	case prices.pricer != nil && p.lookup.running && time.Since(p.lookup.began) >= slowPrice:
		warn(estimated+"its lookup has not finished", "check the route to the cloud's price service"+orTag)
	case prices.pricer == nil && (p.tagged.Present || prices.served.Load()):
		warn(estimated+"it has no valid price tag", "pass --prices"+orTag)
	}
	return findings
}
