package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/drive/lookup"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/internal/plumbing/wait"
)

// Source is a further backend, such as another region. Its groups are called Name/GROUP.
type Source struct {
	// Name is unique, and passes CheckSourceName.
	Name    string
	Backend cloud.Backend
}

// CheckSourceName allows what is safe in an ID, a label and a pattern of the priority expander.
func CheckSourceName(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("a source's name has up to 63 lower-case letters, digits and inner dashes, unlike %q", text.Clip(name, validation.DNS1123LabelMaxLength))
	}
	return nil
}

// source lists, polls and calls one backend. It shares no goroutine and no limit with another
// source, so one that hangs holds up only its own groups.
type source struct {
	fleet *Fleet
	// name is empty for the first backend, whose groups keep their own names.
	name      string
	backend   cloud.Backend
	log       *slog.Logger
	lookups   *lookup.Refresher
	addresses addresses

	// Each wakes the loop of that name.
	wakeList, wakePoll wait.Signal
	backgroundReads    *semaphore.Weighted
	// listed says that a listing has succeeded, and readableAt when the cloud last answered a read.
	listed     atomic.Bool
	readableAt atomic.Pointer[time.Time]
	// warnedAt is when a failed listing was last logged. Only listLoop uses it.
	warnedAt time.Time
	// recordFinding is set while the cloud's record cannot be read.
	recordFinding atomic.Pointer[cloud.Finding]

	// The Fleet's lock guards the rest. sorted holds the groups being served, by ID. It is replaced,
	// never changed.
	sorted  []*driver
	leftOut map[string]string
	shared  []cloud.Finding
	listing listing
}

func (f *Fleet) addSource(given Source) {
	s := &source{
		fleet: f, name: given.Name, backend: given.Backend, log: f.log,
		wakeList: wait.NewSignal(), wakePoll: wait.NewSignal(), backgroundReads: semaphore.NewWeighted(backgroundReads),
		listing: listing{ended: make(chan struct{})}, addresses: addresses{wake: wait.NewSignal()},
	}
	if s.name != "" {
		s.log = f.log.With("source", s.name)
	}
	s.readableAt.Store(new(time.Time))
	s.lookups = lookup.New(lookup.Config{
		Backend: s.backend, Name: s.nameOf, Prices: f.options.Prices, Changed: f.lookedUp, OnPanic: f.options.OnPanic,
		Offers: func() []*lookup.Offer { return offersOf(s.all()) },
		Rivals: func() []*lookup.Offer { return offersOf(f.all()) },
	})
	f.sources = append(f.sources, s)
}

// start runs the source's loops until ctx ends. Listing and polling go on, since a stop finishes
// what the notes hold.
func (s *source) start(ctx context.Context) {
	f := s.fleet
	f.spawn(func() { s.listLoop(f.calls) })
	f.spawn(func() { s.pollLoop(f.calls) })
	f.spawn(func() { s.lookups.Run(ctx) })
	f.spawn(func() { s.recordLoop(ctx) })
	f.spawn(func() { s.addressLoop(ctx) })
}

// onEachSource does the same in all sources at once, and joins their errors.
func (f *Fleet) onEachSource(do func(*source) error) error {
	errs := make([]error, len(f.sources))
	var running sync.WaitGroup
	for i, s := range f.sources {
		running.Go(func() { errs[i] = s.named(do(s)) })
	}
	running.Wait()
	return errors.Join(errs...)
}

// sourceError says in which source an error arose.
type sourceError struct {
	source string
	err    error
}

func (e sourceError) Error() string {
	if e.source == "" {
		return e.err.Error()
	}
	return fmt.Sprintf("source %s: %v", e.source, e.err)
}

func (e sourceError) Unwrap() error { return e.err }

func (s *source) named(err error) error {
	if err == nil {
		return nil
	}
	return sourceError{s.name, err}
}

// ErrorOf returns one source's part of the error of Survey, or nil.
func ErrorOf(source string, err error) error {
	joined, isJoined := err.(interface{ Unwrap() []error })
	if !isJoined {
		return nil
	}
	for _, part := range joined.Unwrap() {
		if e, _ := errors.AsType[sourceError](part); e.source == source {
			return e.err
		}
	}
	return nil
}

// title is what findings call the source.
func (s *source) title() string {
	if len(s.fleet.sources) == 1 {
		return "the cloud"
	}
	return cmp.Or(s.name, "the first source")
}

