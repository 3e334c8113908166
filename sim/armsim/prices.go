package armsim

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/sim"
)

// PricesPath is where the Retail Prices API is served. Calls and Throttle know it as
// ListRetailPrices.
const PricesPath = "/api/retail/prices"

const (
	pricesOperation = "ListRetailPrices"
	// pricePage is short, so that every listing of prices has several.
	pricePage = 3
)

var priceTerm = regexp.MustCompile(`(\w+) eq '([^']*)'`)

// Price is what a size costs for an hour.
type Price struct {
	Size          string
	Windows, Spot bool
}

// priceBook holds the prices that have been set. The rest have no rows.
type priceBook struct {
	hourly     map[Price]float64
	tokensSent int
}

// SetPrice adds or replaces a price. Zero gives a row that says zero.
func (s *Sim) SetPrice(price Price, hourly float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.prices.hourly == nil {
		s.prices.hourly = map[Price]float64{}
	}
	s.prices.hourly[price] = hourly
}

// RemovePrice takes a price's rows away.
func (s *Sim) RemovePrice(price Price) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.prices.hourly, price)
}

// TokensSentForPrices counts the requests for prices that carried a credential.
func (s *Sim) TokensSentForPrices() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.prices.tokensSent
}

type wirePrice struct {
	Price   float64 `json:"retailPrice"`
	Unit    string  `json:"unitOfMeasure"`
	Type    string  `json:"type"`
	Service string  `json:"serviceName"`
	Region  string  `json:"armRegionName"`
	Size    string  `json:"armSkuName"`
	SKU     string  `json:"skuName"`
	Product string  `json:"productName"`
	Starts  string  `json:"effectiveStartDate"`
}

// priceRows surrounds a price with the other rows that Azure has for the same size.
func priceRows(p Price, hourly float64, now time.Time) []wirePrice {
	date := func(days int) string { return now.AddDate(0, 0, days).UTC().Format("2006-01-02T00:00:00Z") }
	plain := strings.ReplaceAll(strings.TrimPrefix(p.Size, "Standard_"), "_", " ")
	row := wirePrice{hourly, "1 Hour", "Consumption", "Virtual Machines", Location, p.Size, plain, "Virtual Machines Sim Series", date(-30)}
	if p.Windows {
		row.Product += " Windows"
	}
	if p.Spot {
		row.SKU += " Spot"
	}
	var rows []wirePrice
	for _, edit := range []func(*wirePrice){
		func(w *wirePrice) { w.SKU = plain + " Low Priority" },
		func(w *wirePrice) { w.Product = "Sim Series Cloud Services" },
		func(w *wirePrice) { w.Type = "Reservation" },
		func(w *wirePrice) { w.Region = "elsewhere" },
		func(w *wirePrice) { w.Unit = "1 Month" },
		func(w *wirePrice) { w.Starts = date(-60) },
		func(w *wirePrice) { w.Starts = date(30) },
	} {
		other := row
		other.Price *= 2
		edit(&other)
		rows = append(rows, other)
	}
	return append(rows, row)
}

func (s *Sim) servePrices(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.calls[pricesOperation]++
	if r.Header.Get("Authorization") != "" {
		s.prices.tokensSent++
	}
	s.mu.Unlock()
	s.awaitTurn(r)
	s.listPrices(r).send(w)
}

func (s *Sim) listPrices(r *http.Request) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, query := time.Now(), r.URL.Query()
	switch until := s.throttled[pricesOperation]; {
	case now.Before(until), sim.Spend(&s.faults.Throttles):
		return reply{status: http.StatusTooManyRequests, header: http.Header{"Retry-After": {wholeSeconds(max(until.Sub(now), time.Second))}}}
	case sim.Spend(&s.faults.ServerErrors):
		return reply{status: http.StatusInternalServerError}
	}
	var rows []wirePrice
	for p, hourly := range s.prices.hourly {
		rows = append(rows, priceRows(p, hourly, now)...)
	}
	for _, term := range priceTerm.FindAllStringSubmatch(query.Get("$filter"), -1) {
		rows = slices.DeleteFunc(rows, func(w wirePrice) bool {
			return map[string]string{"serviceName": w.Service, "priceType": w.Type, "armRegionName": w.Region, "armSkuName": w.Size}[term[1]] != term[2]
		})
	}
	slices.SortFunc(rows, func(a, b wirePrice) int { return strings.Compare(fmt.Sprint(b), fmt.Sprint(a)) })
	from, _ := strconv.Atoi(query.Get("$skip"))
	from = min(max(from, 0), len(rows))
	to := min(from+pricePage, len(rows))
	body := struct {
		Items        []wirePrice
		NextPageLink *string
	}{Items: append([]wirePrice{}, rows[from:to]...)}
	if !s.faults.RepeatTokens {
		query.Set("$skip", strconv.Itoa(to))
	}
	if to < len(rows) {
		body.NextPageLink = new("https://" + r.Host + PricesPath + "?" + query.Encode())
	}
	return ok(body)
}
