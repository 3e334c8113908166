package asg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
	"github.com/scaleshim/scaleshim/internal/price"
)

// offer is one kind of instance that a group may launch.
type offer struct {
	instanceType string
	windows      bool
	// matched says that it meets the group's requirements, and was not named.
	matched bool
}

func (o offer) String() string {
	if o.windows {
		return o.instanceType + " with Windows"
	}
	return o.instanceType
}

// LooksUpPrices implements cloud.Pricer.
func (b *backend) LooksUpPrices() bool { return b.prices != nil }

// Price implements cloud.Pricer.
func (b *backend) Price(ctx context.Context, group cloud.Group) (cloud.Price, error) {
	p, wasRead := group.Blueprint.(blueprint)
	if !wasRead || b.prices == nil {
		return cloud.Price{}, errors.New("prices are off, or the group has not been read")
	}
	offers, mix, err := b.catalogue.offers(ctx, p, labelValue(group.Tags, corev1.LabelOSStable) == "windows")
	if err != nil {
		return cloud.Price{}, err
	}
	// AWS counts the base in units of capacity.
	weight := max(group.Weight, 1)
	mix.OnDemandBase = (mix.OnDemandBase + weight - 1) / weight

	result := cloud.Price{Key: fmt.Sprint(offers, mix.HasOnDemand(), mix.HasSpot()), Mix: mix, AsOf: time.Now()}
	if mix.HasOnDemand() {
		result.OnDemand, err = dearest(&result, offers, false, func(o offer) (rate, error) { return b.prices.onDemand(ctx, o, p.Zones) })
	}
	if mix.HasSpot() && err == nil {
		result.Spot, err = dearest(&result, offers, true, func(o offer) (rate, error) { return b.prices.spot(ctx, o, p.Zones) })
	}
	if err != nil {
		return cloud.Price{Key: result.Key}, err
	}
	return result, nil
}

// dearest passes over a type with no price only where AWS probably does not sell it:
// as spot in these zones, or when it merely matches the group's requirements.
func dearest(result *cloud.Price, offers []offer, spot bool, lookUp func(offer) (rate, error)) (hourly float64, err error) {
	var (
		unpriced []string
		missing  error
	)
	for _, o := range offers {
		switch r, err := lookUp(o); {
		case err == nil:
			hourly, result.AsOf = max(hourly, r.hourly), clock.Earlier(result.AsOf, r.asOf)
		case errors.Is(err, cloud.ErrNotFound) && (spot || o.matched):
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

// offers returns at least one, or an error.
func (c *catalogue) offers(ctx context.Context, p blueprint, taggedWindows bool) (offers []offer, mix cloud.Mix, err error) {
	variants, mix := p.Overrides, p.Mix
	if len(variants) == 0 {
		variants = []variant{{}}
	}
	var missing error
	for _, v := range variants {
		spec, err := c.launchSpec(ctx, p, v)
		if err != nil && (spec.instanceType == "" || !lasting(err)) {
			return nil, mix, err
		}
		switch spec.market {
		case "":
		case ec2types.MarketTypeSpot:
			mix = cloud.Mix{SpotPercent: 100}
		default:
			return nil, mix, fmt.Errorf("the market %s is %w: it has no list price", spec.market, cloud.ErrUnsupported)
		}
		m, imageErr, err := c.machine(ctx, p, v)
		switch {
		case m.cpus == 0 && errors.Is(err, cloud.ErrNotFound):
			missing = err // AWS cannot launch it.
			continue
		case err != nil && (m.matched || !lasting(err) || m.name == ""):
			return nil, mix, err
		}
		windows := m.image.windows
		if imageErr != nil {
			windows = taggedWindows || c.managesWindows(ctx, p)
		}
		names := m.matches
		if !m.matched {
			names = []string{m.name}
		}
		for _, name := range names {
			offers = append(offers, offer{name, windows, m.matched})
		}
	}
	if len(offers) == 0 {
		return nil, mix, cmp.Or(missing, fmt.Errorf("its instance type is %w", cloud.ErrNotFound))
	}
	slices.SortFunc(offers, func(a, b offer) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(offers), mix, nil
}

// managesWindows is false if EKS cannot be asked. The template's findings then say so.
func (c *catalogue) managesWindows(ctx context.Context, p blueprint) bool {
	managed, _ := c.nodegroup(ctx, p)
	return managed != nil && strings.HasPrefix(string(managed.AmiType), "WINDOWS")
}

// marketOf is the market of a launch configuration.
func marketOf(spotPrice *string) ec2types.MarketType {
	if aws.ToString(spotPrice) != "" {
		return ec2types.MarketTypeSpot
	}
	return ""
}
