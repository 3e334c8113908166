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
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/turns"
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
	// turns and orders are shared with the capacity and the lot.
	turns  *turns.Turns
	orders *removal.Book

	// last is the latest reading that was believed, and readAt its time.
	last   cloud.Group
	readAt time.Time
	// readErr is why the latest attempt to read failed, if it did.
	readErr error
	// failedReads counts those in a row that an increase would not have waited out.
	failedReads    int
	optionFindings []cloud.Finding

	// requests have no answer yet. They are oldest first.
	requests []*request
	// growing is the increase whose writes are being made. It may have been answered.
	growing *request
	lead    lead

	// note is the last that was given out.
	note    supply.Note
	effects Effects
}

// New returns a group that has not been read yet.
func New(config Config) *Group {
	var limits parking.Limits
	if config.Parking != nil {
		limits = *config.Parking
	}
	g := &Group{config: config, view: placeholder.New(config.View), turns: &turns.Turns{}, orders: removal.NewBook(), note: config.Note}
	g.capacity = capacity.New(supply.HabitsOf(config.Traits), g.turns, g.orders)
	g.lot = parking.New(limits, g.turns, g.orders)
	g.capacity.Inherit(config.Note)
	return g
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
	// Superseded says that another process has the notes. This one then sets and clears no flag,
	// and lowers no size.
	Superseded bool
}

// Event is something for the group to take in, such as a Reading, a Finished call or a Request.
// Nil is time passing.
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
	if note := g.capacity.Note(); !reflect.DeepEqual(note, g.note) {
		g.note = note
		g.effects.Note = &note
	}
	g.emit(g.view.Take()...)
	effects := g.effects
	effects.Wake = alarm.At
	g.effects = Effects{}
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

// observe takes in a reading, and reports whether it was believed.
func (g *Group) observe(env Env, began time.Time, reading cloud.Reading, purpose cloud.Purpose) (believed bool) {
	if reading.Err != nil {
		g.readFailed(reading.Err)
		return false
	}
	read := reading.Group
	hasBeenReadWhole := !g.readAt.IsZero() && !g.IsOutline()
	switch isOutline := read.Outline != ""; {
	case isOutline && hasBeenReadWhole:
		return false
	case isOutline:
		g.view.Outline(read.Desired, read.Min, read.Max)
		g.effects.Added = append(g.effects.Added, supply.Key(read.Outline))
		// Unfinished work cannot wait for the group's turn to be read.
		g.effects.Poll = !g.note.IsEmpty()
	case !g.capacity.Observe(began, env.Now, read, purpose):
		return false
	case g.IsOutline():
		// From here on its Nodes resolve by their machines.
		g.effects.Forgotten = append(g.effects.Forgotten, supply.Key(g.last.Outline))
	}
	if !slices.Equal(g.last.Tags, read.Tags) {
		g.readOptions(read.Tags)
	}
	g.last = read
	g.readAt = env.Now
	g.readErr = nil
	g.failedReads = 0
	g.effects.Read = &reading.Group

	read.Parks = g.Parks()
	if !g.IsOutline() && (read.Parks || g.lot.InUse()) {
		g.lot.Observe(env.Now, read, g.capacity.Supply())
	}
	return true
}

func (g *Group) readFailed(err error) {
	if g.readErr == nil {
		g.emit(news.Event{Kind: news.ReadFailed, Err: err})
	}
	g.readErr = err
	if !cloud.MayPass(err) {
		g.failedReads++
	}
	if errors.Is(err, cloud.ErrDeselected) || errors.Is(err, cloud.ErrUnsupported) {
		g.turns.Deselect()
	}
}

// settle passes what the capacity and the lot have to tell on to the requests, and then to the view.
func (g *Group) settle(env Env) {
	parked := g.lot.Take()
	g.spare(parked.Spared...)
	outcomes, events := g.capacity.Take()
	g.emit(slices.Concat(parked.Events, events)...)
	for _, outcome := range slices.Concat(parked.Outcomes, outcomes) {
		if outcome.Machine == "" {
			g.bought(env, outcome.Err)
		} else {
			g.removed(env, outcome)
		}
	}

	g.lot.FollowOrders(env.Now)
	s := g.lot.Overlay(g.capacity.Supply())
	s.FailedStarts = parked.FailedStarts
	s.Missing += g.untried()
	changes := g.view.Sync(env.Now, s)
	if changes.GivenUp > 0 {
		g.release(env.Now, changes.GivenUp)
	}
	g.effects.Added = append(g.effects.Added, changes.Added...)
	g.effects.Forgotten = append(g.effects.Forgotten, changes.Forgotten...)
	if parked.Reread {
		g.effects.Poll = true
	}
}

// advance does the next thing that can be done, and reports whether it has changed what settle passes on.
func (g *Group) advance(alarm *clock.Alarm, env Env) (changed bool) {
	if g.advanceRequests(alarm, env) || g.refusePaused(env) {
		return true
	}
	g.reportDeferredLowering(env)
	g.call(g.capacity.Next(alarm, capacity.Role{MayLower: g.mayLower(env), Superseded: env.Superseded}))
	g.call(g.lot.Next(alarm, parking.Conditions{InCharge: g.mayCleanUp(env), PollEvery: g.config.Traits.PollEvery}))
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

func (g *Group) readOptions(tags []cloud.Tag) {
	options, findings := nodetemplate.ParseOptions(tags)
	if g.config.IgnoreOptionTags && options != (nodetemplate.Options{}) {
		options = nodetemplate.Options{}
		findings = append(findings, cloud.Finding{Severity: cloud.Info, Problem: "the group's option tags are ignored, because of --ignore-option-tags"})
	}
	g.view.SetOptions(options)
	g.optionFindings = findings
}
