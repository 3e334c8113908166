package armapi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/budget"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

const (
	// defaultCallsPerSecond is half the rate at which Resource Manager admits a
	// principal's reads. Saving up for overallBurst lets 100 sets be read at once.
	defaultCallsPerSecond = 12.5
	overallBurst          = 16 * time.Second
	// maxCallsPerSecond is more than the limits on listings let polling use.
	maxCallsPerSecond = 1000

	// Patience is the longest Retry-After that a call sits out, well inside the
	// autoscaler's five seconds. Under a longer one, calls fail without being sent.
	Patience = 2 * time.Second
	// defaultHold stands in for a missing Retry-After, and maxHold bounds an absurd one:
	// one call after that finds out whether it still stands.
	defaultHold = 5 * time.Second
	maxHold     = 4 * time.Minute
)

// limit is one of Azure's published token buckets. Others in the subscription
// draw on it too, so polling keeps to half of it.
type limit struct{ perMinute, burst int }

// The limits that Azure publishes.
var (
	// For a subscription in a region. None is published for listing the VMs of a
	// Uniform set, which recorded replies charge to the bucket for listing sets.
	// Every reading has a listing, so the wider limits on its other calls hold too.
	ListSetsLimit = limit{360, 1080}
	listVMsLimit  = limit{300, 900}

	// For one set or one operation.
	GetSetLimit       = limit{12, 36}
	UpdateSetLimit    = limit{4, 12}
	GetOperationLimit = limit{15, 45}
)

func (l limit) HalfPerSecond() float64 { return float64(l.perMinute) / 2 / 60 }

func (l limit) Half() *rate.Limiter { return rate.NewLimiter(rate.Limit(l.HalfPerSecond()), l.burst/2) }

// resourceExhausted matches the header of a reply that throttles one resource
// rather than the subscription.
var resourceExhausted = regexp.MustCompile(`Resource;0\b`)

// pacer decides when calls may be sent. A reading waits for the budget once, before
// its first call, and then runs to its end. If each call waited, readings on a
// tight budget would time out half done, and the rest would mix old with new.
type pacer struct {
	*budgets

	mu sync.Mutex
	// holds are the times until which Azure has asked not to be called. They are one client's own: the
	// limits are for a region, and another resource group may be in another.
	holds map[holdKey]time.Time
}

// budgets are those of a subscription, which its clients share.
type budgets struct {
	clients   atomic.Int64
	PerSecond float64
	overall   *account
	accounts  map[limit]*account
	views     *viewBudget
	// queue lets one poll at a time wait for the budget, so that each makes up for
	// what the last one overdrew.
	queue chan struct{}
}

// Share is one client's part of a number of readings that the subscription has room for.
func (b *budgets) Share(readings int) int { return max(1, readings/int(b.clients.Load())) }

// holdKey has no set if the whole subscription is throttled.
type holdKey struct{ api, set string }

// account is a budget from which calls can be paid for in advance.
type account struct {
	budget  *budget.Budget
	prepaid atomic.Int64
}

func (a *account) prepay(ctx context.Context) error {
	if a.budget.Wait(ctx) != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("%w: the call budget has no room in time", cloud.ErrThrottled))
	}
	a.prepaid.Add(1)
	return nil
}

func (a *account) charge() {
	if a.prepaid.Add(-1) < 0 {
		a.prepaid.Add(1)
		a.budget.Spend()
	}
}

func newBudgets(perSecond float64) *budgets {
	perSecond = min(cmp.Or(perSecond, defaultCallsPerSecond), maxCallsPerSecond)
	p := &budgets{
		PerSecond: perSecond,
		overall:   &account{budget: budget.New(perSecond, int(perSecond*overallBurst.Seconds()))},
		accounts:  make(map[limit]*account),
		views:     newViewBudget(),
		queue:     make(chan struct{}, 1),
	}
	for _, l := range []limit{ListSetsLimit, listVMsLimit} {
		p.accounts[l] = &account{budget: budget.New(l.HalfPerSecond(), l.burst/2)}
	}
	return p
}

// Await returns once the budget has room for a reading that depends on the listing.
func (p *pacer) Await(ctx context.Context, listing Call) error {
	if err := p.sitOut(ctx, listing); err != nil {
		return err
	}
	if err := p.accounts[listing.API.limit].prepay(ctx); err != nil {
		return err
	}
	return p.overall.prepay(ctx)
}

// AwaitCall returns once the overall budget has room for one call.
func (p *pacer) AwaitCall(ctx context.Context) error { return p.overall.prepay(ctx) }

// AwaitInTurn is Await for polls, of which there may be many.
func (p *pacer) AwaitInTurn(ctx context.Context, listing Call) error {
	if err := p.sitOut(ctx, listing); err != nil {
		return err
	}
	// A large set waits outside the queue, so that small ones pass it.
	if err := p.views.prepay(ctx, listing); err != nil {
		return err
	}
	select {
	case p.queue <- struct{}{}:
		defer func() { <-p.queue }()
		return p.Await(ctx, listing)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Admit charges for a call, and returns nil once Azure would take it.
func (p *pacer) Admit(ctx context.Context, c Call) error {
	if err := p.sitOut(ctx, c); err != nil {
		return err
	}
	if own := p.accounts[c.API.limit]; own != nil {
		own.charge()
	}
	p.overall.charge()
	return nil
}

func (p *pacer) sitOut(ctx context.Context, c Call) error {
	pause := p.Held(c)
	if pause > Patience {
		return cloud.ThrottledError{Until: time.Now().Add(pause)}
	}
	return wait.Sleep(ctx, pause)
}

// Held is how much longer Azure wants the call held back.
func (p *pacer) Held(c Call) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(0, time.Until(p.holds[holdKey{api: c.API.name}]), time.Until(p.holds[holdKey{c.API.name, c.Set}]))
}

// hold takes in the headers of a throttling reply.
func (p *pacer) hold(c Call, header http.Header) {
	key := holdKey{api: c.API.name}
	if resourceExhausted.MatchString(strings.Join(header.Values("X-Ms-Ratelimit-Remaining-Resource"), ",")) {
		key.set = c.Set
	}
	now := time.Now()
	until := now.Add(RetryAfter(header))
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.holds, func(_ holdKey, end time.Time) bool { return end.Before(now) })
	if until.After(p.holds[key]) {
		p.holds[key] = until
	}
}

// RetryAfter is how long a throttling reply asks us to wait, within bounds.
func RetryAfter(header http.Header) time.Duration {
	text, wait := header.Get("Retry-After"), defaultHold
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if until, err := http.ParseTime(text); err == nil && !DateOf(header).IsZero() {
		wait = until.Sub(DateOf(header))
	}
	return min(max(wait, time.Second), maxHold)
}

// DateOf is Azure's clock at a reply, or zero.
func DateOf(header http.Header) time.Time {
	date, _ := http.ParseTime(header.Get("Date"))
	return date
}
