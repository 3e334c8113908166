package lookup_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/lookup"
)

// blueprint is its own key.
type blueprint string

func (b blueprint) Key() string { return string(b) }

// answers are what the catalogue says of its one group.
type answers struct {
	cpus               int64
	price              cloud.Price
	shapeErr, priceErr error
	panics             bool
}

// catalogue is a backend that can only look things up, with a Refresher on it.
type catalogue struct {
	cloud.Backend
	*lookup.Refresher
	offer *lookup.Offer

	mu             sync.Mutex
	answers        answers
	shapes, prices int
	panics         int
}

func (c *catalogue) Shape(_ context.Context, group cloud.Group) (cloud.Shape, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shapes++
	switch {
	case c.answers.panics:
		panic("a bug")
	case group.ID != "g":
		return cloud.Shape{}, cloud.ErrNotFound
	}
	return cloud.Shape{CPUs: c.answers.cpus, MemoryBytes: c.answers.cpus << 30}, c.answers.shapeErr
}

func (c *catalogue) LooksUpPrices() bool { return true }

func (c *catalogue) Price(context.Context, cloud.Group) (cloud.Price, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prices++
	return c.answers.price, c.answers.priceErr
}

func (c *catalogue) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// answer changes the answers, and lets time pass.
func (c *catalogue) answer(next answers, pass time.Duration) {
	c.locked(func() { c.answers = next })
	time.Sleep(pass)
	synctest.Wait()
}

func (c *catalogue) read(key blueprint) {
	c.offer.Follow(time.Now(), cloud.Group{ID: "west/g", Blueprint: key})
	synctest.Wait()
}

// cpus is zero without a template.
func (c *catalogue) cpus() int64 {
	if _, err := c.offer.Template(1); errors.Is(err, lookup.ErrNoTemplate) {
		return 0
	}
	return c.offer.Nodes()[0].Status.Capacity.Cpu().Value()
}

func (c *catalogue) hasFinding(words string) bool {
	return slices.ContainsFunc(c.offer.Findings(time.Now()), func(f cloud.Finding) bool { return strings.Contains(f.Problem, words) })
}

func with(t *testing.T, first answers, test func(*testing.T, *catalogue)) {
	synctest.Test(t, func(t *testing.T) {
		c := &catalogue{answers: first}
		offers := func() []*lookup.Offer { return []*lookup.Offer{c.offer} }
		c.Refresher = lookup.New(lookup.Config{
			Backend: c, Name: func(id string) string { return strings.TrimPrefix(id, "west/") }, Offers: offers, Rivals: offers,
			Changed: func(string) {}, OnPanic: func(any) { c.locked(func() { c.panics++ }) },
		})
		c.offer = c.NewOffer()
		c.read("v1")
		var running sync.WaitGroup
		running.Go(func() { c.Run(t.Context()) })
		t.Cleanup(running.Wait)
		synctest.Wait()
		test(t, c)
	})
}

func TestATemplateFollowsItsBlueprintAtOnceAndOtherwiseSeldom(t *testing.T) {
	with(t, answers{cpus: 2}, func(t *testing.T, c *catalogue) {
		c.answer(answers{cpus: 4}, timers.LookUpEvery-time.Second)
		if c.read("v1"); c.cpus() != 2 || c.shapes != 1 {
			t.Errorf("with nothing changed, it has %d CPUs after %d lookups", c.cpus(), c.shapes)
		}
		if c.read("v2"); c.cpus() != 4 {
			t.Errorf("with a new blueprint, it has %d CPUs", c.cpus())
		}
		if c.answer(answers{cpus: 8}, timers.LookUpEvery); c.cpus() != 8 {
			t.Errorf("after a change that no reading shows, it has %d CPUs", c.cpus())
		}
	})
}

func TestAFailedLookupKeepsTheLastGoodTemplate(t *testing.T) {
	with(t, answers{cpus: 2}, func(t *testing.T, c *catalogue) {
		c.answer(answers{cpus: 4, shapeErr: cloud.ErrDenied}, time.Hour)
		if c.cpus() != 2 || !c.hasFinding("is the last good one") || c.shapes > 20 {
			t.Errorf("after %d lookups it has %d CPUs, and the findings %v", c.shapes, c.cpus(), c.offer.Findings(time.Now()))
		}
	})
}

func TestAPartialAnswerStandsInOnceNoBetterIsLikely(t *testing.T) {
	for err, atOnce := range map[error]int64{cloud.ErrDenied: 2, cloud.ErrThrottled: 0} {
		partial := answers{cpus: 2, shapeErr: err}
		with(t, partial, func(t *testing.T, c *catalogue) {
			first := c.cpus()
			if c.answer(partial, timers.StandIn); first != atOnce || c.cpus() != 2 || !c.offer.Tried() {
				t.Errorf("%v: it has %d CPUs at once, and then %d", err, first, c.cpus())
			}
		})
	}
}

func TestAPanicFailsOneLookup(t *testing.T) {
	with(t, answers{panics: true}, func(t *testing.T, c *catalogue) {
		if c.panics != 1 || !c.hasFinding("has a bug") {
			t.Errorf("after %d panics, the findings are %v", c.panics, c.offer.Findings(time.Now()))
		}
		if c.answer(answers{cpus: 2}, timers.Fresh); c.cpus() != 2 {
			t.Errorf("the next lookup gives %d CPUs", c.cpus())
		}
	})
}

func TestAPriceIsLookedUpOnceWantedAndKeptWhileItIsForTheSameMachine(t *testing.T) {
	with(t, answers{cpus: 2, price: cloud.Price{Key: "small", OnDemand: 0.5}}, func(t *testing.T, c *catalogue) {
		price := func() lookup.Price { return c.offer.Price(time.Now(), c.Estimator()) }
		if c.prices > 0 || price().Source != "" {
			t.Errorf("unasked, it has made %d lookups, and has %+v", c.prices, price())
		}
		c.WantPrices()
		synctest.Wait()
		c.answer(answers{cpus: 2, price: cloud.Price{Key: "small"}, priceErr: cloud.ErrThrottled}, timers.LookUpEvery)
		if got := price(); got.Hourly != 0.5 || got.Source != lookup.OnDemandPrice || !c.hasFinding("price is the last good one") {
			t.Errorf("after a failure, it has %+v", got)
		}
		c.answer(answers{cpus: 2, price: cloud.Price{Key: "large"}, priceErr: cloud.ErrThrottled}, timers.LookUpEvery)
		if got := price(); got.Source != lookup.EstimatedPrice {
			t.Errorf("for another machine, it has %+v", got)
		}
	})
}
