package asg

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

	// settingsFor only lets groups share one answer, since $Latest may move.
	settingsFor = time.Minute
	// factsFor is for what hardly ever changes.
	factsFor = 6 * time.Hour
)

// catalogue looks up what groups launch. It asks only for what they name, and
// keeps only the fields that a node template needs.
type catalogue struct {
	api     *clients
	budgets map[action]*budget.Budget

	configurations memo[string, launchSpec]
	templates      memo[templateRef, launchSpec]
	images         memo[string, image]
	types          memo[string, instanceType]
	matches        memo[string, instanceType]
}

// newCatalogue takes the budget of Auto Scaling's calls, which share one limit.
func newCatalogue(api *clients, autoScaling *budget.Budget) *catalogue {
	c := &catalogue{api: api, budgets: map[action]*budget.Budget{describeConfigurations: autoScaling}}
	for _, a := range []action{describeTemplates, describeImages, describeTypes, matchTypes, describeNodegroup} {
		c.budgets[a] = budget.New(lookupsPerSecond, lookupBurst)
	}
	c.configurations.keepFor, c.templates.keepFor = settingsFor, settingsFor
	c.images.keepFor, c.types.keepFor, c.matches.keepFor = factsFor, factsFor, factsFor
	return c
}

// gate admits a lookup to its own budget.
func (c *catalogue) gate(a action) gate {
	return func(ctx context.Context) error {
		if err := c.budgets[a].Wait(ctx); err != nil {
			return fmt.Errorf("%s: waiting for the call budget: %w", a, err)
		}
		return nil
	}
}

// lookUp makes a call within its own budget.
func lookUp[In, Out, Option any](
	ctx context.Context, c *catalogue, a action, operation func(context.Context, In, ...Option) (Out, error), input In,
) (Out, error) {
	if err := c.gate(a)(ctx); err != nil {
		var none Out
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return call(ctx, a, c.budgets[a], operation, input)
}

// lookUpPages is lookUp for a listing.
func lookUpPages[Page, Option any](
	ctx context.Context, c *catalogue, a action, p paginator[Page, Option], token func(Page) *string,
) iter.Seq2[Page, error] {
	return pages(ctx, a, c.budgets[a], c.gate(a), timedPages[Page, Option]{p}, token)
}

// timedPages limits each page to lookupTimeout, not counting its wait for the budget.
type timedPages[Page, Option any] struct{ paginator[Page, Option] }

func (p timedPages[Page, Option]) NextPage(ctx context.Context, options ...Option) (Page, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return p.paginator.NextPage(ctx, options...)
}
