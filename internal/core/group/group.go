// Package group is one node group as a state machine. Step takes an event and returns what to
// do about it. It passes values between the view, the capacity and the parking lot, which do not
// know each other.
//
// It does no I/O, starts no goroutines and reads no clock, so a run can be replayed exactly.
package group

import (
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/capacity"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/core/parking"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/placeholder"
)

// Config holds what does not change in the life of a Group.
type Config struct {
	View   placeholder.Config
	Traits cloud.Traits
	// Parking is nil unless this process can park machines.
	Parking          *parking.Limits
	IgnoreOptionTags bool
	// Note is what an earlier process left, or zero.
	Note supply.Note
}

// Group is not safe for concurrent use.
type Group struct {
	config   Config
	view     *placeholder.View
	capacity *capacity.Capacity
	lot      *parking.Lot

	// last is the latest reading that was believed, and readAt its time.
	last   cloud.Group
	readAt time.Time
	// readErr is why the latest attempt to read failed, if it did.
	readErr        error
	optionFindings []cloud.Finding

	// requests have no answer yet. They are oldest first.
	requests []*request
	// growing is the increase whose writes are being made. It may have been answered.
	growing *request
	// unregistered has the machines that are being deleted for having no Node.
	unregistered map[string]bool
	lead         lead
	// inCharge says that an autoscaler was using this process at the last step.
	inCharge bool

	note    supply.Note
	effects Effects
}

// New returns a group that has not been read yet.
func New(config Config) *Group {
	var limits parking.Limits
	if config.Parking != nil {
		limits = *config.Parking
	}
	return &Group{
		config: config, view: placeholder.New(config.View), capacity: capacity.New(config.Traits, config.Note),
		lot: parking.New(limits, config.Note), unregistered: make(map[string]bool), note: config.Note,
	}
}

// Env is the world around the group, as of one step.
type Env struct {
	// Now never goes back, and is later at the end of a call than at the start of any call before.
	Now time.Time
	// Leading says that an autoscaler is looping on this process.
	Leading bool
	// Stopping says that the process only finishes what it has begun.
	Stopping bool
	// NodesDenied says that it may not delete Nodes.
	NodesDenied bool
}

// Event is a Reading, a Finished call, a Request or its being Abandoned. Nil is time passing.
type Event interface{ apply(*Group, Env) }

// Reading is from a listing or a poll that began at the given time.
type Reading struct {
	cloud.Reading
	Began time.Time
}

// Finished is a call of an earlier step, with its result.
type Finished struct {
	Call   supply.Call
	Result supply.Result
}

// Effects is what the driver has to do, in the order of the fields.
type Effects struct {
	// Read is set if a reading has been believed.
	Read *cloud.Group
	// Added and Forgotten are the keys of machines that have begun and ceased to resolve to the group.
	Added, Forgotten []string
	// Spared are the keys of machines whose delete must not be attempted any more.
	Spared []string
	// Note is set if it has changed. It is saved before any call is made or answer given.
	Note    *supply.Note
	Events  []news.Event
	Answers []Answer
	// Calls run at the same time. Each comes back as Finished.
	Calls []supply.Call
	// Poll asks for one poll, even if nothing is in flight.
	Poll bool
	// Wake is when to step again at the latest, or zero.
	Wake time.Time
}

// Step takes in an event.
func (g *Group) Step(env Env, event Event) Effects {
	if event != nil {
		event.apply(g, env)
	}
	alarm := &clock.Alarm{Now: env.Now}
	if !g.readAt.IsZero() && !g.IsOutline() {
		g.settle(env)
		for g.advance(alarm, env) {
			g.settle(env)
		}
	}
	if note := g.currentNote(); !reflect.DeepEqual(note, g.note) {
		g.note, g.effects.Note = note, &note
	}
	effects := g.effects
	effects.Events, effects.Wake, g.effects = append(effects.Events, g.view.Take()...), alarm.At, Effects{}
	return effects
}

func (r Reading) apply(g *Group, env Env) { g.observe(env, r.Began, r.Reading, cloud.Poll) }

func (f Finished) apply(g *Group, env Env) {
	switch call := f.Call; call.Kind {
	case supply.Read:
		g.capacity.Done(env.Now, call, f.Result)
		believed := g.observe(env, call.At, cloud.Reading{Group: f.Result.Group, Err: f.Result.Err}, call.Purpose)
		if call.Purpose == cloud.Grow {
			g.requestsRead(env, believed, f.Result.Err)
		}
	case supply.Park, supply.Start:
		g.capacity.EndWrite(env.Now)
		g.lot.Done(env.Now, call, f.Result)
		g.effects.Poll = true
		if r := g.growing; call.Kind == supply.Start && r != nil && r.starting {
			g.started(env, r, f.Result.Err)
		}
	case supply.GetNodes, supply.DeleteNodes:
		g.lot.Done(env.Now, call, f.Result)
	default:
		g.capacity.Done(env.Now, call, f.Result)
		g.effects.Poll = call.Kind == supply.Delete
	}
}

