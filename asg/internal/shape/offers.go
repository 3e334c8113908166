package shape

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/cloud"
)

// Offer is one kind of instance that a group may launch.
type Offer struct {
	InstanceType string
	Windows      bool
	// Matched says that it meets the group's requirements, and was not named.
	Matched bool
}

func (o Offer) String() string {
	if o.Windows {
		return o.InstanceType + " with Windows"
	}
	return o.InstanceType
}

// Offers returns at least one, or an error.
func (c *Catalogue) Offers(ctx context.Context, p Blueprint) (offers []Offer, mix cloud.Mix, err error) {
	variants, mix := p.Overrides, p.Mix
	if len(variants) == 0 {
		variants = []variant{{}}
	}
	var missing error
	for _, v := range variants {
		spec, err := c.launchSpec(ctx, p, v)
		if err != nil && (spec.instanceType == "" || !awsapi.IsPermanent(err)) {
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
		case err != nil && (m.matched || !awsapi.IsPermanent(err) || m.name == ""):
			return nil, mix, err
		}
		windows := m.image.windows
		if imageErr != nil {
			windows = p.Windows || c.managesWindows(ctx, p)
		}
		names := m.matches
		if !m.matched {
			names = []string{m.name}
		}
		for _, name := range names {
			offers = append(offers, Offer{name, windows, m.matched})
		}
	}
	if len(offers) == 0 {
		return nil, mix, cmp.Or(missing, fmt.Errorf("its instance type is %w", cloud.ErrNotFound))
	}
	slices.SortFunc(offers, func(a, b Offer) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(offers), mix, nil
}

// managesWindows is false if EKS cannot be asked. The template's findings then say so.
func (c *Catalogue) managesWindows(ctx context.Context, p Blueprint) bool {
	managed, _ := c.Nodegroup(ctx, p)
	return managed != nil && strings.HasPrefix(string(managed.AmiType), "WINDOWS")
}

// marketOf is the market of a launch configuration.
func marketOf(spotPrice *string) ec2types.MarketType {
	if aws.ToString(spotPrice) != "" {
		return ec2types.MarketTypeSpot
	}
	return ""
}
