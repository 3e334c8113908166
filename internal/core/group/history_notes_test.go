package group_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/custody"
	"github.com/scaleshim/scaleshim/internal/core/failing"
	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/notes"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/faultmodel"
	"github.com/scaleshim/scaleshim/sim/judge"
)

// configMap is what a history has if its pods share their notes.
type configMap struct {
	sim.Store
	// faults are the API server's own. A write follows a change after latency.
	faults  sim.StoreFaults
	latency time.Duration
	// wasRefused says that the files have had to serve alone.
	wasRefused bool
	// folders holds each pod's files.
	folders string
	// takeovers counts those that came with work.
	takeovers int
	// loweredAt is when a process with the files in loweredBy last sent a Lower under flags.
	loweredAt time.Time
	loweredBy string
}

// sharing is one process's side of that: the real Keeper, on the history's clock.
type sharing struct {
	keeper *notes.Keeper
	book   *notes.Book
	client *sim.StoreClient
	// The next Sync is at due. A change brings that forward, but not before notBefore.
	notBefore, due time.Time
	hasNews        bool
	isInheriting   bool
	// gated are the calls that wait for their note.
	gated []gatedCall
	// cutOffUntil is how long it cannot reach the API server, and leadsUntil how long it takes an
	// autoscaler that has lost the lease for looping.
	cutOffUntil, leadsUntil time.Time
	// stopsAt is when a stop gives up.
	stopsAt time.Time
}

type gatedCall struct {
	supply.Call
	permit notes.Permit
	until  time.Time
}

// openNotes is for a process that has just started, with no note.
func (p *pod) openNotes(folder string) {
	h, s := p.h, &sharing{client: p.h.notes.Client()}
	p.sharing = s
	p.folder = folder
	if folder == "" {
		p.folder = filepath.Join(h.notes.folders, strconv.Itoa(p.life))
	}
	s.keeper = notes.New(notes.Config{
		Folder: p.folder, Store: s.client, Now: func() time.Time { return h.Now }, Changed: func() { s.hasNews = true },
	})
	s.book = s.keeper.Open("g")
}

// runNotes does what the Keeper's goroutine and those of the gated calls would.
func (p *pod) runNotes(alarm *clock.Alarm) {
	h, s := p.h, p.sharing
	if p.stopping {
		// It may never be allowed to clear its flags.
		if s.stopsAt = cmp.Or(s.stopsAt, h.Now.Add(timers.Aftermath+timers.Call)); alarm.Due(s.stopsAt) {
			h.NoteDeath(0)
			p.Group = nil
		}
	}
	for p.Group != nil {
		ready := slices.IndexFunc(s.gated, func(g gatedCall) bool { return g.permit.Check() == nil || alarm.Due(g.until) })
		switch {
		case s.hasNews:
			s.hasNews = false
			p.step(nil)
		case ready >= 0:
			g := s.gated[ready]
			s.gated = slices.Delete(s.gated, ready, ready+1)
			isLastClear := g.Kind == supply.Unflag && p.stopping && g.permit.AllowsLastClear()
			if err := g.permit.Check(); err != nil && !isLastClear {
				if g.Kind == supply.Flag {
					h.NoteUnsaved(p.life)
				}
				p.step(group.Finished{Call: g.Call, Result: supply.Result{Err: err}})
			} else {
				p.sendPermitted(g.Call)
			}
		case alarm.Due(s.due):
			faults := h.notes.faults
			faults.Away = p.isCutOff()
			s.client.SetFaults(faults)
			s.notBefore, s.due = s.keeper.Sync(context.Background())
		default:
			return
		}
	}
}

func (p *pod) wakeKeeper() {
	s := p.sharing
	s.due = clock.Earlier(s.due, clock.Later(s.notBefore, p.h.Now.Add(p.h.notes.latency)))
}

// takeLegacy comes before each step.
func (p *pod) takeLegacy() {
	h, s := p.h, p.sharing
	if s == nil || s.isInheriting {
		return
	}
	legacy, found := s.book.Take(h.Now)
	if !found {
		return
	}
	s.isInheriting = true
	defer func() { s.isInheriting = false }()
	p.wakeKeeper()
	if legacy.Lost {
		h.Tell(func() string { return fmt.Sprintf("process %d has lost the notes", p.life) })
		p.step(group.Disown{Unshared: legacy.Unshared})
	}
	isUntainted := func(key string) bool { return h.Find(key).HasNode(h.Now) && !h.Find(key).Tainted }
	if h.seesNodes {
		legacy.Note = custody.Spare(legacy.Note, isUntainted)
	}
	if custody.HasWork(legacy.Note) {
		h.notes.takeovers++
	}
	if !legacy.Note.IsEmpty() && p.Group != nil {
		h.Tell(func() string { return fmt.Sprintf("process %d inherits %+v", p.life, legacy.Note) })
		h.NoteInherited(legacy.Note.Flags)
		p.step(group.Inherit{Note: legacy.Note})
	}
}

