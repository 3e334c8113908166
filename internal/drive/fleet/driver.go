package fleet

import (
	"crypto/rand"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/failing"
	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/drive/lookup"
	"github.com/scaleshim/scaleshim/internal/drive/notes"
	"github.com/scaleshim/scaleshim/internal/drive/report"
	"github.com/scaleshim/scaleshim/placeholder"
)

// epochLength base32 characters make it unlikely that any two views share IDs.
const epochLength = 10

// driver runs one group: it gives it the time, and carries out its effects.
type driver struct {
	// id is the name that the autoscaler sees.
	id     string
	fleet  *Fleet
	source *source
	offer  *lookup.Offer
	book   *notes.Book

	// absentSince belongs to the goroutine that lists the groups.
	absentSince time.Time
	// droppedAt is when it last stopped being served. The Fleet's lock guards it.
	droppedAt time.Time
	// uid is the cloud's, as of the last listing. The Fleet's lock guards it.
	uid string
	// replaced says that another source has taken the group over. This driver then makes no more calls.
	replaced atomic.Bool

	// Everything below is reached only through locked.
	mu      sync.Mutex
	core    *group.Group
	journal report.Journal
	// waiting has the requests without an answer, and spare the deletes under way, by machine.
	waiting map[uint64]chan<- error
	spare   map[string]chan struct{}
	timer   *time.Timer
	poll    poll
	// note is the latest.
	note supply.Note
	// failures has only what scaleshim itself has seen, so that a decision may depend on it.
	failures failing.Tracker
	// panickedAt is when we last met a bug in the group's work.
	panickedAt time.Time
}

func (s *source) newDriver(id string) *driver {
	f := s.fleet
	config := group.Config{
		Traits: f.traits, IgnoreOptionTags: f.options.IgnoreOptionTags,
		View: placeholder.Config{
			Group: id, Epoch: strings.ToLower(rand.Text()[:epochLength]), StaleFor: f.traits.StaleFor,
			RegistrationTimeout: f.options.RegistrationTimeout, PartialFillWait: f.options.PartialFillWait, ReadOnly: f.options.ReadOnly,
			Watched: f.options.Cluster != nil,
		},
	}
	if _, able := s.backend.(cloud.Parker); able && f.options.Nodes != nil {
		config.Parking = &f.options.Parking
	}
	d := &driver{
		id: id, fleet: f, source: s, offer: s.lookups.NewOffer(), book: f.notes.Open(id),
		waiting: make(map[uint64]chan<- error), spare: make(map[string]chan struct{}),
	}
	d.journal.JournalConfig = report.JournalConfig{Group: id, ReadOnly: f.options.ReadOnly, StartedAt: f.startedAt, Recognizes: s.recognizes}
	d.note = d.takeLegacy(time.Now()).Note
	config.Note = d.note
	if f.options.Cluster != nil {
		d.offer.SetWatched()
	}
	d.recall()
	d.core = group.New(config)
	return d
}

// locked is the one way to the group. It unlocks even on a panic, and publishes events only
// afterwards, so that a slow log holds up no other caller.
func (d *driver) locked(do func(now time.Time)) {
	var events []news.Event
	defer func() { d.fleet.reporter.Publish(events...) }()
	d.mu.Lock()
	defer d.mu.Unlock()
	now := d.fleet.now()
	do(now)
	d.record(now, d.core.Take())
	events = d.journal.Take()
}

// query is locked, for a function that has a result.
func query[T any](d *driver, ask func(now time.Time) T) (result T) {
	d.locked(func(now time.Time) { result = ask(now) })
	return result
}

// record runs under locked.
func (d *driver) record(now time.Time, events []news.Event) {
	for _, event := range events {
		if event.Kind == news.ReadFailed && !cloud.MayPass(event.Err) {
			d.source.wakeList.Send() // The other groups may be unreadable too, and must then not be offered.
		}
		d.failures.Follow(now, event)
		// No listing tells the autoscaler of a Node that is not usable: it is refused, or it times out.
		isUnusable := event.Kind == news.CapacityFailed && event.Failure.Code == cloud.NodeNotUsable
		if event.Kind == news.Told || isUnusable {
			d.fleet.tellPods(d.id, event.Failure, false)
		}
	}
	d.journal.Add(now, events...)
}

