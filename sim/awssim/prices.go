package awssim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

var pricingAPI = &dialect{"pricing", apiError{http.StatusBadRequest, "ThrottlingException", "Rate exceeded"}, "AccessDeniedException"}

// Price is what an instance type costs for an hour.
type Price struct {
	InstanceType string
	Windows      bool
	// SpotZone makes it a spot price in that zone.
	SpotZone string
	// LocalZone, such as us-east-1-bos-1, makes it the on-demand price there.
	LocalZone string
}

// priceBook holds the prices that have been set. The rest have no rows.
type priceBook struct {
	hourly  map[Price]float64
	limiter *rate.Limiter
	// overLimit counts the calls that the limiter turned away.
	overLimit int
}

// SetPrice adds or replaces a price. Zero gives a row that says zero.
func (c *Cloud) SetPrice(price Price, hourly float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.prices.hourly == nil {
		c.prices.hourly = map[Price]float64{}
	}
	c.prices.hourly[price] = hourly
}

// RemovePrice takes a price's rows away.
func (c *Cloud) RemovePrice(price Price) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.prices.hourly, price)
}

// PriceCallsOverLimit counts the calls that exceeded the Price List API's published rate.
func (c *Cloud) PriceCallsOverLimit() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.prices.overLimit
}

func (b *priceBook) sorted() []Price {
	var prices []Price
	for p := range b.hourly {
		prices = append(prices, p)
	}
	slices.SortFunc(prices, func(a, b Price) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return prices
}

type productRow struct {
	attributes map[string]string
	hourly     float64
}

// productRows surrounds a price with the other rows that AWS has for the same type.
func (c *Cloud) productRows(p Price, hourly float64) []productRow {
	row := func(factor float64, key, value string) productRow {
		attributes := map[string]string{
			"instanceType": p.InstanceType, "operatingSystem": "Linux", "regionCode": c.region, "tenancy": "Shared",
			"preInstalledSw": "NA", "capacitystatus": "Used", "marketoption": "OnDemand", "licenseModel": "No License required",
		}
		if p.Windows {
			attributes["operatingSystem"] = "Windows"
		}
		if p.LocalZone != "" {
			attributes["regionCode"] = p.LocalZone
		}
		attributes[key] = value
		return productRow{attributes, hourly * factor}
	}
	rows := []productRow{
		row(0, "tenancy", "Host"), row(1.1, "tenancy", "Dedicated"), row(3, "preInstalledSw", "SQL Std"),
		row(1.3, "capacitystatus", "UnusedCapacityReservation"), row(1.4, "marketoption", "CapacityBlock"),
		row(1.5, "regionCode", "sa-east-1"), row(0.5, "licenseModel", "Bring your own license"),
	}
	if strings.HasSuffix(p.InstanceType, ".metal") {
		return []productRow{row(0, "tenancy", "Host"), row(1, "tenancy", "Dedicated")}
	}
	return append(rows, row(1, "tenancy", "Shared"))
}

func (row productRow) String() string {
	attributes, _ := json.Marshal(row.attributes) // Strings cannot fail.
	return fmt.Sprintf(`{"product":{"attributes":%s},"terms":{`+
		`"OnDemand":{"a.b":{"priceDimensions":{"a.b.c":{"unit":"Hrs","pricePerUnit":{"USD":"%.10f"}}}}},`+
		`"Reserved":{"a.d":{"priceDimensions":{"a.d.e":{"unit":"Quantity","pricePerUnit":{"USD":"900"}}}}}}}`, attributes, row.hourly)
}

func (c *Cloud) getProducts(r *request) *apiError {
	if c.prices.limiter == nil {
		c.prices.limiter = rate.NewLimiter(5, 10)
	}
	if !c.prices.limiter.AllowN(r.now, 1) {
		c.prices.overLimit++
		return &pricingAPI.throttled
	}
	var input struct {
		ServiceCode, NextToken string
		Filters                []struct{ Field, Value string }
	}
	if json.NewDecoder(r.body).Decode(&input) != nil || input.ServiceCode != "AmazonEC2" {
		return rejection("InvalidParameterException", "Only AmazonEC2 is simulated.")
	}
	var products []string
	for _, p := range c.prices.sorted() {
		for _, row := range c.productRows(p, c.prices.hourly[p]) {
			differs := func(f struct{ Field, Value string }) bool { return row.attributes[f.Field] != f.Value }
			if p.SpotZone == "" && !slices.ContainsFunc(input.Filters, differs) {
				products = append(products, row.String())
			}
		}
	}
	var reply struct {
		PriceList []string
		NextToken string `json:",omitempty"`
	}
	reply.PriceList, reply.NextToken = pricePage(r, products, input.NextToken)
	if json.NewEncoder(&r.out).Encode(reply) != nil {
		return serverError
	}
	return nil
}

// pricePage is short, so that every listing of prices has several.
func pricePage[T any](r *request, items []T, token string) (part []T, next string) {
	const size = 2
	from, _ := strconv.Atoi(token)
	from = min(max(from, 0), len(items))
	to := min(from+size, len(items))
	if r.faults.RepeatTokens {
		next = "0"
	} else if to < len(items) {
		next = strconv.Itoa(to)
	}
	return items[from:to], next
}

// describeSpotPrices gives each price between two earlier ones that were higher.
func (c *Cloud) describeSpotPrices(r *request) *apiError {
	type change struct {
		Price
		system string
		hourly float64
		age    time.Duration
	}
	var changes []change
	for _, p := range c.prices.sorted() {
		system, hourly := "Linux/UNIX", c.prices.hourly[p]
		if p.Windows {
			system = "Windows"
		}
		if p.SpotZone != "" && slices.Contains(r.list("InstanceType"), p.InstanceType) && slices.Contains(r.list("ProductDescription"), system) {
			changes = append(changes, change{p, system, 2 * hourly, 2 * time.Hour}, change{p, system, hourly, time.Hour}, change{p, system, 3 * hourly, 3 * time.Hour})
		}
	}
	changes, next := pricePage(r, changes, r.Get("NextToken"))
	d := &r.out
	d.text("nextToken", next) // EC2 ends this listing with an empty token.
	each(d, "spotPriceHistorySet", "item", changes, func(ch change) {
		d.text("instanceType", ch.InstanceType)
		d.text("productDescription", ch.system)
		d.text("availabilityZone", ch.SpotZone)
		d.text("spotPrice", strconv.FormatFloat(ch.hourly, 'f', 6, 64))
		d.text("timestamp", r.timestamp(r.now.Add(-ch.age)))
	})
	return nil
}

// Distribution divides a mixed instances policy between on-demand and spot.
type Distribution struct {
	OnDemandBase, SpotPercent int
	// OnDemandStrategy is "prioritized" or, by default, "lowest-price".
	OnDemandStrategy string
}

func (m Distribution) write(d *document) {
	d.element("InstancesDistribution", func() {
		d.text("OnDemandAllocationStrategy", cmp.Or(m.OnDemandStrategy, "lowest-price"))
		d.number("OnDemandBaseCapacity", m.OnDemandBase)
		d.number("OnDemandPercentageAboveBaseCapacity", 100-m.SpotPercent)
	})
}
