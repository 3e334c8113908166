// Package prices looks up what a group's instances cost, on demand and as spot.
package prices

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/asg/internal/shape"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
	"github.com/scaleshim/scaleshim/internal/price"
)

// Price returns what the dearest machine that a group may launch costs. Each of its machines
// counts for weight units of capacity.
func (l *List) Price(ctx context.Context, p shape.Blueprint, weight int) (cloud.Price, error) {
	offers, mix, err := l.catalogue.Offers(ctx, p)
	if err != nil {
		return cloud.Price{}, err
	}
	// AWS counts the base in units of capacity.
	mix.OnDemandBase = (mix.OnDemandBase + weight - 1) / weight

	result := cloud.Price{Key: fmt.Sprint(offers, mix.HasOnDemand(), mix.HasSpot()), Mix: mix, AsOf: time.Now()}
	if mix.HasOnDemand() {
		result.OnDemand, err = dearest(&result, offers, false, func(o shape.Offer) (rate, error) { return l.OnDemand(ctx, o, p.Zones) })
	}
	if mix.HasSpot() && err == nil {
		result.Spot, err = dearest(&result, offers, true, func(o shape.Offer) (rate, error) { return l.spot(ctx, o, p.Zones) })
	}
	if err != nil {
		return cloud.Price{Key: result.Key}, err
	}
	return result, nil
}

// dearest passes over a type with no price only where AWS probably does not sell it:
// as spot in these zones, or when it merely matches the group's requirements.
func dearest(result *cloud.Price, offers []shape.Offer, spot bool, lookUp func(shape.Offer) (rate, error)) (hourly float64, err error) {
	var (
		unpriced []string
		missing  error
	)
	for _, o := range offers {
		switch r, err := lookUp(o); {
		case err == nil:
			hourly, result.AsOf = max(hourly, r.hourly), clock.Earlier(result.AsOf, r.asOf)
		case errors.Is(err, cloud.ErrNotFound) && (spot || o.Matched):
			unpriced, missing = append(unpriced, o.String()), cmp.Or(missing, err)
		default:
			return 0, err
		}
	}
	if hourly == 0 {
		return 0, missing
	}
	if len(unpriced) > 0 {
		kind := "on-demand"
		if spot {
			kind = "spot"
		}
		result.Findings = append(result.Findings, cloud.Finding{
			Severity: cloud.Info,
			Problem:  fmt.Sprintf("the price leaves out the types for which AWS lists no %s price: %.200s", kind, strings.Join(unpriced, ", ")),
			Remedy:   "if the group does launch a dearer one, set the tag " + price.TagName,
		})
	}
	return hourly, nil
}
