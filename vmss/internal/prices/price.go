// Package prices looks up what a scale set's VMs cost.
package prices

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// Price returns what the dearest VM that a scale set may launch costs.
func (p *List) Price(ctx context.Context, set *armapi.ScaleSet) (cloud.Price, error) {
	region, mix, names := set.Region(), set.Mix(), slices.Sorted(slices.Values(set.SizeNames()))
	system := "linux"
	if set.Windows() {
		system = "windows"
	}
	// With Azure Hybrid Benefit, a Windows VM is billed as Linux.
	windows := set.Windows() && !strings.HasPrefix(strings.ToLower(set.Properties.Profile.LicenseType), "windows")
	result := cloud.Price{Key: strings.ToLower(fmt.Sprint(names, windows, mix.HasOnDemand(), mix.HasSpot())), Mix: mix, AsOf: time.Now()}
	for _, name := range names {
		name = p.catalogue.Spelling(ctx, region, name) // The price list minds the case.
		rates, asOf, err := p.lookUp(ctx, retailKey{region, name}, windows, mix)
		if err != nil {
			return cloud.Price{Key: result.Key}, fmt.Errorf("the price of %s with %s in %s: %w", name, system, region, err)
		}
		result.OnDemand, result.Spot = max(result.OnDemand, rates.regular), max(result.Spot, rates.spot)
		result.AsOf = clock.Earlier(result.AsOf, asOf)
	}
	return result, nil
}
