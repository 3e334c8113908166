package awsapi

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/scaleshim/scaleshim/internal/backend/budget"
)

const (
	// Each kind of lookup has a budget of its own, so that templates never queue
	// behind polls. It is half of the rate that EC2 allows for one operation.
	lookupsPerSecond = 10
	lookupBurst      = 100

	// lookupTimeout ends the wait for an endpoint to which there is no route.
	lookupTimeout = 15 * time.Second

	// Half of what the Price List API allows an account.
	productsPerSecond = 2.5
	productsBurst     = 5
)

// Budgets has one for each of AWS's limits, so that clients which share a limit share its budget. The
// zero value is ready, for one call of New at a time.
type Budgets struct{ byLimit map[limit]*budget.Budget }

// limit is one that AWS keeps for an account in a region.
type limit struct {
	account, region string
	action          Action
}

func (b *Budgets) of(region string, settings Settings) map[Action]*budget.Budget {
	if b.byLimit == nil {
		b.byLimit = make(map[limit]*budget.Budget)
	}
	get := func(region string, a Action, perSecond float64, burst int) *budget.Budget {
		key := limit{settings.Account, region, a}
		if b.byLimit[key] == nil {
			b.byLimit[key] = budget.New(perSecond, burst)
		}
		return b.byLimit[key]
	}
	// All of Auto Scaling's calls share one limit, and one endpoint has the prices of many regions.
	autoScaling := get(region, DescribeGroups, settings.CallsPerSecond, settings.Burst)
	budgets := map[Action]*budget.Budget{
		DescribeGroups: autoScaling, DescribeConfigurations: autoScaling,
		GetProducts: get(priceListRegion(region), GetProducts, productsPerSecond, productsBurst),
	}
	for _, a := range []Action{DescribeTemplates, DescribeImages, DescribeInstances, DescribeTypes, MatchTypes, DescribeSpotPrices, DescribeNodegroup} {
		budgets[a] = get(region, a, lookupsPerSecond, lookupBurst)
	}
	return budgets
}

// Budget paces Auto Scaling's calls.
func (c *Clients) Budget() *budget.Budget { return c.budgets[DescribeGroups] }

// gate admits a lookup to its own budget.
func (c *Clients) gate(a Action) Gate {
	return func(ctx context.Context) error {
		if err := c.budgets[a].Wait(ctx); err != nil {
			return fmt.Errorf("%s: waiting for the call budget: %w", a, err)
		}
		return nil
	}
}

// LookUp makes a call within its own budget.
func LookUp[In, Out, Option any](
	ctx context.Context, c *Clients, a Action, operation func(context.Context, In, ...Option) (Out, error), input In,
) (Out, error) {
	if err := c.gate(a)(ctx); err != nil {
		var none Out
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return Call(ctx, a, c.budgets[a], operation, input)
}

// LookUpPages is LookUp for a listing.
func LookUpPages[Page, Option any](
	ctx context.Context, c *Clients, a Action, p paginator[Page, Option], token func(Page) *string,
) iter.Seq2[Page, error] {
	return Pages(ctx, a, c.budgets[a], c.gate(a), timedPages[Page, Option]{p}, token)
}

// timedPages limits each page to lookupTimeout, not counting its wait for the budget.
type timedPages[Page, Option any] struct{ paginator[Page, Option] }

func (p timedPages[Page, Option]) NextPage(ctx context.Context, options ...Option) (Page, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return p.paginator.NextPage(ctx, options...)
}
