package prices

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/scaleshim/scaleshim/asg/internal/shape"
)

// Price protection keeps a group with instance requirements from launching the dearer
// types that meet them. It is always on, and these are its thresholds unless others are set.
const (
	onDemandOverLowest = 20
	// Auto Scaling does not publish its default for spot. This is that of EC2's fleets.
	spotOverLowest = 100
)

// limit is the most that AWS lets a unit of capacity cost, given the choice's quotes in the market.
func (q *inquiry) limit(ctx context.Context, choice shape.Choice, m market, quotes []quote) (float64, error) {
	over := func(percent *int32, otherwise int32) float64 {
		return baseline(quotes) * (1 + float64(*cmp.Or(percent, &otherwise))/100)
	}
	switch wanted := choice.Requirements; {
	case wanted == nil || len(quotes) == 0:
		return math.Inf(1), nil
	case m == onDemandMarket:
		return over(wanted.OnDemandMaxPricePercentageOverLowestPrice, onDemandOverLowest), nil
	case wanted.MaxSpotPriceAsPercentageOfOptimalOnDemandPrice == nil:
		return over(wanted.SpotMaxPricePercentageOverLowestPrice, spotOverLowest), nil
	}
	var unpriced gaps
	onDemand, err := q.quotes(ctx, choice, onDemandMarket, &unpriced)
	if len(onDemand) == 0 {
		return 0, cmp.Or(err, unpriced.first)
	}
	return baseline(onDemand) * float64(*choice.Requirements.MaxSpotPriceAsPercentageOfOptimalOnDemandPrice) / 100, nil
}

func (q quote) perUnit() float64 { return q.hourly / q.Units }

// baseline is the price that the thresholds are percentages of. It needs a quote.
func baseline(quotes []quote) float64 {
	return slices.MinFunc(quotes, func(a, b quote) int {
		return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(a.perUnit(), b.perUnit()))
	}).perUnit()
}

// dearestWithin gives the cheapest price if none is within the limit, since that type
// would be the first to come within it.
func dearestWithin(quotes []quote, limit float64) (hourly float64) {
	if len(quotes) == 0 {
		return 0
	}
	cheapest := slices.MinFunc(quotes, func(a, b quote) int { return cmp.Compare(a.perUnit(), b.perUnit()) })
	const rounding = 1 + 1e-9 // A price exactly at the limit is within it.
	for _, q := range quotes {
		if q.perUnit() <= limit*rounding {
			hourly = max(hourly, q.hourly)
		}
	}
	return cmp.Or(hourly, cheapest.hourly)
}
