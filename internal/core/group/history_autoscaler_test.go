package group_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/placeholder"
	"github.com/scaleshim/scaleshim/sim/faultmodel"
)

const (
	provisionTime = 6 * time.Minute
	unneededTime  = 40 * time.Second
	backoffTime   = 5 * time.Minute
	callTimeout   = 30 * time.Second
)

// tool is a caller that is no autoscaler.
var tool = placeholder.Caller{ID: 1 << 32}

// autoscaler keeps of Cluster Autoscaler's loop what decides the fate of one group.
type autoscaler struct {
	placeholder.Caller
	h        *history
	handover group.Handover
	// request is the one that it waits for.
	request                         *group.Request
	loopAt, backedOffUntil, emptyAt time.Time
	// unplaced says that the shim knew no machine for a Node in the last loop.
	unplaced bool
	// isNew says that it has yet to lift the taints of its predecessor.
	isNew bool
	// parksAtAsking counts the parks that a machine had behind it when its delete was asked for.
	parksAtAsking map[*faultmodel.Machine]int
	// listedAt is when it first saw each instance that has no Node.
	listedAt map[string]time.Time
}

func (h *history) newAutoscaler(after time.Duration) *autoscaler {
	return &autoscaler{h: h, isNew: true, loopAt: h.Now.Add(after), listedAt: map[string]time.Time{}, parksAtAsking: map[*faultmodel.Machine]int{}}
}

func (a *autoscaler) isLooping() bool { return a.Loop > 1 && a.h.Now.Sub(a.Refreshed) < time.Minute }

func (a *autoscaler) isWaiting() bool { return a.request != nil || a.h.Now.Before(a.backedOffUntil) }

// disconnect ends the call under way, too.
func (a *autoscaler) disconnect() {
	request, id := a.request, a.ID
	a.Caller, a.request = placeholder.Caller{}, nil
	if p := a.h.leader; p.Group != nil {
		p.Forget(id)
		if request != nil {
			p.step(group.Abandoned{ID: request.ID, Err: context.Canceled})
		}
	}
}

func (a *autoscaler) nodes() []*faultmodel.Machine {
	return slices.DeleteFunc(a.h.Live(), func(m *faultmodel.Machine) bool { return !m.HasJoined(a.h.Now) })
}

func (a *autoscaler) joined() int { return len(a.nodes()) }

func (a *autoscaler) run(alarm *clock.Alarm) {
	h := a.h
	switch {
	case a.request != nil:
		if alarm.Due(a.request.Deadline) {
			h.Breach("a request has had no answer by its deadline")
		}
	case alarm.Due(a.loopAt):
		a.loopAt = h.Now.Add(scanInterval)
		alarm.Due(a.loopAt)
		if h.leader.isReady() {
			a.loop(h.leader)
		}
	}
}

func (a *autoscaler) refresh(p *pod, now time.Time) {
	if a.ID == 0 {
		a.h.lives++
		a.Caller = placeholder.Caller{ID: uint64(a.h.lives), Defaults: placeholder.Defaults{ProvisionTime: provisionTime}}
		a.handover, p.pollOnce = group.BeginHandover(1), true
	}
	a.Loop++
	a.Previous, a.Refreshed = a.Refreshed, now
	if a.Loop == 1 {
		a.emptyAt = time.Time{}
	}
	// The fleet has the group listed again for a new caller, and holds growth until then.
	a.handover.Follow(a.Loop, p.pollOnce && a.Loop == 1, func() bool { return p.Adoptable(now, a.Caller) > 0 })
	a.Handover = a.handover.Active
}

