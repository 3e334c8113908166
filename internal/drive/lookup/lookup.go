// Package lookup keeps each group's node template and price up to date in the background, so
// that no call from the autoscaler has to wait for them.
package lookup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// workers is how many lookups of each kind run at once.
const workers = 16

var errPanicked = errors.New("scaleshim has a bug: its log has the details")

// Config is what a Refresher works with.
type Config struct {
	Backend cloud.Backend
	// Prices starts the price lookups at once. Otherwise the first question about a price does.
	Prices bool
	// Name gives the Backend's own name for a group.
	Name func(id string) string
	// Offers returns those of the Backend's groups that are being served. Rivals returns those of
	// every backend, since the autoscaler compares their prices.
	Offers, Rivals func() []*Offer
	// Changed is told of each lookup that has ended, and OnPanic of each that has panicked.
	Changed func(group string)
	OnPanic func(cause any)
}

// Refresher runs the lookups. It is safe for concurrent use.
type Refresher struct {
	config Config
	// pricer is nil if the backend may not look prices up.
	pricer cloud.Pricer
	// pricing says that prices are wanted, and tagged that a group had a price tag when last asked.
	pricing, tagged atomic.Bool
	kinds           []*kind
}

// kind is one of the two things that are looked up for each group.
type kind struct {
	wake wait.Signal
	// state returns nil for an offer that needs no such lookup. It runs under the offer's lock.
	state func(*Offer) *state
	// run makes the lookup, and returns what to do with its result under that lock.
	run func(context.Context, cloud.Group) (keep func(*Offer, time.Time), err error)
}

// state is the history of one offer's lookups of one kind.
type state struct {
	running bool
	// firstBegan is zero before the first lookup, and due until that has ended.
	firstBegan, due time.Time
	// err is the outcome of the last one, which was for the blueprint with this key.
	err      error
	key      string
	failures int
}

// Offer is what one group offers: the Node that it would add, and the price of that.
type Offer struct {
	refresher *Refresher

	mu sync.Mutex
	// group is the latest reading.
	group cloud.Group
	// key is that of its blueprint.
	key      string
	readAt   time.Time
	template template
	learning learning
	price    pricing
}

// New returns a Refresher that does nothing until Run or Survey is called.
func New(config Config) *Refresher {
	r := &Refresher{config: config}
	if pricer, ok := config.Backend.(cloud.Pricer); ok && pricer.LooksUpPrices() {
		r.pricer = pricer
	}
	r.pricing.Store(config.Prices)
	r.kinds = []*kind{
		{wake: wait.NewSignal(), state: func(o *Offer) *state { return &o.template.state }, run: r.lookUpShape},
		{wake: wait.NewSignal(), state: (*Offer).priceState, run: r.lookUpPrice},
	}
	return r
}

// NewOffer is for a group that has not been read yet.
func (r *Refresher) NewOffer() *Offer { return &Offer{refresher: r} }

// Follow takes in a reading of the group.
func (o *Offer) Follow(now time.Time, group cloud.Group) {
	o.mu.Lock()
	defer o.mu.Unlock()
	key := keyOf(group)
	retagged, changed := !slices.Equal(o.group.Tags, group.Tags), o.key != key
	o.key = key
	o.group, o.readAt = group, now
	o.learning.isUpToDate = false
	if retagged {
		o.rebuild()
	}
	if retagged || changed {
		o.refresher.Wake()
	}
}

func keyOf(group cloud.Group) string {
	if group.Blueprint == nil {
		return ""
	}
	return group.Blueprint.Key()
}

// Wake says that a lookup may have become due.
func (r *Refresher) Wake() {
	for _, k := range r.kinds {
		k.wake.Send()
	}
}

// Run returns once ctx has ended, and the lookups with it.
func (r *Refresher) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, k := range r.kinds {
		free := make(chan struct{}, workers)
		running.Go(func() {
			for next := time.Now(); wait.SleepOr(ctx, time.Until(next), k.wake) == nil; {
				next = r.startDue(ctx, k, free, &running)
			}
		})
	}
}

