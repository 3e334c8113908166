package prices

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	pricingtypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/asg/internal/shape"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/cache"
	"github.com/scaleshim/scaleshim/internal/core/clock"
)

const (
	// productsFor is short beside the months for which a list price stands.
	productsFor = 6 * time.Hour
	// spotPricesFor only lets groups share one answer.
	spotPricesFor = 5 * time.Minute
)

// List looks up what instances cost.
type List struct {
	api       *awsapi.Clients
	catalogue *shape.Catalogue
	products  cache.Cache[product, rate]
	spots     cache.Cache[shape.Offer, zoneRates]
}

// rate is an hourly price, and when it was read.
type rate struct {
	hourly float64
	asOf   time.Time
}

// product is what the Price List API has one on-demand price for.
type product struct{ instanceType, operatingSystem, regionCode string }

// New returns an empty one.
func New(api *awsapi.Clients, c *shape.Catalogue) *List {
	l := &List{api: api, catalogue: c}
	l.products.KeepFor, l.spots.KeepFor = productsFor, spotPricesFor
	return l
}

// regionCodes are the places that have prices of their own: the region, and each Local
// Zone, such as us-west-2-lax-1 for us-west-2-lax-1a.
func regionCodes(region string, zones []string) []string {
	var codes []string
	for _, zone := range zones {
		if strings.HasPrefix(zone, region+"-") {
			codes = append(codes, strings.TrimRight(zone, "abcdefghijklmnopqrstuvwxyz"))
		} else {
			codes = append(codes, region)
		}
	}
	if len(codes) == 0 {
		return []string{region}
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}

// Examine makes the smallest lookup of an on-demand price, for its error.
func (l *List) Examine(ctx context.Context) error {
	_, err := l.onDemand(ctx, shape.Offer{InstanceType: "m5.large"}, nil)
	return err
}

// onDemand is the price in the dearest of the zones.
func (l *List) onDemand(ctx context.Context, o shape.Offer, zones []string) (rate, error) {
	api := l.api
	if api.Pricing == nil {
		return rate{}, fmt.Errorf("on-demand prices are %w in %s, whose partition has no Price List API", cloud.ErrUnsupported, api.Region)
	}
	dearest := rate{asOf: time.Now()}
	for _, code := range regionCodes(api.Region, zones) {
		p := product{o.InstanceType, "Linux", code}
		if o.Windows {
			p.operatingSystem = "Windows"
		}
		r, err := l.products.Get(ctx, p, func() (rate, error) { return l.readProduct(ctx, p) })
		if err != nil {
			return rate{}, fmt.Errorf("the on-demand price of %s in %s: %w", o, code, err)
		}
		dearest = rate{max(dearest.hourly, r.hourly), clock.Earlier(dearest.asOf, r.asOf)}
	}
	return dearest, nil
}

func (l *List) readProduct(ctx context.Context, p product) (rate, error) {
	input := &pricing.GetProductsInput{ServiceCode: aws.String("AmazonEC2")}
	for _, term := range [][2]string{
		{"instanceType", p.instanceType}, {"operatingSystem", p.operatingSystem}, {"regionCode", p.regionCode},
		{"preInstalledSw", "NA"}, {"capacitystatus", "Used"}, {"marketoption", "OnDemand"},
	} {
		input.Filters = append(input.Filters, pricingtypes.Filter{Type: pricingtypes.FilterTypeTermMatch, Field: &term[0], Value: &term[1]})
	}
	var shared, dedicated float64
	listing := pricing.NewGetProductsPaginator(l.api.Pricing, input)
	token := func(page *pricing.GetProductsOutput) *string { return page.NextToken }
	for page, err := range awsapi.LookUpPages(ctx, l.api, awsapi.GetProducts, listing, token) {
		if err != nil {
			return rate{}, err
		}
		for _, text := range page.PriceList {
			var row productRow
			if err := json.Unmarshal([]byte(text), &row); err != nil {
				return rate{}, fmt.Errorf("%s: a product cannot be read: %w", awsapi.GetProducts, err)
			}
			// Windows also has cheaper rows, for those who bring their own licence.
			switch row.Product.Attributes.Tenancy {
			case "Shared":
				shared = max(shared, row.hourly())
			case "Dedicated":
				dedicated = max(dedicated, row.hourly())
			}
		}
	}
	// Some bare metal is listed only as dedicated.
	if strings.Contains(p.instanceType, ".metal") {
		shared = cmp.Or(shared, dedicated)
	}
	if shared == 0 {
		return rate{}, cloud.ErrNotFound
	}
	return rate{shared, time.Now()}, nil
}

// productRow is the part of a product that matters here.
type productRow struct {
	Product struct{ Attributes struct{ Tenancy string } }
	Terms   struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct {
				Unit string
				// PricePerUnit is by currency, of which each partition has its own.
				PricePerUnit map[string]string
			}
		}
	}
}

func (row productRow) hourly() (hourly float64) {
	for _, term := range row.Terms.OnDemand {
		for _, d := range term.PriceDimensions {
			if !strings.HasPrefix(strings.ToLower(d.Unit), "h") { // Hrs, or Hours
				continue
			}
			for _, amount := range d.PricePerUnit {
				hourly = max(hourly, cmp.Or(parseRate(d.PricePerUnit["USD"]), parseRate(amount)))
			}
		}
	}
	return hourly
}

// parseRate returns zero for what is no price.
func parseRate(text string) float64 {
	if hourly, err := strconv.ParseFloat(text, 64); err == nil && hourly > 0 && hourly < 1e6 {
		return hourly
	}
	return 0
}
