package vmss

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
)

// LooksUpPrices implements cloud.Pricer.
func (b *backend) LooksUpPrices() bool { return b.prices != nil }

// Price implements cloud.Pricer.
func (b *backend) Price(ctx context.Context, group cloud.Group) (cloud.Price, error) {
	served, err := b.served(group.ID)
	if err != nil {
		return cloud.Price{}, err
	}
	set := served.snapshot().resource
	if set == nil || b.prices == nil {
		return cloud.Price{}, errors.New("prices are off, or the scale set has not been read")
	}
	model, mix, names := shapeOfModel(set), set.mix(), slices.Sorted(slices.Values(set.sizeNames()))
	// With Azure Hybrid Benefit, a Windows VM is billed as Linux.
	windows := model.OS == "windows" && !strings.HasPrefix(strings.ToLower(set.Properties.Profile.LicenseType), "windows")
	result := cloud.Price{Key: strings.ToLower(fmt.Sprint(names, windows, mix.HasOnDemand(), mix.HasSpot())), Mix: mix, AsOf: time.Now()}
	for _, name := range names {
		// A set echoes its size as it was typed, and the price list minds the case.
		if z, err := b.catalogue.lookUp(ctx, model.Region, name); err == nil && strings.EqualFold(z.name, name) {
			name = z.name
		}
		rates, asOf, err := b.prices.lookUp(ctx, retailKey{model.Region, name}, windows, mix)
		if err != nil {
			return cloud.Price{Key: result.Key}, fmt.Errorf("the price of %s with %s in %s: %w", name, model.OS, model.Region, err)
		}
		result.OnDemand, result.Spot = max(result.OnDemand, rates.regular), max(result.Spot, rates.spot)
		result.AsOf = clock.Earlier(result.AsOf, asOf)
	}
	return result, nil
}

func (s *setResource) mix() cloud.Mix {
	priority, policy := s.Properties.Profile.Priority, s.Properties.PriorityMixPolicy
	if priority == "" || strings.EqualFold(priority, "Regular") {
		return cloud.Mix{}
	}
	return cloud.Mix{
		OnDemandBase: policy.BaseRegularPriorityCount,
		SpotPercent:  100 - min(max(policy.RegularPriorityPercentageAboveBase, 0), 100),
	}
}