// Survey stands in for Run where one lookup of each is enough. A failed one is not waited out.
func (r *Refresher) Survey(ctx context.Context) {
	for _, o := range r.config.Offers() {
		o.locked(func() { o.template.firstBegan = time.Now().Add(-timers.StandIn) })
	}
	// Shapes come first, since one may bring a price tag.
	for _, k := range r.kinds {
		var running sync.WaitGroup
		r.startDue(ctx, k, make(chan struct{}, workers), &running)
		running.Wait()
	}
}

// startDue starts the lookups that are due, and returns when the next will be.
func (r *Refresher) startDue(ctx context.Context, k *kind, free chan struct{}, running *sync.WaitGroup) (next time.Time) {
	r.ServesPrices() // The findings of untagged groups follow it.
	type job struct {
		offer *Offer
		state *state
		group cloud.Group
	}
	var jobs []job
	alarm := clock.Alarm{Now: time.Now(), At: time.Now().Add(timers.LookUpEvery)}
	for _, o := range r.config.Offers() {
		o.locked(func() {
			if s := k.state(o); s != nil && !s.running && (s.key != o.key || alarm.Due(s.due)) {
				s.running, s.firstBegan = true, cmp.Or(s.firstBegan, alarm.Now)
				jobs = append(jobs, job{o, s, o.group})
			}
		})
	}
	// Empty groups go first: for the others, the autoscaler copies a real Node.
	slices.SortStableFunc(jobs, func(a, b job) int { return cmp.Compare(len(a.group.Machines), len(b.group.Machines)) })
	for _, j := range jobs {
		select {
		case free <- struct{}{}:
		case <-ctx.Done():
			return alarm.At
		}
		running.Go(func() {
			r.lookUp(ctx, k, j.offer, j.state, j.group)
			<-free
			r.Wake()
		})
	}
	return alarm.At
}

func (r *Refresher) lookUp(ctx context.Context, k *kind, o *Offer, s *state, group cloud.Group) {
	keep, err := func(*Offer, time.Time) {}, errPanicked
	r.contain(func() {
		limited, cancel := context.WithTimeout(ctx, timers.Listing)
		defer cancel()
		named := group
		named.ID = r.config.Name(group.ID)
		keep, err = k.run(limited, named)
	})
	if ctx.Err() != nil {
		return
	}
	r.contain(func() { o.locked(func() { keep(o, s.end(keyOf(group), err)) }) })
	r.config.Changed(group.ID)
}

// contain keeps a bug in one group's lookup from ending the process.
func (r *Refresher) contain(do func()) {
	defer func() {
		if cause := recover(); cause != nil {
			r.config.OnPanic(cause)
		}
	}()
	do()
}

func (s *state) end(key string, err error) (now time.Time) {
	now = time.Now()
	s.running, s.key, s.err, s.failures = false, key, err, s.failures+1
	if err == nil {
		s.failures, s.due = 0, now.Add(timers.LookUpEvery)
	} else {
		s.due = now.Add(timers.Backoff(s.failures, timers.Fresh, timers.LookUpEvery))
	}
	return now
}

func (o *Offer) locked(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}

// Tried reports whether each lookup that the offer needs has ended once.
func (o *Offer) Tried() (tried bool) {
	o.locked(func() {
		tried = !slices.ContainsFunc(o.refresher.kinds, func(k *kind) bool { return k.state(o) != nil && k.state(o).due.IsZero() })
	})
	return tried
}

// Findings say what is wrong with the template or the price.
func (o *Offer) Findings(now time.Time) (findings []cloud.Finding) {
	o.locked(func() { findings = slices.Concat(o.template.findings, o.priceFindings(now), o.template.trouble()) })
	return findings
}
