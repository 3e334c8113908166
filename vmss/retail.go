package vmss

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
)

const (
	publicPricesURL = "https://prices.azure.com/api/retail/prices"
	// pricesVariable names a mirror of that URL, or its like in another cloud.
	pricesVariable = "SCALESHIM_AZURE_PRICES_URL"
	pricesVersion  = "2023-01-01-preview"

	// retailFor is how long a size's rows are kept, and missingFor how long if they
	// lack the price that a set needs.
	retailFor  = time.Hour
	missingFor = time.Minute

	// The service publishes no limit.
	retailPerSecond = 2
	retailBurst     = 10

	// One size has about six rows, so these only end a reply that has gone wrong.
	maxRetailPages = 50
	maxRetailBytes = 4 << 20
)

// retailPrices reads the Retail Prices API. It has no credential and does not use
// Resource Manager's pipeline, so it cannot send a token.
type retailPrices struct {
	// endpoint is nil in a cloud that has no such service.
	endpoint *url.URL
	client   *http.Client
	limiter  *rate.Limiter
	report   func(call, time.Time, error)

	// turn guards the rest. It is held through a listing, and is a channel so that
	// a waiter can give up.
	turn      chan struct{}
	sizes     map[retailKey]retailSize
	heldUntil time.Time
}

type retailKey struct{ region, size string }

// newRetailPrices returns nil unless prices are wanted.
func newRetailPrices(config config, c *client, options Options) (*retailPrices, error) {
	if !options.Prices {
		return nil, nil
	}
	p := &retailPrices{
		client: cmp.Or(options.HTTPClient, &http.Client{}), limiter: rate.NewLimiter(retailPerSecond, retailBurst), report: c.report,
		turn: make(chan struct{}, 1), sizes: make(map[retailKey]retailSize),
	}
	endpoint := strings.TrimSpace(options.Getenv(pricesVariable))
	if endpoint == "" && !config.inPublicCloud() {
		return p, nil
	}
	endpoint = cmp.Or(endpoint, publicPricesURL)
	err := checkEndpoint(pricesVariable, endpoint)
	if err == nil {
		p.endpoint, err = url.Parse(endpoint)
	}
	return p, err
}

// lookUp returns the rates that the mix needs, and when they were read.
func (p *retailPrices) lookUp(ctx context.Context, key retailKey, windows bool, mix cloud.Mix) (retailRates, time.Time, error) {
	if p.endpoint == nil {
		return retailRates{}, time.Time{}, fmt.Errorf("lookups are %w outside the public cloud, unless %s is set", cloud.ErrUnsupported, pricesVariable)
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return retailRates{}, time.Time{}, ctx.Err()
	}
	z := p.sizes[key]
	rates, err := z.rates(windows, mix)
	if age := time.Since(z.asOf); age >= retailFor || err != nil && age >= missingFor {
		if z, err = p.list(ctx, key); err == nil {
			p.sizes[key] = z
			rates, err = z.rates(windows, mix)
		}
	}
	return rates, z.asOf, err
}

func (p *retailPrices) list(ctx context.Context, key retailKey) (retailSize, error) {
	quote := strings.NewReplacer("'", "''").Replace
	query := url.Values{"api-version": {pricesVersion}, "$filter": {fmt.Sprintf(
		"serviceName eq 'Virtual Machines' and priceType eq 'Consumption' and armRegionName eq '%s' and armSkuName eq '%s'",
		quote(key.region), quote(key.size))}}
	z, next := retailSize{asOf: time.Now()}, strings.ReplaceAll(query.Encode(), "+", "%20")
	for followed := map[string]bool{}; !followed[next] && len(followed) < maxRetailPages; {
		followed[next] = true
		page, err := p.get(ctx, next)
		if err != nil {
			return z, fmt.Errorf("asking %s: %w", p.endpoint.Host, err)
		}
		for _, row := range page.Items {
			z.add(row)
		}
		if page.NextPageLink == "" {
			return z, nil
		}
		// Only a link's query is followed, so no reply can send us to another host.
		_, next, _ = strings.Cut(spaces.Replace(page.NextPageLink), "?")
	}
	return z, errors.New("the listing of prices does not end")
}

type retailPage struct {
	Items        []retailRow
	NextPageLink string
}

// get sits out a short throttling, so that one does not cost the whole listing.
func (p *retailPrices) get(ctx context.Context, query string) (page retailPage, err error) {
	for attempt := 1; ; attempt++ {
		wait := time.Until(p.heldUntil)
		if wait > patience {
			return page, cloud.ErrThrottled
		}
		if err := cmp.Or(clock.Sleep(ctx, max(wait, 0)), p.limiter.Wait(ctx)); err != nil {
			return page, err
		}
		started := time.Now()
		page, err = p.getOnce(ctx, query)
		p.report(call{api: listPricesAPI}, started, err)
		if !errors.Is(err, cloud.ErrThrottled) || attempt == attempts {
			return page, err
		}
	}
}

func (p *retailPrices) getOnce(ctx context.Context, query string) (page retailPage, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	target := *p.endpoint
	target.RawQuery = query
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return page, withoutURL(err)
	}
	reply, err := p.client.Do(request)
	if err != nil {
		return page, withoutURL(err)
	}
	defer reply.Body.Close()
	switch reply.StatusCode {
	case http.StatusOK:
	case http.StatusTooManyRequests:
		p.heldUntil = time.Now().Add(retryAfter(reply.Header))
		return page, cloud.ErrThrottled
	default:
		return page, fmt.Errorf("it answered with the status %d", reply.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(reply.Body, maxRetailBytes)).Decode(&page); err != nil {
		return page, fmt.Errorf("reading the reply: %w", err)
	}
	return page, nil
}