// step gives the group an event, and carries out what follows.
func (d *driver) step(event group.Event) {
	defer d.containPanic()
	query(d, func(time.Time) func() { return d.stepLocked(event) })()
}

// stepLocked runs under locked, and returns what has to be done once the lock is released.
func (d *driver) stepLocked(event group.Event) (finish func()) {
	var finishes []func()
	for _, event := range append(eventsOf(d.takeLegacy(time.Now())), event) {
		finishes = append(finishes, d.apply(event))
	}
	// Only now does the group's note hold all that it has inherited.
	noteChanged := d.putNote(time.Now())
	return func() {
		if noteChanged {
			d.book.WriteFile()
		}
		for _, finish := range finishes {
			finish()
		}
	}
}

// apply is the part of stepLocked that is for one event.
func (d *driver) apply(event group.Event) (finish func()) {
	f := d.fleet
	env := group.Env{
		Now: f.now(), Leading: f.isLeading(time.Now()), Stopping: f.stopping.Load(),
		Superseded: d.book.Superseded(), NodesDenied: f.nodesDenied() != nil,
	}
	effects := d.core.Step(env, event)
	if effects.Read != nil {
		d.failures.Observe(env.Now, *effects.Read)
		d.journal.NoteReading(env.Now, *effects.Read)
		d.offer.Follow(env.Now, *effects.Read)
	}
	d.record(env.Now, effects.Events)
	// The index changes with the group, so that a listed machine always resolves.
	var later []group.Event
	for _, met := range f.index(d, effects.Added, effects.Forgotten) {
		if _, next := d.core.Resolve(env.Now, met.caller, met.node); next != nil {
			later = append(later, next)
		}
	}
	for _, key := range effects.Spared {
		if spare := d.spare[key]; spare != nil {
			close(spare)
			delete(d.spare, key)
		}
	}
	for _, call := range effects.Calls {
		d.allowSparing(call)
	}
	if effects.Note != nil {
		d.note = *effects.Note
	}
	permit := d.book.Permit(d.note)
	answers := make(map[chan<- error]error, len(effects.Answers))
	for _, answer := range effects.Answers {
		answers[d.waiting[answer.ID]] = answer.Err
		delete(d.waiting, answer.ID)
	}
	delete(answers, nil)
	d.followUp(env.Now, effects)
	return func() {
		for to, err := range answers {
			to <- err
		}
		for _, call := range effects.Calls {
			f.spawn(func() { d.runInCustody(call, permit) })
		}
		for _, event := range later {
			d.step(event)
		}
	}
}

// followUp arranges the next step and the next poll. It runs under locked.
func (d *driver) followUp(now time.Time, effects group.Effects) {
	f := d.fleet
	d.stopTimer()
	if !effects.Wake.IsZero() {
		d.timer = time.AfterFunc(time.Until(effects.Wake), func() { f.spawn(func() { d.step(nil) }) })
	}
	d.poll.once = d.poll.once || effects.Poll
	if _, wanted := d.core.PollPause(now); wanted || d.poll.once {
		d.source.wakePoll.Send()
	}
	if d.core.Parks() {
		f.wakeAccess.Send()
	}
	d.journal.NoteFindings(now, d.findings(now))
	d.growth(now, f.currentClient().Caller)
}

func (d *driver) stopTimer() {
	if d.timer != nil {
		d.timer.Stop()
	}
}

// allowSparing lets the backend learn that a delete is no longer wanted. It runs under locked.
func (d *driver) allowSparing(call supply.Call) {
	if len(call.Removals) > 0 {
		clear(d.spare) // Only one write is under way at a time.
	}
	for i, removal := range call.Removals {
		spare := make(chan struct{})
		call.Removals[i].Abandoned, d.spare[supply.Key(removal.Machine.ProviderID)] = spare, spare
	}
}

// containPanic keeps a bug in one group's work from ending the process, which would forget which
// machines have registered. It must be deferred.
func (d *driver) containPanic() {
	if cause := recover(); cause != nil {
		d.panicked(cause)
	}
}

// panicked fails the requests that are waiting.
func (d *driver) panicked(cause any) {
	d.fleet.options.OnPanic(cause)
	d.locked(func(now time.Time) {
		d.panickedAt = now
		for id, to := range d.waiting {
			to <- ErrPanicked
			delete(d.waiting, id)
			d.fleet.spawn(func() { d.step(group.Abandoned{ID: id, Err: ErrPanicked}) })
		}
	})
}