// idOf is what the autoscaler calls one of the backend's groups, and nameOf is the reverse.
func (s *source) idOf(name string) string {
	if s.name == "" {
		return name
	}
	return s.name + "/" + name
}

func (s *source) nameOf(id string) string { return strings.TrimPrefix(id, s.idOf("")) }

func (s *source) namesOf(ids []string) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = s.nameOf(id)
	}
	return names
}

// withIDs returns a copy of the backend's readings, under the autoscaler's names.
func (s *source) withIDs(readings []cloud.Reading) []cloud.Reading {
	readings = slices.Clone(readings)
	for i := range readings {
		readings[i].Group.ID = s.idOf(readings[i].Group.ID)
	}
	return readings
}

// sourceOf returns the source that an ID belongs to, or the first if there is none.
func (f *Fleet) sourceOf(id string) *source {
	name, _, hasPrefix := strings.Cut(id, "/")
	i := slices.IndexFunc(f.sources, func(s *source) bool { return hasPrefix && s.name == name })
	return f.sources[max(i, 0)]
}

// checkName keeps an ID to one source for good. On AWS, a group's own name can hold a slash.
func (s *source) checkName(id string) error {
	if owner := s.fleet.sourceOf(id); owner != s {
		return fmt.Errorf("its name could be taken for a group of the source %s: give that source another name", owner.name)
	}
	return nil
}

// rivalFor returns the driver that has the same group from another source, or nil.
func (s *source) rivalFor(read cloud.Group) *driver {
	s.fleet.mu.RLock()
	defer s.fleet.mu.RUnlock()
	if d := s.fleet.byUID[read.UID]; d != nil && d.source != s {
		return d
	}
	return nil
}

// yieldTo gives the group up to another source that selects it, and reports whether it has. The
// earlier source wins, so that the group has the same ID after every start.
func (d *driver) yieldTo(s *source) bool {
	f := d.fleet
	f.mu.RLock()
	isServed := f.groups[d.id] == d
	f.mu.RUnlock()
	comesFirst := slices.Index(f.sources, d.source) < slices.Index(f.sources, s)
	// Two drivers must never write to one group, so work under way is finished first.
	if (isServed && comesFirst) || query(d, func(time.Time) bool { return d.core.Busy() || len(d.waiting) > 0 }) {
		return false
	}
	d.replaced.Store(true)
	f.drop(d.id)
	d.source.wakeList.Send() // Its listing raises the finding.
	return true
}

func sharedFinding(id, servedAs string) cloud.Finding {
	return cloud.Finding{
		Severity: cloud.Warning,
		Problem:  fmt.Sprintf("two sources select the same group: it is served as %s, and not as %s", servedAs, id),
		Remedy:   "narrow the nodes or the discovery of one of them",
	}
}

// SourceStatus is the state of one source.
type SourceStatus struct {
	// Name is empty for the first backend.
	Name string
	// Groups are being served, and LeftOut have been found and are not.
	Groups, LeftOut int
	// Down says that its groups cannot grow, and ListError why its last listing failed, if it did.
	Down      bool
	ListError string
	// ReadAt is when it last answered a read, or zero.
	ReadAt time.Time
}

func (s *source) status() SourceStatus {
	now := time.Now()
	status := SourceStatus{Name: s.name, Groups: len(s.all()), Down: s.wouldRefuse(now) || s.isBlind(now), ReadAt: *s.readableAt.Load()}
	s.fleet.mu.RLock()
	status.LeftOut = len(s.leftOut) + len(s.shared)
	s.fleet.mu.RUnlock()
	if err := s.listError(); err != nil {
		status.ListError = text.Brief(err)
	}
	return status
}

func (s *source) findings() []cloud.Finding {
	s.fleet.mu.RLock()
	findings := slices.Clone(s.shared)
	s.fleet.mu.RUnlock()
	// A Fleet that only surveys gives the reason as an error.
	if isRunning := s.fleet.isReady() && s.fleet.calls.Err() == nil; isRunning && s.wouldRefuse(time.Now()) {
		findings = append(findings, cloud.Finding{
			Severity: cloud.Error,
			Problem: fmt.Sprintf("%s cannot be read, so its groups keep their last known state and cannot grow: %s",
				s.title(), text.Brief(cmp.Or(s.listError(), errNoAnswer))),
			Remedy: "run scaleshim doctor, and check the credentials, permissions and route",
		})
	}
	if finding := s.recordFinding.Load(); finding != nil {
		findings = append(findings, *finding)
	}
	return append(findings, s.addresses.findings(time.Now())...)
}
