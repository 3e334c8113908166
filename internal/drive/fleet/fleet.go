// Package fleet runs the groups. It knows which exist, polls each source, carries out each
// group's effects, and keeps the rules that span groups. It answers every read from memory.
//
// Locks are taken in the order driver.mu, Fleet.mu, and are never held over a call
// to the cloud.
package fleet

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/parking"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/mirror"
	"github.com/scaleshim/scaleshim/internal/drive/notes"
	"github.com/scaleshim/scaleshim/internal/drive/report"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// The reasons for which a Fleet turns a request down, besides the group's and the backend's.
var (
	ErrNotReady     = errors.New("the cloud has not been read yet")
	ErrBlind        = errors.New("the cloud has been unreadable for " + timers.Omission.String())
	ErrSourceDown   = errors.New("the group's source cannot be read")
	ErrUnknownGroup = errors.New("no such node group")
	ErrWrongGroup   = errors.New("the node belongs to another group")
	ErrPanicked     = errors.New("scaleshim has a bug: its log has the details")
	ErrReadOnly     = errors.New("this scaleshim is read-only and changes nothing; to let it scale, start it without --read-only")
)

// Options configure a Fleet.
type Options struct {
	Logger *slog.Logger
	// Sources are served beside the first backend, which may then be nil. They are of its cloud.
	Sources []Source
	// RegistrationTimeout and PartialFillWait are those of placeholder.Config.
	RegistrationTimeout time.Duration
	PartialFillWait     time.Duration
	IgnoreOptionTags    bool
	// ReadOnly says that another writer is in charge of the groups, and refuses every request.
	ReadOnly bool
	// Prices is that of lookup.Config.
	Prices bool
	// StateDir is the folder for the groups' notes, or empty.
	StateDir string
	// Store is where they outlive the machine, or nil.
	Store cloud.Store
	// Nodes is nil if groups may not park.
	Nodes   cloud.Nodes
	Parking parking.Limits
	// Cluster is nil if there is no view of it.
	Cluster mirror.Source
	// Pods is nil if pods are told nothing.
	Pods cloud.Pods
	// OnPanic is told of a panic in the background, from the goroutine that had it.
	// It may be nil.
	OnPanic func(cause any)
}

// Fleet is every group of every source. It is safe for concurrent use.
type Fleet struct {
	// sources do not change. The first to select a group serves it.
	sources  []*source
	traits   cloud.Traits
	options  Options
	log      *slog.Logger
	reporter *report.Reporter
	gauges   *gauges
	notes    *notes.Keeper
	cluster  cluster
	notices  notices

	startedAt time.Time
	// calledAt is when an autoscaler last began a loop.
	calledAt atomic.Pointer[time.Time]
	// podsFinding is set while pods cannot be told.
	podsFinding atomic.Pointer[cloud.Finding]
	// noteFindings are those about the Store that have been published.
	noteFindings atomic.Pointer[[]cloud.Finding]
	// nodeAccess is the last verdict on the permission for Nodes, once there is one.
	nodeAccess atomic.Pointer[error]

	// serial numbers connections and requests. client is the last connection to have looped.
	serial atomic.Uint64
	client atomic.Pointer[Connection]
	names  names
	// admissions counts the listings that have brought a group to be served.
	admissions atomic.Uint64
	// ready is closed soon after firstListed says that a source has been listed.
	ready       chan struct{}
	firstListed wait.Signal
	stopping    atomic.Bool
	// wakeAccess wakes the accessLoop.
	wakeAccess wait.Signal

	// work guards lastNow, and the start of the goroutines in working. They live as long as calls.
	work     sync.Mutex
	lastNow  time.Time
	working  sync.WaitGroup
	calls    context.Context
	endCalls context.CancelFunc

	// admitting lets one source at a time take on a group. It is taken before any other lock.
	admitting sync.Mutex

	mu sync.RWMutex
	// sorted holds groups by ID. It is replaced, never changed.
	sorted []*driver
	groups map[string]*driver
	// kept also has the groups that have lately ceased to be served.
	kept map[string]*driver
	// byUID has those of kept whose cloud gives them a UID.
	byUID map[string]*driver
	// owners finds a machine's group by its supply.Key.
	owners   map[string]*driver
	unplaced unplacedNodes
}

