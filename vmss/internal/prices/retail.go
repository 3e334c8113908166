package prices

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
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/cache"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
	"github.com/scaleshim/scaleshim/vmss/internal/azconfig"
	"github.com/scaleshim/scaleshim/vmss/internal/shape"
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

// List reads the Retail Prices API. It has no credential and does not use
// Resource Manager's pipeline, so it cannot send a token.
type List struct {
	// endpoint is nil in a cloud that has no such service.
	endpoint  *url.URL
	client    *http.Client
	limiter   *rate.Limiter
	report    func(armapi.Call, time.Time, error)
	catalogue *shape.Catalogue
	sizes     cache.Cache[retailKey, retailSize]
	// heldUntil is when the service has asked to be called again, in Unix nanoseconds.
	heldUntil atomic.Int64
}

type retailKey struct{ region, size string }

// New calls nothing. transport may be nil.
func New(config azconfig.Config, getenv func(string) string, transport *http.Client, c *armapi.Client, sizes *shape.Catalogue) (*List, error) {
	p := &List{
		client: cmp.Or(transport, &http.Client{}), limiter: rate.NewLimiter(retailPerSecond, retailBurst), report: c.Report, catalogue: sizes,
	}
	p.sizes.KeepFor = retailFor
	endpoint := strings.TrimSpace(getenv(pricesVariable))
	if endpoint == "" && !config.InPublicCloud() {
		return p, nil
	}
	endpoint = cmp.Or(endpoint, publicPricesURL)
	err := azconfig.CheckEndpoint(pricesVariable, endpoint)
	if err == nil {
		p.endpoint, err = url.Parse(endpoint)
	}
	return p, err
}

// lookUp returns the rates that the mix needs, and when they were read.
func (p *List) lookUp(ctx context.Context, key retailKey, windows bool, mix cloud.Mix) (retailRates, time.Time, error) {
	if p.endpoint == nil {
		return retailRates{}, time.Time{}, fmt.Errorf("lookups are %w outside the public cloud, unless %s is set", cloud.ErrUnsupported, pricesVariable)
	}
	list := func() (retailSize, error) { return p.list(ctx, key) }
	z, err := p.sizes.Get(ctx, key, list)
	if _, missing := z.rates(windows, mix); err == nil && missing != nil {
		z, err = p.sizes.GetFresh(ctx, key, missingFor, list)
	}
	if err != nil {
		return retailRates{}, time.Time{}, err
	}
	rates, err := z.rates(windows, mix)
	return rates, z.asOf, err
}

func (p *List) list(ctx context.Context, key retailKey) (retailSize, error) {
	quote := strings.NewReplacer("'", "''").Replace
	query := url.Values{"api-version": {pricesVersion}, "$filter": {fmt.Sprintf(
		"serviceName eq 'Virtual Machines' and priceType eq 'Consumption' and armRegionName eq '%s' and armSkuName eq '%s'",
		quote(key.region), quote(key.size))}}
	z := retailSize{asOf: time.Now()}
	err := armapi.FollowPages("?"+strings.ReplaceAll(query.Encode(), "+", "%20"), maxRetailPages, func(link string) (string, error) {
		// Only a link's query is followed, so no reply can send us to another host.
		_, query, _ := strings.Cut(link, "?")
		page, err := p.get(ctx, query)
		for _, row := range page.Items {
			z.add(row)
		}
		return page.NextPageLink, err
	})
	if err != nil {
		return retailSize{}, fmt.Errorf("asking %s: %w", p.endpoint.Host, err)
	}
	return z, nil
}

type retailPage struct {
	Items        []retailRow
	NextPageLink string
}

// get sits out a short throttling, so that one does not cost the whole listing.
func (p *List) get(ctx context.Context, query string) (page retailPage, err error) {
	for attempt := 1; ; attempt++ {
		pause := time.Until(time.Unix(0, p.heldUntil.Load()))
		if pause > armapi.Patience {
			return page, cloud.ErrThrottled
		}
		if err := cmp.Or(wait.Sleep(ctx, max(pause, 0)), p.limiter.Wait(ctx)); err != nil {
			return page, err
		}
		started := time.Now()
		page, err = p.getOnce(ctx, query)
		p.report(armapi.Call{API: armapi.ListPricesAPI}, started, err)
		if !errors.Is(err, cloud.ErrThrottled) || attempt == armapi.Attempts {
			return page, err
		}
	}
}

func (p *List) getOnce(ctx context.Context, query string) (page retailPage, err error) {
	ctx, cancel := context.WithTimeout(ctx, armapi.ReadTimeout)
	defer cancel()
	target := *p.endpoint
	target.RawQuery = query
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return page, armapi.WithoutURL(err)
	}
	reply, err := p.client.Do(request)
	if err != nil {
		return page, armapi.WithoutURL(err)
	}
	defer reply.Body.Close()
	switch reply.StatusCode {
	case http.StatusOK:
	case http.StatusTooManyRequests:
		p.heldUntil.Store(time.Now().Add(armapi.RetryAfter(reply.Header)).UnixNano())
		return page, cloud.ErrThrottled
	default:
		return page, fmt.Errorf("it answered with the status %d", reply.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(reply.Body, maxRetailBytes)).Decode(&page); err != nil {
		return page, fmt.Errorf("reading the reply: %w", err)
	}
	return page, nil
}
