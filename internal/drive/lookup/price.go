package lookup

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/price"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// ErrNoPrices means that the user has forbidden the lookups, and set no price.
var ErrNoPrices = errors.New("prices are off: drop --prices=false, or give a group the tag " + price.TagName)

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
	state
	tagged  price.Tagged
	machine price.Resources
	// listed is the last good answer of the cloud, or nil.
	listed *cloud.Price
}

// WantPrices starts the price lookups, unless they are forbidden.
func (r *Refresher) WantPrices() {
	if !r.pricing.Swap(true) {
		r.Wake()
	}
}

func (r *Refresher) looksUpPrices() bool { return r.pricer != nil && r.pricing.Load() }

// priceState is nil for a tagged group, which may be in a closed network.
func (o *Offer) priceState() *state {
	if !o.refresher.looksUpPrices() || o.price.tagged.Valid {
		return nil
	}
	return &o.price.state
}

func (r *Refresher) lookUpPrice(ctx context.Context, group cloud.Group) (func(*Offer, time.Time), error) {
	listed, err := r.pricer.Price(ctx, group)
	return func(o *Offer, _ time.Time) {
		switch p := &o.price; {
		case err == nil:
			p.listed = &listed
		case p.listed != nil && listed.Key != "" && listed.Key != p.listed.Key:
			p.listed = nil // It was the price of machines that the group no longer launches.
		}
	}, err
}

// knownPrice runs under the lock.
func (o *Offer) knownPrice() (known Price, ok bool) {
	p, size := &o.price, o.group.Desired
	switch {
	case p.tagged.Valid:
		return Price{p.tagged.Hourly, TagPrice, o.readAt}, true
	case p.listed == nil:
		return Price{}, false
	}
	known = Price{p.listed.Next(size), MixedPrice, p.listed.AsOf}
	if mix := p.listed.Mix; size < mix.OnDemandBase || !mix.HasSpot() {
		known.Source = OnDemandPrice
	} else if mix.SpotPercent == 100 {
		known.Source = SpotPrice
	}
	return known, true
}

// ServesPrices reports whether lookups are on, or any group has a price tag. A bad tag
// counts, since the price expander scales nothing without prices.
func (r *Refresher) ServesPrices() bool {
	tagged := slices.ContainsFunc(r.config.Rivals(), func(o *Offer) (present bool) {
		o.locked(func() { present = o.price.tagged.Present })
		return present
	})
	r.tagged.Store(tagged)
	return tagged || r.looksUpPrices()
}

// Estimator prices the groups whose price is not known, by their size. It is nil while prices are off.
func (r *Refresher) Estimator() *price.Estimator {
	if !r.ServesPrices() {
		return nil
	}
	var e price.Estimator
	for _, o := range r.config.Rivals() {
		o.locked(func() {
			if known, ok := o.knownPrice(); ok {
				e.AddKnown(o.price.machine, known.Hourly)
			} else {
				e.AddUnknown(o.price.machine)
			}
		})
	}
	return &e
}

// Price is that of the group's next machine.
func (o *Offer) Price(now time.Time, e *price.Estimator) Price {
	o.mu.Lock()
	defer o.mu.Unlock()
	if known, ok := o.knownPrice(); ok || e == nil {
		return known
	}
	return Price{e.Estimate(o.price.machine), EstimatedPrice, now}
}

// priceFindings runs under the lock.
func (o *Offer) priceFindings(now time.Time) []cloud.Finding {
	const (
		estimated = "the price is an estimate, which ranks the group behind those with known prices, since "
		orTag     = ", or set the tag " + price.TagName
	)
	p, r := &o.price, o.refresher
	findings := slices.Clone(p.tagged.Findings)
	warn := func(problem, remedy string) {
		findings = append(findings, cloud.Finding{Severity: cloud.Warning, Problem: problem, Remedy: remedy})
	}
	switch {
	case p.tagged.Valid:
	case p.listed != nil:
		findings = append(findings, p.listed.Findings...)
		if p.err != nil {
			warn("the price is the last good one, since its lookup fails: "+text.Brief(p.err), "fix what the error names"+orTag)
		}
	case p.err != nil:
		warn(estimated+"its lookup fails: "+text.Brief(p.err), "fix what the error names"+orTag)
	case p.running && now.Sub(p.firstBegan) >= timers.Call:
		warn(estimated+"its lookup has not finished", "check the route to the cloud's price service"+orTag)
	case r.pricer == nil && (p.tagged.Present || r.tagged.Load()):
		warn(estimated+"it has no valid price tag", "allow lookups with --prices"+orTag)
	}
	return findings
}
