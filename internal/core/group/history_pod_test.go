package group_test

import (
	"slices"
	"strconv"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/internal/core/parking"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/placeholder"
	"github.com/scaleshim/scaleshim/sim/faultmodel"
)

// pod is a shim and its files. It does for one group what the fleet's driver does.
type pod struct {
	// Group is nil while the process is dead, until returnsAt.
	*group.Group
	h         *history
	returnsAt time.Time
	note      supply.Note
	life      int
	// sharing and folder take the place of the saved note if the pods share theirs.
	sharing *sharing
	folder  string
	// doomed has it die as it sends its next write.
	doomed, stopping bool

	now, wake, polledAt, readAt time.Time
	polling, pollOnce           bool
}

func (h *history) newPod() *pod { return &pod{h: h} }

func (h *history) allPods() []*pod { return append([]*pod{h.leader, h.standby}, h.stopping...) }

func (p *pod) isReady() bool { return p.Group != nil && !p.readAt.IsZero() }

func (p *pod) hasStopped() bool { return p.Group == nil || !p.Busy() }

func (p *pod) run(alarm *clock.Alarm) {
	h := p.h
	if p.Group == nil {
		if !alarm.Due(p.returnsAt) {
			return
		}
		h.lives++
		folder := p.folder
		if h.notes != nil {
			p.note = supply.Note{}
		}
		view := placeholder.Config{Group: "g", Epoch: strconv.Itoa(h.lives), PartialFillWait: 2 * time.Minute, StaleFor: h.Traits().StaleFor}
		config := group.Config{View: view, Traits: h.Traits(), Note: p.note, Parking: &parking.Limits{Max: maxParked, MaxAge: 24 * time.Hour}}
		*p = pod{Group: group.New(config), h: h, note: p.note, life: h.lives}
		if h.notes != nil {
			p.openNotes(folder)
		}
	}
	if !p.wake.IsZero() && !p.wake.After(h.Now) {
		p.step(nil)
	}
	if p.sharing != nil {
		p.runNotes(alarm)
	}
	if p.Group == nil {
		alarm.Due(h.Now.Add(faultmodel.Instant))
		return
	}
	alarm.Due(p.wake)
	pause, wanted := p.PollPause(h.Now)
	switch {
	case p.pollOnce || p.readAt.IsZero():
		pause = h.Traits().PollEvery
	case !wanted:
		pause = h.Traits().ListEvery
	}
	if !p.polling && alarm.Due(p.polledAt.Add(pause)) {
		p.polling, p.pollOnce, p.polledAt = true, false, p.tick()
		p.send(supply.Call{Kind: supply.Read})
	}
}

// tick never gives the same time twice.
func (p *pod) tick() time.Time {
	p.now = clock.Later(p.h.Now, p.now.Add(time.Nanosecond))
	return p.now
}

func (p *pod) send(call supply.Call) {
	h, fates := p.h, faultmodel.Fates(call)
	fate := fates[0]
	if h.dice.Float64() < h.unlucky {
		fate, h.faults = pick(h.dice, fates[1:]...), h.faults+1
	}
	for _, removal := range call.Removals {
		if id := removal.Machine.ProviderID; !h.named[id] {
			h.Breach("%s is deleted, although nobody named it", id)
		}
	}
	h.Send(p.life, call, fate)
}

func (h *history) deliver(f *faultmodel.Flight) {
	pods := h.allPods()
	i := slices.IndexFunc(pods, func(p *pod) bool { return p.Group != nil && p.life == f.Sender })
	switch {
	case i < 0:
	case f.Call.At.IsZero():
		pods[i].polling = false
		pods[i].step(group.Reading{Reading: cloud.Reading{Group: f.Result.Group, Err: f.Result.Err}, Began: pods[i].polledAt})
	default:
		pods[i].step(group.Finished{Call: f.Call, Result: f.Result})
	}
}

func (p *pod) step(event group.Event) {
	h := p.h
	if p.takeLegacy(); p.Group == nil {
		return
	}
	isLeading := (p == h.leader && h.ca.isLooping()) || p.hasLostItsLeaseUnawares()
	effects := p.Step(group.Env{Now: p.tick(), Leading: isLeading, Stopping: p.stopping, Superseded: p.isSuperseded()}, event)
	if err := p.Check(); err != nil {
		h.Breach("%v", err)
	}
	if effects.Note != nil {
		p.note = *effects.Note
	}
	p.putNote()
	if effects.Read != nil {
		p.readAt = h.Now
	}
	p.wake, p.pollOnce = effects.Wake, p.pollOnce || effects.Poll
	for _, answer := range effects.Answers {
		h.ca.answered(answer)
	}
	for _, call := range effects.Calls {
		if !p.gate(call) {
			p.send(call)
		}
	}
	if p.doomed && slices.ContainsFunc(effects.Calls, func(c supply.Call) bool { return c.Kind == supply.Resize || c.Kind == supply.Delete }) {
		h.Tell(func() string { return "the shim dies" })
		h.kill(p, h.dice.IntN(3) > 0, pick(h.dice, 0, 0, 3*time.Minute))
	}
}

func (h *history) kill(p *pod, keepsFiles bool, absent time.Duration) {
	h.NoteDeath(absent)
	h.faults++
	if !keepsFiles {
		p.note, p.folder, h.lostFiles = supply.Note{}, "", true
	}
	if h.notes != nil {
		h.excuseUnsavedPromises()
	}
	p.Group, p.returnsAt, p.doomed = nil, h.Now.Add(absent), false
	if p == h.leader {
		h.ca.disconnect()
	}
}

// failOver has a new autoscaler lead on the standby, at once or when the old one's lease has run out.
func (h *history) failOver(orderly bool) {
	old, lease := h.leader, pick(h.dice, 0, 15*time.Second)
	if h.notes != nil {
		h.excuseUnsavedPromises()
	}
	h.restartAutoscaler(lease)
	if orderly && old.Group != nil {
		old.stopping, old.doomed, h.stopping = true, false, append(h.stopping, old)
	} else {
		h.kill(old, false, 0)
	}
	h.leader, h.standby = h.standby, h.newPod()
	h.NoteAbsence(lease)
}

func (h *history) restartAutoscaler(after time.Duration) {
	h.faults++
	h.ca.disconnect()
	h.ca = h.newAutoscaler(after)
}

// untaint is a new autoscaler that puts a Node back to work. A pod that sees the cluster calls its delete off.
func (h *history) untaint(m *faultmodel.Machine) {
	if !m.Tainted {
		return
	}
	m.Tainted = false
	h.Tell(func() string { return m.ID + " loses its taint" })
	if h.seesNodes || h.Parks {
		delete(h.promised, m)
	}
	for _, p := range h.allPods() {
		if h.seesNodes && p.Group != nil {
			p.step(group.Untainted{Key: m.ID})
		}
	}
}