// New returns a Fleet that knows nothing until Run is called.
func New(backend cloud.Backend, options Options) *Fleet {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	if options.OnPanic == nil {
		options.OnPanic = func(any) {}
	}
	f := &Fleet{
		options: options, log: options.Logger, reporter: report.New(options.Logger),
		gauges: newGauges(), startedAt: time.Now(), ready: make(chan struct{}),
		wakeAccess: wait.NewSignal(), firstListed: wait.NewSignal(),
		groups: make(map[string]*driver), kept: make(map[string]*driver), owners: make(map[string]*driver),
		byUID:   make(map[string]*driver),
		notices: notices{wake: wait.NewSignal(), byGroup: make(map[string]*notice)},
	}
	if options.Cluster != nil {
		f.cluster.mirror = mirror.New()
	}
	if backend != nil {
		f.addSource(Source{Backend: backend})
	}
	for _, source := range options.Sources {
		f.addSource(source)
	}
	f.traits = f.sources[0].backend.Traits()
	f.notes = notes.New(notes.Config{
		Cloud: f.traits.Name, Folder: options.StateDir, Store: options.Store, ReadOnly: options.ReadOnly, Changed: f.notesChanged,
	})
	f.calls, f.endCalls = context.WithCancel(context.Background())
	return f
}

// Run keeps the Fleet up to date until ctx ends. It then finishes the groups' holds and
// promises, which can take a little over timers.Aftermath.
func (f *Fleet) Run(ctx context.Context) {
	defer f.flushNotes(ctx)
	defer f.close()
	f.spawn(func() { f.notes.Run(f.calls) })
	for _, s := range f.sources {
		s.start(ctx)
	}
	for _, loop := range []func(context.Context){f.announceReady, f.accessLoop, f.clusterLoop, f.podsLoop} {
		f.spawn(func() { loop(ctx) })
	}
	<-ctx.Done()
	f.stopping.Store(true)
	if f.hasWork() {
		f.log.Info("waiting to finish the writes under way, and to clear their flags")
	}
	for limit := time.Now().Add(timers.Aftermath + timers.Call); f.hasWork() && time.Now().Before(limit); {
		time.Sleep(timers.Retry)
	}
}

// Survey stands in for Run where one look is enough. It lists the groups and makes every lookup,
// once. Its error has a line for each source that could not be listed.
func (f *Fleet) Survey(ctx context.Context) error {
	f.close()
	defer close(f.ready)
	return f.onEachSource(func(s *source) error {
		if _, err := s.list(ctx); err != nil {
			return err
		}
		s.lookups.Survey(ctx)
		return ctx.Err()
	})
}

func (f *Fleet) close() {
	f.work.Lock()
	f.endCalls()
	f.work.Unlock()
	f.working.Wait()
	for _, d := range f.allKept() {
		d.locked(func(time.Time) { d.stopTimer() })
	}
}

// spawn does nothing once the Fleet has closed.
func (f *Fleet) spawn(work func()) {
	f.work.Lock()
	defer f.work.Unlock()
	if f.calls.Err() == nil {
		f.working.Go(work)
	}
}

// now never gives the same time twice, so that it orders the starts of reads and the ends of writes.
func (f *Fleet) now() time.Time {
	f.work.Lock()
	defer f.work.Unlock()
	f.lastNow = clock.Later(time.Now(), f.lastNow.Add(time.Nanosecond))
	return f.lastNow
}

// Traits are the backend's.
func (f *Fleet) Traits() cloud.Traits { return f.traits }
