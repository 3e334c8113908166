// Package prices looks up what a group's instances cost, on demand and as spot.
package prices

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/asg/internal/shape"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/price"
)

// Price returns what the dearest machine that a group may launch costs.
func (l *List) Price(ctx context.Context, p shape.Blueprint) (cloud.Price, error) {
	choices, mix, err := l.catalogue.Choices(ctx, p)
	if err != nil {
		return cloud.Price{}, err
	}

	q := inquiry{list: l, zones: p.Zones, result: cloud.Price{Key: keyOf(choices, mix), Mix: mix, AsOf: time.Now()}}
	if mix.HasOnDemand() {
		q.result.OnDemand, err = q.dearest(ctx, choices, onDemandMarket)
	}
	if mix.HasSpot() && err == nil {
		q.result.Spot, err = q.dearest(ctx, choices, spotMarket)
	}
	if err != nil {
		return cloud.Price{Key: q.result.Key}, err
	}
	return q.result, nil
}

func keyOf(choices []shape.Choice, mix cloud.Mix) string {
	var offers []string
	for _, choice := range choices {
		for _, o := range choice.Offers {
			offers = append(offers, o.String())
		}
	}
	slices.Sort(offers)
	return fmt.Sprint(slices.Compact(offers), mix.HasOnDemand(), mix.HasSpot())
}

type market string

const (
	onDemandMarket market = "on-demand"
	spotMarket     market = "spot"
)

// inquiry works out one group's price.
type inquiry struct {
	list   *List
	zones  []string
	result cloud.Price
}

// quote is an offer's hourly price.
type quote struct {
	shape.Offer
	hourly float64
}

// dearest is the price of the dearest type that AWS may launch in a market.
func (q *inquiry) dearest(ctx context.Context, choices []shape.Choice, m market) (hourly float64, err error) {
	var all gaps
	for _, choice := range choices {
		quotes, err := q.quotes(ctx, choice, m, &all)
		if err != nil {
			return 0, err
		}
		limit, err := q.limit(ctx, choice, m, quotes)
		if err != nil {
			return 0, err
		}
		hourly = max(hourly, dearestWithin(quotes, limit))
	}
	if hourly == 0 {
		return 0, all.first
	}
	if len(all.names) > 0 {
		q.result.Findings = append(q.result.Findings, cloud.Finding{
			Severity: cloud.Info,
			Problem:  fmt.Sprintf("the price leaves out the types for which AWS lists no %s price: %.200s", m, strings.Join(all.names, ", ")),
			Remedy:   "if the group does launch a dearer one, set the tag " + price.TagName,
		})
	}
	return hourly, nil
}

// gaps are the types that have no price, and the error of the first.
type gaps struct {
	names []string
	first error
}

// quotes passes over a type with no price only where AWS probably does not sell it:
// as spot in these zones, or when it merely meets the group's requirements.
func (q *inquiry) quotes(ctx context.Context, choice shape.Choice, m market, unpriced *gaps) ([]quote, error) {
	lookUp := q.list.onDemand
	if m == spotMarket {
		lookUp = q.list.spot
	}
	var quotes []quote
	for _, o := range choice.Offers {
		r, err := lookUp(ctx, o, q.zones)
		switch {
		case err == nil:
			quotes, q.result.AsOf = append(quotes, quote{o, r.hourly}), clock.Earlier(q.result.AsOf, r.asOf)
		case errors.Is(err, cloud.ErrNotFound) && (m == spotMarket || choice.Requirements != nil):
			unpriced.names, unpriced.first = append(unpriced.names, o.String()), cmp.Or(unpriced.first, err)
		default:
			return nil, err
		}
	}
	return quotes, nil
}
