package fleet

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
)

const (
	// repriceEvery follows spot prices and new launch templates. Backends keep the
	// prices that change less often.
	repriceEvery = 10 * time.Minute
	// A failed lookup is tried again after priceRetry, doubling up to repriceEvery.
	priceRetry = 10 * time.Second
	// priceTimeout is enough for a group that may launch hundreds of types.
	priceTimeout = 10 * time.Minute
	// slowPrice is when a first lookup that has not ended is worth a finding.
	slowPrice = 10 * time.Second
	pricers   = 8
)

// prices is the Fleet's part in pricing.
type prices struct {
	// pricer is nil unless lookups are on.
	pricer cloud.Pricer
	wake   signal
	// served is the last result of ServesPrices, for code that holds a group's lock.
	served atomic.Bool
}

func newPrices(backend cloud.Backend) prices {
	pricer, ok := backend.(cloud.Pricer)
	if !ok || !pricer.LooksUpPrices() {
		pricer = nil
	}
	return prices{pricer: pricer, wake: newSignal()}
}

// priceLookup is the state of one group's lookups.
type priceLookup struct {
	// err is the outcome of the last one, which was for the blueprint with this key.
	err error
	key string
	// due is zero until the first one ends. retry is the last pause after a failure.
	due     time.Time
	retry   time.Duration
	began   time.Time
	running bool
}

// needsPrice is false for a tagged group, which may be in a closed network. It runs under locked.
func (g *group) needsPrice() bool {
	return g.fleet.prices.pricer != nil && !g.template.pricing.tagged.Valid
}

// priceLoop looks up the groups' prices, so that no RPC has to.
func (f *Fleet) priceLoop(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	free := make(chan struct{}, pricers)
	for {
		f.ServesPrices() // The findings of untagged groups follow it.
		due, next := f.duePrices(time.Now())
		for _, g := range due {
			running.Go(func() {
				select {
				case free <- struct{}{}:
					g.lookUpPrice(ctx)
					<-free
					f.prices.wake.send()
				case <-ctx.Done():
				}
			})
		}
		if clock.SleepOr(ctx, time.Until(next), f.prices.wake) != nil {
			return
		}
	}
}

// duePrices claims the lookups that are due, and says when the next one will be.
func (f *Fleet) duePrices(now time.Time) (due []*group, next time.Time) {
	next = now.Add(repriceEvery)
	for _, g := range f.all() {
		g.locked(func(time.Time) {
			switch l := &g.template.pricing.lookup; {
			case l.running || !g.needsPrice():
			case !now.Before(l.due) || l.key != blueprintKey(g.last.Blueprint):
				l.running, l.began = true, now
				due = append(due, g)
			default:
				next = clock.Earlier(next, l.due)
			}
		})
	}
	return due, next
}

// surveyPrices looks up every price once.
func (f *Fleet) surveyPrices(ctx context.Context) {
	var lookups errgroup.Group
	lookups.SetLimit(pricers)
	due, _ := f.duePrices(time.Now())
	for _, g := range due {
		lookups.Go(func() error {
			g.lookUpPrice(ctx)
			return nil
		})
	}
	_ = lookups.Wait() // Each group keeps its own error.
}

func (g *group) lookUpPrice(ctx context.Context) {
	p := &g.template.pricing
	defer g.containPanic(func(now time.Time) { p.lookup.end(now, blueprintKey(g.last.Blueprint), ErrPanicked) })
	read := query(g, func(time.Time) cloud.Group { return g.last })
	lookupCtx, cancel := context.WithTimeout(ctx, priceTimeout)
	defer cancel()
	listed, err := g.fleet.prices.pricer.Price(lookupCtx, read)
	if ctx.Err() != nil {
		return
	}
	g.locked(func(now time.Time) {
		if p.lookup.end(now, blueprintKey(read.Blueprint), err); err == nil {
			p.listed = &listed
		} else if p.listed != nil && listed.Key != "" && listed.Key != p.listed.Key {
			p.listed = nil // It was the price of machines that the group no longer launches.
		}
		g.reportFindings(now)
	})
}

func (l *priceLookup) end(now time.Time, key string, err error) {
	l.running, l.key, l.err = false, key, err
	if err == nil {
		l.retry, l.due = 0, now.Add(repriceEvery)
	} else {
		l.retry = min(max(2*l.retry, priceRetry), repriceEvery)
		l.due = now.Add(l.retry)
	}
}
