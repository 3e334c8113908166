package shape

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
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
	// Class and Units are for price protection, which compares the prices of one unit of
	// capacity with the lowest price in the first class that has any.
	Class Class
	Units float64
}

// Class is a type's rank as the measure of a fair price.
type Class int

// The classes, in order.
const (
	CurrentCMR Class = iota
	Current
	Previous
)

// cmrType matches the compute-optimized, general and memory-optimized families.
var cmrType = regexp.MustCompile(`^[cmr]\d`)

// Choice is one override of a group: a type by name, or the types that meet some requirements.
type Choice struct {
	Offers []Offer
	// Requirements are nil for a type by name.
	Requirements *Requirements
}

func newOffer(t instanceType, windows bool, unit string) Offer {
	o := Offer{InstanceType: t.name, Windows: windows, Class: Current, Units: 1}
	if t.previousGeneration {
		o.Class = Previous
	} else if cmrType.MatchString(t.name) {
		o.Class = CurrentCMR
	}
	switch unit {
	case "vcpu":
		o.Units = float64(max(t.cpus, 1))
	case "memory-mib":
		o.Units = float64(max(t.memoryMiB, 1))
	}
	return o
}

func (o Offer) String() string {
	if o.Windows {
		return o.InstanceType + " with Windows"
	}
	return o.InstanceType
}

// Choices returns at least one, or an error.
func (c *Catalogue) Choices(ctx context.Context, p Blueprint) (choices []Choice, mix cloud.Mix, err error) {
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
		var choice Choice
		if m.matched {
			choice.Requirements = spec.requirements
		}
		for _, t := range m.each() {
			choice.Offers = append(choice.Offers, newOffer(t, windows, p.CapacityUnit))
		}
		slices.SortFunc(choice.Offers, func(a, b Offer) int { return cmp.Compare(a.InstanceType, b.InstanceType) })
		choices = append(choices, choice)
	}
	if len(choices) == 0 {
		return nil, mix, cmp.Or(missing, fmt.Errorf("its instance type is %w", cloud.ErrNotFound))
	}
	return choices, mix, nil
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

// Units is what an instance type counts for in a group whose size counts "vcpu" or "memory-mib".
func (c *Catalogue) Units(ctx context.Context, name, unit string) (int, error) {
	t, err := c.instanceType(ctx, name)
	return int(newOffer(t, false, unit).Units), err
}
