// Package fleet runs the ledgers. It polls the backend, keeps one writer for each
// group, and answers every read from memory (rule "reads").
//
// Locks are taken in the order group.mu, Fleet.mu, and are never held over a call
// to the cloud.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/text"
)

// blindFor is how long the whole cloud may be unreadable before the autoscaler is
// stopped from acting on what we last saw.
const blindFor = 5 * time.Minute

// The reasons for which a Fleet turns a request down, besides the ledger's and
// the backend's.
var (
	ErrNotReady     = errors.New("the cloud has not been read yet")
	ErrBlind        = errors.New("the cloud has been unreadable for " + blindFor.String())
	ErrUnknownGroup = errors.New("no such node group")
	ErrWrongGroup   = errors.New("the node belongs to another group")
	ErrPanicked     = errors.New("scaleshim has a bug: its log has the details")
	ErrNoTemplate   = errors.New("no node template")
)

// Options configure a Fleet.
type Options struct {
	Logger *slog.Logger
	// RegistrationTimeout and PartialFillWait are those of placeholder.Config.
	RegistrationTimeout time.Duration
	PartialFillWait     time.Duration
	IgnoreOptionTags    bool
	// ReadOnly says that another writer is in charge of the groups. It is not what stops
	// writes: the backend must refuse them.
	ReadOnly bool
	// Parking has no Nodes if groups may not park.
	Parking Parking
	// OnPanic is told of a panic in the background, from the goroutine that had it.
	// It may be nil.
	OnPanic func(cause any)
}

// Fleet is every group of one backend. It is safe for concurrent use.
type Fleet struct {
	backend cloud.Backend
	traits  cloud.Traits
	options Options
	log     *slog.Logger
	metrics *metrics
	prices  prices
	history *history

	startedAt time.Time
	// calledAt is when an autoscaler last began a loop, if one has.
	calledAt atomic.Pointer[time.Time]
	// recordFinding is set while the cloud's record cannot be read.
	recordFinding atomic.Pointer[cloud.Finding]
	// nodeAccess is the last verdict on the permission for Nodes, once there is one.
	nodeAccess atomic.Pointer[error]

	tickets atomic.Uint64
	// connections counts those opened, and client is the last to have looped.
	connections atomic.Uint64
	client      atomic.Pointer[Connection]
	// admissions counts the listings that have brought a group to be served.
	admissions atomic.Uint64
	// sentAt is when a write was last sent, if one has been.
	sentAt atomic.Pointer[time.Time]
	// readableAt is when the cloud last answered a read.
	readableAt atomic.Pointer[time.Time]
	// ready is closed after the first listing, and stopping when Run's context ends.
	ready, stopping chan struct{}
	// writers are the groups' goroutines, which live as long as writersCtx.
	writers         sync.WaitGroup
	writersCtx      context.Context
	backgroundReads *semaphore.Weighted
	// Each wakes the loop of that name.
	wakeList, wakePoll, wakeGuard, wakeShapes, wakeNodes signal

	mu sync.RWMutex
	// sorted holds groups by ID. It is replaced, never changed.
	sorted []*group
	groups map[string]*group
	// kept also has the groups that have lately ceased to be served.
	kept map[string]*group
	// owners finds a machine's group by its placeholder.Key.
	owners   map[string]*group
	unplaced unplacedNodes
	leftOut  map[string]string
	listing  listing
}

// New returns a Fleet that knows nothing until Run is called.
func New(backend cloud.Backend, options Options) *Fleet {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	if options.OnPanic == nil {
		options.OnPanic = func(any) {}
	}
	return &Fleet{
		backend: backend, traits: backend.Traits(), options: options, log: options.Logger, metrics: newMetrics(),
		history: newHistory(), startedAt: time.Now(),
		ready: make(chan struct{}), stopping: make(chan struct{}), backgroundReads: semaphore.NewWeighted(backgroundReads),
		wakeList: newSignal(), wakePoll: newSignal(), wakeGuard: newSignal(), wakeShapes: newSignal(), wakeNodes: newSignal(),
		groups: make(map[string]*group), kept: make(map[string]*group), owners: make(map[string]*group),
		prices:  newPrices(backend),
		listing: listing{ended: make(chan struct{})},
	}
}

// Run keeps the Fleet up to date until ctx ends. It then returns as soon as no
// lowered size needs guarding, which can take placeholder.RepairWatch.
func (f *Fleet) Run(ctx context.Context) {
	defer f.allowWriters(context.WithoutCancel(ctx))()
	var loops sync.WaitGroup
	defer loops.Wait()
	for _, loop := range []func(context.Context){f.listLoop, f.pollLoop, f.shapeLoop, f.recordLoop, f.priceLoop, f.nodeLoop} {
		loops.Go(func() { loop(ctx) })
	}
	context.AfterFunc(ctx, func() { close(f.stopping) })
	f.guardLoop(context.WithoutCancel(ctx))
}

// allowWriters lets new groups start their writers, until stop is called.
func (f *Fleet) allowWriters(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	f.writersCtx = ctx
	return func() {
		cancel()
		f.writers.Wait()
	}
}

// Ready is closed once there is something to serve.
func (f *Fleet) Ready() <-chan struct{} { return f.ready }

// Traits are the backend's.
func (f *Fleet) Traits() cloud.Traits { return f.traits }

// Readiness is ErrNotReady or ErrBlind while the autoscaler should not act on our
// answers, and otherwise nil.
func (f *Fleet) Readiness() error {
	switch {
	case !f.isReady():
		return ErrNotReady
	case time.Since(*f.readableAt.Load()) >= blindFor:
		return ErrBlind
	}
	return nil
}

func (f *Fleet) isReady() bool { return isClosed(f.ready) }

// withListError adds why the cloud cannot be listed, if that is known.
func (f *Fleet) withListError(err error) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.listing.err != nil {
		return fmt.Errorf("%w: %s", err, brief(f.listing.err))
	}
	return err
}

func (f *Fleet) group(id string) (*group, error) {
	f.mu.RLock()
	g, whyLeftOut := f.groups[id], f.leftOut[id]
	f.mu.RUnlock()
	switch {
	case !f.isReady():
		return nil, f.withListError(ErrNotReady)
	case g != nil:
		return g, nil
	case whyLeftOut != "":
		return nil, fmt.Errorf("%w: it is left out: %s", ErrUnknownGroup, whyLeftOut)
	}
	return nil, ErrUnknownGroup
}

func (f *Fleet) all() []*group {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.sorted
}

// maxText is the most bytes of a cloud's words that a log line or a status carries.
const maxText = 2000

// brief is an error's text, cut to what a log line or a status can carry.
func brief(err error) string { return text.Clip(err.Error(), maxText) }
