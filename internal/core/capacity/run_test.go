package capacity_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/capacity"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/turns"
	"github.com/scaleshim/scaleshim/sim/faultmodel"
	"github.com/scaleshim/scaleshim/sim/judge"
)

const (
	// tick divides every bound of the fault model.
	tick = 10 * time.Second
	// patience is the caller's deadline.
	patience = 30 * time.Second
	// warmUp is how long the shim has watched the group, unless the story is about a gap that it finds.
	warmUp = 6 * time.Minute
	// longest is well past the time that any run needs to come to rest.
	longest = 40 * time.Minute
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// process is one life of the shim.
type process struct {
	*capacity.Capacity
	orders           *removal.Book
	id               int
	note             supply.Note
	polledAt         time.Time
	polling, wasRead bool
}

// run plays a story once. choose picks one of n ways to go on, of which the first is no fault.
type run struct {
	*faultmodel.Cloud
	story  story
	choose func(n int) int
	// void says that a chosen fault could not happen, so that the run repeats another.
	void   bool
	losses judge.Losses

	// current is nil while the shim is dead, until returnsAt. old is a pod that is stopping.
	current, old *process
	returnsAt    time.Time
	files        supply.Note
	lives        int
	lostFiles    bool

	// asks are the requests that are yet to be made. asked is the one under way, until deadline.
	asks     []ask
	asked    *ask
	deadline time.Time
	givesUp  bool
	// bought counts the purchases. victims were named in deletes, and promised ones answered before the cloud had.
	bought            int
	victims, promised []*faultmodel.Machine
}

func play(s story, choose func(int) int, trace *strings.Builder) *run {
	r := &run{Cloud: faultmodel.New(s.Config, start.Add(-warmUp)), story: s, choose: choose, asks: s.asks}
	if trace != nil {
		r.Trace = func(line string) { fmt.Fprintf(trace, "%10v  %s\n", r.Now.Sub(start).Round(time.Millisecond), line) }
	}
	r.launch(supply.Note{})
	for ; !s.waitsForGap && r.Now.Before(start); r.Advance(r.Now.Add(warmUp / 3)) {
		r.current.Observe(r.Now, r.Now, r.Read(r.current.id), cloud.Poll)
	}
	if r.Advance(start); s.omitsFirst {
		r.Omit(r.Machines[0])
	}
	for _, name := range s.opening {
		r.happen(name)
	}
	for next := start; !r.void; {
		if !r.Now.Before(next) {
			next = next.Add(tick)
			if r.Now.Sub(start) > s.window && r.isAtRest() && !r.Resume() {
				break
			}
			r.disturbAt(r.Now.Sub(start))
		}
		if r.Now.Sub(start) > longest {
			r.Breach("it never comes to rest")
			break
		}
		alarm := &clock.Alarm{Now: r.Now, At: next}
		r.step(alarm)
		r.Advance(clock.Earlier(alarm.At, r.NextEvent()))
	}
	return r
}

// disturbAt allows a fault at each tick of the story's window, and more rarely while a long wait runs out.
func (r *run) disturbAt(t time.Duration) {
	for _, twist := range r.story.plot {
		if twist.at == t {
			r.happen(twist.fault)
		}
	}
	if t <= r.story.window || (r.story.waitsForGap || r.Kind != faultmodel.AWS) && t <= faultmodel.Omission && t%(2*time.Minute) == 50*time.Second {
		r.disturb()
	}
}

func (r *run) launch(note supply.Note) {
	r.lives++
	orders := removal.NewBook()
	r.current = &process{Capacity: capacity.New(supply.HabitsOf(r.Traits()), &turns.Turns{}, orders), orders: orders, id: r.lives, note: note}
	r.current.Inherit(note)
}

// death is a fault of the shim itself.
type death struct {
	name           string
	absent         time.Duration
	files, orderly bool
}

var deaths = []death{
	{name: "the shim restarts", files: true},
	{name: "the shim is dead for 3 minutes", absent: 3 * time.Minute, files: true},
	{name: "the shim restarts without its files"},
	{name: "another pod takes over", orderly: true},
}

// disturb lets any number of faults happen, one after the other.
func (r *run) disturb() {
	for !r.void {
		switch n := r.choose(1 + len(deaths) + len(faultmodel.Faults)); {
		case n == 0:
			return
		case n > len(deaths):
			r.void = !faultmodel.Faults[n-1-len(deaths)].Happen(r.Cloud)
		case !r.canDie():
			r.void = true
		default:
			r.die(n - 1)
		}
	}
}

// happen lets a fault happen by its name, unless an earlier one has made that impossible.
func (r *run) happen(name string) {
	switch n := slices.IndexFunc(deaths, func(d death) bool { return d.name == name }); {
	case n < 0:
		faultmodel.Named(name).Happen(r.Cloud)
	case r.canDie():
		r.die(n)
	}
}

func (r *run) canDie() bool { return r.current != nil && r.old == nil }

func (r *run) die(n int) {
	d := deaths[n]
	r.Tell(func() string { return "FAULT: " + d.name })
	r.NoteDeath(d.absent)
	r.files, r.returnsAt = supply.Note{}, r.Now.Add(d.absent)
	switch {
	case d.orderly:
		r.old = r.current
		r.old.CancelPurchase()
		if r.asked != nil && r.asked.kind != buy && !r.old.orders.IsPromised(r.lastVictim().ID) {
			r.old.orders.Cancel(r.lastVictim().ID)
		}
	case d.files:
		r.files = r.current.note
	default:
		r.lostFiles = true
	}
	if r.current = nil; r.asked != nil {
		// The autoscaler asks again. It would adopt what a purchase has bought.
		again := *r.asked
		if again.kind != buy {
			again.victim = r.lastVictim()
			r.asks = append([]ask{again}, r.asks...)
		}
		r.asked = nil
	}
}

func (r *run) step(alarm *clock.Alarm) {
	if r.current == nil && alarm.Due(r.returnsAt) {
		r.launch(r.files)
	}
	for f := r.Reply(); f != nil; f = r.Reply() {
		for _, p := range []*process{r.current, r.old} {
			if p != nil && p.id == f.Sender {
				r.deliver(p, f)
			}
		}
	}
	if r.old != nil && !r.old.Progress().Busy {
		r.old = nil
	}
	if p := r.current; p != nil && p.wasRead {
		r.request(alarm, p)
	}
	for _, p := range []*process{r.current, r.old} {
		if p != nil {
			r.drive(alarm, p)
		}
	}
}

func (r *run) deliver(p *process, f *faultmodel.Flight) {
	if f.Call.At.IsZero() {
		p.polling, f.Call.At = false, p.polledAt
	} else {
		p.Done(r.Now, f.Call, f.Result)
	}
	if f.Call.Kind == supply.Read && f.Result.Err == nil {
		p.wasRead = p.Observe(f.Call.At, r.Now, f.Result.Group, f.Call.Purpose) || p.wasRead
		if r.story.trustsGaps {
			p.TrustGaps()
		}
	}
}

// drive makes the calls that a process wants, and polls as its driver would.
func (r *run) drive(alarm *clock.Alarm, p *process) {
	for {
		call := p.Next(alarm, capacity.Role{MayLower: p == r.current})
		p.note = p.Note()
		if err := p.Check(); err != nil {
			r.Breach("%v", err)
		}
		if call.Kind == supply.None {
			break
		}
		// A fault can also fall between the decision and the call, or just after the call.
		fates := faultmodel.Fates(call)
		r.Send(p.id, call, fates[r.choose(len(fates))])
		if call.Kind != supply.Read {
			r.disturb()
		}
		if p != r.current && p != r.old {
			alarm.Due(r.Now.Add(faultmodel.Instant))
			return
		}
	}
	pause := r.Traits().ListEvery
	switch {
	case p.Progress().Lagging:
		pause = 2 * time.Second // The driver polls twice as often, which would only slow the proof.
	case p.Progress().Watching:
		pause = r.Traits().PollEvery
	case !p.wasRead || r.Now.Sub(start) < r.story.window:
		pause = tick
	}
	if !p.polling && alarm.Due(p.polledAt.Add(pause)) {
		poll := supply.Call{Kind: supply.Read}
		p.polling, p.polledAt = true, r.Now
		r.Send(p.id, poll, faultmodel.Fates(poll)[0])
	}
}

// request plays the autoscaler, which makes one request at a time.
func (r *run) request(alarm *clock.Alarm, p *process) {
	outcomes, _ := p.Take()
	if r.asked != nil {
		r.follow(alarm, p, outcomes)
	}
	if r.asked == nil && len(r.asks) > 0 && alarm.Due(start.Add(r.asks[0].at)) {
		r.make(p, r.asks[0])
		r.asks = r.asks[1:]
	}
	if r.givesUp && !p.isBuying() && p.Supply().Missing > 0 {
		p.Release(r.Now, p.Supply().Missing)
	}
}

func (p *process) isBuying() bool { return p.Progress().Purchase != capacity.NoPurchase }

func (r *run) lastVictim() *faultmodel.Machine { return r.victims[len(r.victims)-1] }

func (r *run) make(p *process, a ask) {
	r.deadline = r.Now.Add(patience)
	live := r.Live()
	switch {
	case a.kind == giveUp:
		r.givesUp = true
	case a.kind == buy && !p.isBuying():
		r.asked, r.bought = &a, r.bought+1
		p.Buy(capacity.Purchase{Slots: 1, By: r.deadline})
	case a.kind != buy && len(live) > 0:
		victim := live[0]
		if a.kind == removeNewest {
			victim = live[len(live)-1]
		}
		r.victims = append(r.victims, cmp.Or(a.victim, victim))
		isInTarget := func(m supply.Member) bool { return m.Key == r.lastVictim().ID && m.Place == supply.Live }
		if slices.ContainsFunc(p.Supply().Members, isInTarget) {
			r.asked = &a
			p.orders.Place(removal.Order{Machine: supply.Identity{Key: r.lastVictim().ID}, By: r.deadline})
		}
	}
}

// follow ends the request under way, as the group would.
func (r *run) follow(alarm *clock.Alarm, p *process, outcomes []supply.Outcome) {
	key := ""
	if r.asked.kind != buy {
		key = r.lastVictim().ID
	}
	i := slices.IndexFunc(outcomes, func(o supply.Outcome) bool { return o.Machine == key && (key == "" || !cloud.MayPass(o.Err)) })
	if i < 0 && !alarm.Due(r.deadline) {
		return
	}
	r.asked = nil
	switch {
	case key == "":
		p.CancelPurchase()
		p.PromisePurchase()
	case i >= 0 && outcomes[i].Err == nil, p.orders.IsSent(key):
		p.orders.Promise(key)
		r.promised = append(r.promised, r.Find(key))
	default:
		p.orders.Cancel(key)
	}
}

func (r *run) isAtRest() bool {
	p := r.current
	if p == nil || !p.wasRead || r.old != nil || r.asked != nil || len(r.asks) > 0 || !r.IsSettled() {
		return false
	}
	status := p.Status()
	return p.Progress() == capacity.Progress{} && status.Size == r.Size() && (!status.Lowerable || !r.mayBeLowered())
}

// mayBeLowered reports whether written-off capacity must leave the size in the end.
func (r *run) mayBeLowered() bool {
	return len(r.Live()) == 0 || r.Kind == faultmodel.Uniform || r.Kind == faultmodel.AWS && !r.Denied && !r.Off
}

// audit checks the state of rest. Each fault may cost the units of one machine for each request.
func (r *run) audit(faults int) {
	for _, m := range r.Live() {
		if m.Flagged() && !m.FlaggedByOperator() && !r.lostFiles {
			r.Breach("%s is left with a flag", m.ID)
		}
		if slices.Contains(r.promised, m) && !r.lostFiles {
			r.Breach("%s lives, although its delete was answered OK", m.ID)
		}
	}
	if spares := r.Launches - r.bought - r.story.Gap - r.Due; spares > faults*len(r.story.asks)*slices.Max(append(r.Weights, 1)) {
		r.Breach("%d spare machines were launched", spares)
	}
}