func (a *autoscaler) loop(p *pod) {
	h, now := a.h, p.tick()
	a.refresh(p, now)
	if a.Loop > 1 {
		p.noteLoop()
	}
	if a.Loop == 2 {
		p.step(nil)
	}
	if p.Group == nil {
		return
	}
	bounds := p.Bounds(now, a.Caller)
	var mapped []placeholder.Node
	a.unplaced = false
	for _, m := range h.Live() {
		if !m.HasNode(h.Now) {
			continue
		}
		node := placeholder.Node{ProviderID: m.ID, Name: m.ID}
		found, next := p.Resolve(now, a.Caller, node)
		if next != nil {
			p.step(next)
		}
		if p.Group == nil {
			return
		}
		if found && p.shows(m) {
			mapped = append(mapped, node)
			if a.isNew {
				h.untaint(m)
			}
			if p.Group == nil {
				return
			}
		} else if known, _ := p.Resolve(now, tool, placeholder.Node{ProviderID: m.ID, Kind: placeholder.Invented}); !known {
			a.unplaced = true
		}
	}
	a.isNew = false
	failed, lost := a.list(p, now)
	target := p.Target(now, a.Caller)
	options, told := p.Options(now, a.Caller)
	switch pending := h.pods - a.joined() - max(0, target-len(mapped)-len(slices.DeleteFunc(slices.Clone(lost), isReal))); {
	case len(failed) > 0:
		a.backedOffUntil = now.Add(backoffTime)
		a.ask(p, group.Request{Nodes: failed})
	case len(lost) > 0 && target > bounds.Min:
		a.ask(p, group.Request{Nodes: lost[:min(len(lost), target-bounds.Min)]})
	case pending > 0 && target < bounds.Max && !now.Before(a.backedOffUntil):
		a.handover.NoteIncrease(a.Loop)
		a.ask(p, group.Request{Delta: min(pending, bounds.Max-target), FailsInSlots: h.dice.IntN(2) == 0})
	case len(mapped) <= h.pods || target <= bounds.Min:
		a.emptyAt = time.Time{}
	case a.emptyAt.IsZero():
		a.emptyAt = now
	case options.UnneededTime != nil && told && now.Sub(a.emptyAt) < *options.UnneededTime || now.Sub(a.emptyAt) < unneededTime:
	case options.UnneededTime != nil && !told:
		h.Breach("a scale-down goes ahead while the group's options are withheld")
	default:
		h.dice.Shuffle(len(mapped), func(i, j int) { mapped[i], mapped[j] = mapped[j], mapped[i] })
		a.ask(p, group.Request{Nodes: mapped[:min(len(mapped)-h.pods, target-bounds.Min)]})
	}
}

// list returns the instances that have an error, and those that have been without a Node for too long.
func (a *autoscaler) list(p *pod, now time.Time) (failed, lost []placeholder.Node) {
	h := a.h
	instances := p.Instances(now, a.Caller)
	maps.DeleteFunc(a.listedAt, func(id string, _ time.Time) bool {
		return !slices.ContainsFunc(instances, func(instance placeholder.Instance) bool { return instance.ID == id })
	})
	for _, instance := range instances {
		node := placeholder.Node{ProviderID: instance.ID, Kind: placeholder.Invented}
		m := h.Find(instance.ID)
		if a.listedAt[instance.ID].IsZero() {
			a.listedAt[instance.ID] = now
		}
		switch {
		case m != nil && m.HasJoined(now) && instance.Failure != nil:
			h.Breach("%s has registered, and is listed with %s", m.ID, instance.Failure.Code)
		case instance.Failure != nil:
			failed = append(failed, node)
		case m != nil && m.HasJoined(now) || instance.State == placeholder.Deleting:
			a.listedAt[instance.ID] = now
		case now.Sub(a.listedAt[instance.ID]) > p.ProvisionTime(a.Caller)+scanInterval:
			if m != nil && m.HasNode(now) {
				node = placeholder.Node{ProviderID: m.ID, Name: m.ID} // It is scaled down as unready.
			}
			lost = append(lost, node)
		}
	}
	return failed, lost
}

func (a *autoscaler) ask(p *pod, request group.Request) {
	h := a.h
	h.lives++
	request.ID, request.Caller, request.Deadline = uint64(h.lives), a.Caller, h.Now.Add(pick(h.dice, callTimeout, callTimeout, 5*time.Second))
	request.Unplaced = a.unplaced
	a.request, h.asked = &request, h.asked+request.Delta
	for _, node := range request.Nodes {
		h.named[node.ProviderID] = true
		if m := h.Find(node.ProviderID); m != nil {
			h.deleted++
			a.parksAtAsking[m] = m.Parks
			m.Tainted = node.Kind == placeholder.Real
		}
	}
	h.Tell(func() string { return fmt.Sprintf("the autoscaler asks for %+d %v", request.Delta, request.Nodes) })
	p.step(request)
}

func (a *autoscaler) answered(answer group.Answer) {
	h, request := a.h, a.request
	if request == nil || request.ID != answer.ID {
		return
	}
	a.request = nil
	if answer.Err != nil {
		h.Tell(func() string { return "the autoscaler is told: " + answer.Err.Error() })
		if request.Delta > 0 {
			a.backedOffUntil = h.Now.Add(backoffTime)
		}
		for _, node := range request.Nodes {
			if m := h.Find(node.ProviderID); m != nil {
				m.Tainted = false
			}
		}
		return
	}
	for _, node := range request.Nodes {
		if node.Kind == placeholder.Real {
			m := h.Find(node.ProviderID)
			h.promised[m] = a.parksAtAsking[m]
		}
	}
}

func isReal(node placeholder.Node) bool { return node.Kind == placeholder.Real }