func (g *Group) observe(env Env, began time.Time, reading cloud.Reading, purpose cloud.Purpose) (believed bool) {
	if err := reading.Err; err != nil {
		if g.readErr == nil {
			g.emit(news.Event{Kind: news.ReadFailed, Err: err})
		}
		g.readErr = err
		if errors.Is(err, cloud.ErrDeselected) || errors.Is(err, cloud.ErrUnsupported) {
			g.capacity.Deselect()
		}
		return false
	}
	read := reading.Group
	switch {
	case read.Outline != "" && (g.readAt.IsZero() || g.IsOutline()):
		g.view.Outline(read.Desired, read.Min, read.Max)
		g.effects.Added, g.effects.Poll = append(g.effects.Added, supply.Key(read.Outline)), !g.config.Note.IsEmpty()
	case read.Outline != "" || !g.capacity.Observe(began, env.Now, read, purpose):
		return false
	case g.IsOutline():
		g.effects.Forgotten = append(g.effects.Forgotten, supply.Key(g.last.Outline))
	}
	if !slices.Equal(g.last.Tags, read.Tags) {
		g.readOptions(read.Tags)
	}
	g.last, g.readAt, g.readErr, g.effects.Read = read, env.Now, nil, &reading.Group
	read.Parks = g.Parks()
	if read.Parks || g.lot.InUse() {
		g.lot.Observe(env.Now, read, g.capacity.Supply())
	}
	return true
}

// settle passes what the capacity and the lot have to tell on to the requests, and then to the view.
func (g *Group) settle(env Env) {
	parked := g.lot.Take()
	g.capacity.CancelRemovals(parked.Spared)
	for _, d := range parked.Deletes {
		g.deleteInstead(env, d)
	}
	outcomes, events := g.capacity.Take()
	g.emit(slices.Concat(parked.Events, events)...)
	for _, outcome := range slices.Concat(parked.Outcomes, outcomes) {
		if outcome.Machine == "" {
			g.bought(env, outcome.Err)
		} else {
			g.removed(env, outcome)
		}
	}
	s := g.lot.Overlay(g.capacity.Supply())
	s.FailedStarts = parked.FailedStarts
	changes := g.view.Sync(env.Now, s)
	if changes.GivenUp > 0 {
		g.release(env.Now, changes.GivenUp)
	}
	for _, key := range changes.Forgotten {
		delete(g.unregistered, key)
	}
	e := &g.effects
	e.Added, e.Forgotten, e.Poll = append(e.Added, changes.Added...), append(e.Forgotten, changes.Forgotten...), e.Poll || parked.Reread
}

// advance does the next thing that can be done, and reports whether it has changed what settle passes on.
func (g *Group) advance(alarm *clock.Alarm, env Env) (changed bool) {
	if g.advanceRequests(alarm, env) || g.refusePaused(env) {
		return true
	}
	leading := g.isLeading(env)
	g.call(g.capacity.Next(alarm, leading && !g.last.Pause.ScaleDown))
	conditions := parking.Conditions{
		Writable: !g.capacity.Writing(), Fresh: g.capacity.Fresh(env.Now, cloud.Grow), PollEvery: g.config.Traits.PollEvery,
		InCharge: env.Leading && !env.Stopping && g.lot.InUse() && !g.view.Suspect(env.Now) && !errors.Is(g.readErr, cloud.ErrDeselected),
	}
	switch call := g.lot.Next(alarm, conditions); call.Kind {
	case supply.Read:
		g.call(g.capacity.Read(alarm, cloud.Grow))
	case supply.Park, supply.Start:
		g.capacity.BeginWrite()
		g.call(call)
	default:
		g.call(call)
	}
	return g.capacity.HasNews() || g.lot.HasNews()
}

// call reports whether there was one.
func (g *Group) call(call supply.Call) bool {
	if call.Kind != supply.None {
		g.effects.Calls = append(g.effects.Calls, call)
	}
	return call.Kind != supply.None
}

func (g *Group) emit(events ...news.Event) { g.effects.Events = append(g.effects.Events, events...) }

// currentNote leaves out the machines that are being deleted for having no Node. A successor could
// not know whether they have joined since, and an autoscaler would name them again.
func (g *Group) currentNote() supply.Note {
	note := g.capacity.Note()
	note.Removing = slices.DeleteFunc(note.Removing, func(id supply.Identity) bool { return g.unregistered[id.Key] })
	note.Parking = g.lot.Promised()
	if note.IsEmpty() {
		return supply.Note{}
	}
	return note
}

func (g *Group) readOptions(tags []cloud.Tag) {
	options, findings := nodetemplate.ParseOptions(tags)
	if g.config.IgnoreOptionTags && options != (nodetemplate.Options{}) {
		options = nodetemplate.Options{}
		findings = append(findings, cloud.Finding{Severity: cloud.Info, Problem: "the group's option tags are ignored, because of --ignore-option-tags"})
	}
	g.view.SetOptions(options)
	g.optionFindings = findings
}