// putNote comes after each step.
func (p *pod) putNote() {
	if s := p.sharing; s != nil && !s.isInheriting && s.book.Put(p.h.Now, p.note, failing.Summary{}) {
		s.book.WriteFile()
		p.wakeKeeper()
	}
}

// gate reports whether it has taken a call on, as one that the rules of custody apply to.
func (p *pod) gate(call supply.Call) bool {
	if p.isSuperseded() {
		p.h.NoteUnsaved(p.life)
	}
	var waits time.Duration
	switch {
	case p.sharing == nil:
		return false
	case call.Kind == supply.Flag:
		waits = timers.UrgentRetry
	case call.Kind == supply.Unflag:
		waits = custody.Trust
	case call.Intent != supply.Lower:
		return false
	case p.sharing.book.Permit(p.note).Check() == nil:
		p.sendPermitted(call)
		return true
	}
	p.sharing.gated = append(p.sharing.gated, gatedCall{call, p.sharing.book.Permit(p.note), p.h.Now.Add(waits)})
	return true
}

// sendPermitted checks that no pod clears flags during the hold of another's Lower.
func (p *pod) sendPermitted(call supply.Call) {
	h, n := p.h, p.h.notes
	isInAnothersHold := n.loweredBy != p.folder && h.Now.Sub(n.loweredAt) < timers.Hold
	switch {
	case call.Intent == supply.Lower && len(p.note.Flags) > 0:
		n.loweredAt, n.loweredBy = h.Now, p.folder
	case call.Kind == supply.Unflag && isInAnothersHold && !n.wasRefused:
		h.Breach("flags are cleared %s after another pod's Lower", h.Now.Sub(n.loweredAt))
	}
	p.send(call)
}

func (p *pod) isCutOff() bool { return p.h.notes.faults.Away || p.h.Now.Before(p.sharing.cutOffUntil) }

func (p *pod) isSuperseded() bool { return p.sharing != nil && p.sharing.book.Superseded() }

func (p *pod) hasLostItsLeaseUnawares() bool {
	return p.sharing != nil && p.h.Now.Before(p.sharing.leadsUntil)
}

func (p *pod) noteLoop() {
	if p.sharing != nil {
		p.sharing.keeper.Looped(p.h.Now)
		p.wakeKeeper()
	}
}

// shows reports whether a real Node of the group maps to it.
func (p *pod) shows(m *faultmodel.Machine) bool {
	if p.sharing == nil {
		return true
	}
	if p.sharing.book.IsGoing(m.ID) {
		return false
	}
	p.sharing.book.NoteShown(m.ID)
	if p.sharing.book.Superseded() || p.isCutOff() {
		delete(p.h.promised, m) // The promise has not been read, and the taint may be lifted.
	}
	return true
}

// excuseUnsavedPromises is for when the leader goes. An answer does not wait for Kubernetes, so its
// promise may be lost, and the machine then stays.
func (h *history) excuseUnsavedPromises() {
	saved := fmt.Sprint(h.notes.Data())
	maps.DeleteFunc(h.promised, func(m *faultmodel.Machine, _ int) bool {
		return !strings.Contains(saved, fmt.Sprintf(`"key":%q`, m.ID))
	})
}

// loseLease moves the lease to the standby, while the old leader's sidecar runs on and is told nothing.
func (h *history) loseLease() {
	old := h.leader
	if old.Group != nil && h.ca.isLooping() {
		old.sharing.leadsUntil = h.ca.Refreshed.Add(timers.Loop)
	}
	h.excuseUnsavedPromises()
	h.restartAutoscaler(15 * time.Second)
	h.leader, h.standby = h.standby, old
	h.NoteAbsence(15 * time.Second)
}

func (h *history) cutOffLeader() {
	if p := h.leader; p.Group != nil {
		p.sharing.cutOffUntil = h.Now.Add(pick(h.dice, 20*time.Second, 2*time.Minute, 10*time.Minute))
	}
}

// happen is one of the cloud's faults, by name.
func (h *history) happen(name string) {
	if faultmodel.Named(name).Happen(h.Cloud) {
		h.faults++
	}
}

// untilNoted stops a moment after the leader has flags or a promise, or gives up. Left to chance, few
// takeovers would meet either.
func (h *history) untilNoted() {
	h.faults++
	wantsHold := h.dice.IntN(3) > 0
	if wantsHold {
		h.SoldOut = true
		h.pods = min(maxPods, len(h.Live())+2)
		h.ca.backedOffUntil = time.Time{}
	} else {
		h.pods = max(0, len(h.Live())-2)
		h.pass(unneededTime / 2)
		h.happen("the newest machine is replaced launch-first")
	}
	for i := 0; i < 100 && !custody.HasWork(h.leader.note); i++ {
		h.pass(time.Second)
	}
	h.pass(pick[time.Duration](h.dice, 0, 100, 700, 2500, 6000, 25000, 55000) * time.Millisecond)
	if wantsHold && h.dice.IntN(2) == 0 {
		h.SoldOut = false
		h.happen("a launch lands in 30 s")
	}
}

// noteActions come on top of the actions of every history.
var noteActions = []struct {
	name string
	do   func(*history)
}{
	{"the leader loses its lease", (*history).loseLease},
	{"the leader is cut off from the API server", (*history).cutOffLeader},
	{"the leader is cut off, and loses its lease", func(h *history) {
		h.cutOffLeader()
		h.loseLease()
	}},
	{"the leader is cut off, and its pod is replaced", func(h *history) {
		h.cutOffLeader()
		h.failOver(true)
	}},
	{"the leader's pod is replaced", func(h *history) { h.failOver(h.dice.IntN(2) == 0) }},
	{"the leader's pod is lost", func(h *history) { h.kill(h.leader, false, 0) }},
	{"the API server gets slower or quicker", func(h *history) { h.notes.latency = pick(h.dice, 0, 50*time.Millisecond, 3*time.Second) }},
	{"the API server changes its ways", func(h *history) {
		well := sim.StoreFaults{}
		faults := pick(h.dice, well, well, well, sim.StoreFaults{Away: true}, sim.StoreFaults{Away: true}, sim.StoreFaults{LoseReplies: true},
			sim.StoreFaults{RefuseAll: true}, sim.StoreFaults{RefuseWrites: true})
		h.Tell(func() string { return fmt.Sprintf("%+v", faults) })
		h.notes.faults = faults
		h.notes.wasRefused = h.notes.wasRefused || faults.RefuseAll || faults.RefuseWrites
	}},
}

func playWithSharedNotes(seed uint64, folders string, trace *strings.Builder) *history {
	h := newHistory(seed, trace)
	h.notes = &configMap{folders: folders}
	h.notes.latency = pick(h.dice, 0, 50*time.Millisecond, time.Second)
	h.pass(time.Second)
	for range 3 + h.dice.IntN(12) {
		if h.dice.IntN(2) == 0 {
			h.act()
		} else {
			if h.Kind == faultmodel.AWS && h.dice.IntN(2) == 0 {
				h.untilNoted()
			}
			a := pick(h.dice, noteActions...)
			h.Tell(func() string { return "ACTION: " + a.name })
			a.do(h)
		}
		h.pass(pick[time.Duration](h.dice, 0, 100, 700, 2500, 6000, 11000, 25000, 70000, 130000) * time.Millisecond)
	}
	h.unlucky, h.leader.doomed = 0, false
	h.notes.faults = sim.StoreFaults{}
	h.Heal()
	// No file is needed, unless the ConfigMap was refused. This comes before an operator clears any flag.
	h.lostFiles = h.notes.wasRefused
	h.pass(convergesWithin / 4)
	for _, m := range h.Live() {
		if m.Flagged() && !m.FlaggedByOperator() && !h.lostFiles && !slices.Contains(h.leader.note.Flags, m.ID) {
			h.Breach("%s has a flag of ours that the leader does not know of", m.ID)
		}
	}
	// A successor spares a machine whose Node has lost its taint, even without a view.
	maps.DeleteFunc(h.promised, func(m *faultmodel.Machine, _ int) bool { return !m.Tainted })
	if h.converge() {
		h.audit()
	}
	h.losses = h.Verdict()
	return h
}

func TestRareHistoriesWithSharedNotes(t *testing.T) {
	for name, seed := range map[string]uint64{
		"a leader learns late that the note was taken before its promise":  861,
		"a pod that could not share its note clears its flags":             11412,
		"a process is killed before it can take its file over":             70108,
		"a machine is back at work when a promise to park it is inherited": 86420,
	} {
		if h := playWithSharedNotes(seed, t.TempDir(), nil); len(h.Breaches) > 0 {
			t.Errorf("%s: %s", name, h.Breaches[0])
		}
	}
}

// TestHistoriesWithSharedNotes adds overlapping pods, lost leases, and an API server that is away or refuses.
func TestHistoriesWithSharedNotes(t *testing.T) {
	var losses judge.Losses
	takeovers, runs := 0, (*histories+7)/8
	for n := range uint64(runs) {
		seed := *firstSeed + n
		h := playWithSharedNotes(seed, t.TempDir(), nil)
		if len(h.Breaches) > 0 {
			var trace strings.Builder
			playWithSharedNotes(seed, t.TempDir(), &trace)
			t.Errorf("%s, with -seed=%d -histories=1:\n%s", h.Breaches[0], seed, &trace)
		}
		losses.Add(h.losses)
		takeovers += h.notes.takeovers
	}
	t.Logf("%d histories had %d takeovers of flags or deletes, and lost %+v", runs, takeovers, losses)
	if takeovers < runs/4 {
		t.Error("too few takeovers had any work to take")
	}
}
