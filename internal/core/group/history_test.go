package group_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/sim/faultmodel"
	"github.com/scaleshim/scaleshim/sim/judge"
)

var (
	histories = flag.Int("histories", defaultHistories, "how many histories to run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
)

const (
	// shards run side by side.
	shards = 4
	// convergesWithin covers an outage, an omission, a hold and two provision times.
	convergesWithin = time.Hour
	maxPods         = 8
	maxParked       = 2
	// defaultHistories lose pinnedLosses.
	defaultHistories = 1000
)

// pinnedLosses are within the guarantees. A change of them needs a reason.
var pinnedLosses = judge.Losses{Overshoot: judge.Victims{Established: 7, Newcomers: 3}, Refilled: judge.Victims{Established: 3}}

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// history is one group under an autoscaler, a standby and an operator. It follows from its seed alone.
type history struct {
	*faultmodel.Cloud
	dice *rand.Rand
	// unlucky is the share of calls that go wrong.
	unlucky float64
	// faults counts all that has gone wrong.
	faults int

	leader, standby *pod
	// stopping are pods that have been told to go.
	stopping []*pod
	lives    int
	// lostFiles says that a note has been lost.
	lostFiles bool
	// notes is nil unless the pods share theirs.
	notes *configMap
	// seesNodes says that the pods watch the cluster.
	seesNodes bool
	ca        *autoscaler
	losses    judge.Losses

	// pods each need a machine. The rest is what the checks go by.
	pods  int
	named map[string]bool
	// promised has the machines whose deletes were answered OK, each with its parks until then.
	promised       map[*faultmodel.Machine]int
	asked, deleted int
}

func newHistory(seed uint64, trace *strings.Builder) *history {
	dice := rand.New(rand.NewPCG(seed, 0))
	config := faultmodel.Config{
		Kind:     pick(dice, faultmodel.AWS, faultmodel.AWS, faultmodel.AWS, faultmodel.Uniform, faultmodel.Flexible),
		Machines: 1 + dice.IntN(4), Min: dice.IntN(2), Max: 30, Slow: dice.IntN(2) == 0, Skew: pick(dice, 0, 5*time.Minute, -5*time.Minute),
		Tags: pick(dice, nil, nil, optionTag("scaledownunneededtime", "3m"), optionTag("maxnodeprovisiontime", "8m")),
	}
	if config.Kind == faultmodel.AWS {
		config.Denied, config.Off = dice.IntN(8) == 0, dice.IntN(8) == 0
		config.Weights = pick(dice, nil, nil, nil, nil, []int{2}, []int{1, 2}, []int{2, 3})
	}
	config.Parks = config.Kind == faultmodel.Uniform && dice.IntN(2) == 0
	h := &history{
		Cloud: faultmodel.New(config, epoch), dice: dice, pods: config.Machines,
		named: map[string]bool{}, promised: map[*faultmodel.Machine]int{}, seesNodes: dice.IntN(2) == 0,
	}
	if trace != nil {
		h.Trace = func(line string) { fmt.Fprintf(trace, "%11v  %s\n", h.Now.Sub(epoch).Round(time.Millisecond), line) }
		h.Trace(fmt.Sprintf("%+v", config))
	}
	h.leader, h.standby = h.newPod(), h.newPod()
	h.ca = h.newAutoscaler(0)
	return h
}

func optionTag(key, value string) []cloud.Tag {
	return []cloud.Tag{{Kind: cloud.OptionTag, Key: key, Value: value}}
}

func pick[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

// allWeights leaves nearly half of the steps to the cloud's faults.
const allWeights = 42

// actions come on top of those.
var actions = []struct {
	name   string
	weight int
	do     func(*history)
}{
	{"pods come", 7, func(h *history) { h.pods = min(maxPods, max(h.pods, len(h.Live()))+1+h.dice.IntN(3)) }},
	{"pods go", 4, func(h *history) { h.pods = max(0, h.pods-1-h.dice.IntN(3)) }},
	{"calls go wrong more or less often", 2, func(h *history) { h.unlucky = pick(h.dice, 0, 0.1, 0.4) }},
	{"the cloud gets slower or quicker", 1, func(h *history) { h.SetSlow(!h.Slow) }},
	{"the pause tag changes", 1, func(h *history) {
		h.SetPause(cloud.Pause{ScaleUp: h.dice.IntN(2) == 0, ScaleDown: h.dice.IntN(2) == 0})
	}},
	{"the autoscaler restarts", 1, func(h *history) { h.restartAutoscaler(0) }},
	{"the shim is killed", 2, func(h *history) { h.kill(h.leader, true, pick(h.dice, 0, 20*time.Second, 3*time.Minute)) }},
	{"the shim is killed, and loses its files", 1, func(h *history) { h.kill(h.leader, false, 0) }},
	{"the shim is to die at its next write", 2, func(h *history) { h.leader.doomed = true }},
	{"the standby takes over from a pod that stops", 1, func(h *history) { h.failOver(true) }},
	{"the standby takes over from a pod that is lost", 1, func(h *history) { h.failOver(false) }},
}

func (h *history) act() {
	n := h.dice.IntN(allWeights)
	for _, a := range actions {
		if n -= a.weight; n < 0 {
			h.Tell(func() string { return "ACTION: " + a.name })
			a.do(h)
			return
		}
	}
	if pick(h.dice, faultmodel.Faults...).Happen(h.Cloud) {
		h.faults++
	}
}

// pass lets everything run for a time.
func (h *history) pass(d time.Duration) {
	for end := h.Now.Add(d); h.Now.Before(end) && len(h.Breaches) == 0; {
		alarm := &clock.Alarm{Now: h.Now, At: end}
		for f := h.Reply(); f != nil; f = h.Reply() {
			h.deliver(f)
		}
		h.ca.run(alarm)
		h.stopping = slices.DeleteFunc(h.stopping, (*pod).hasStopped)
		for _, p := range h.allPods() {
			p.run(alarm)
		}
		h.Advance(clock.Earlier(alarm.At, h.NextEvent()))
	}
}

func (h *history) play() {
	for range 5 + h.dice.IntN(25) {
		h.act()
		h.pass(pick[time.Duration](h.dice, 0, 100, 700, 2500, 6000, 11000, 25000, 70000, 130000) * time.Millisecond)
	}
	h.unlucky, h.leader.doomed = 0, false
	h.Heal()
	if h.converge() {
		h.audit()
		h.wantExactPurchase()
	}
	h.losses = h.Verdict()
}

func (h *history) converge() bool {
	hasCleared := false
	for deadline := h.Now.Add(convergesWithin); len(h.Breaches) == 0; h.pass(30 * time.Second) {
		switch problem := h.unsettled(); {
		case problem == "":
			return true
		case deadline.Sub(h.Now) <= convergesWithin*3/4 && !hasCleared && h.leader.Status(h.Now, tool).ProtectedSince.IsZero():
			hasCleared = true
			h.ClearFlags() // An operator's flags, or a lost pod's, can hold up a replacement for good.
		case h.Now.After(deadline):
			h.Breach("an hour after the faults stopped, %s", problem)
		}
	}
	return false
}

func (h *history) unsettled() string {
	p, live := h.leader, h.running()
	switch {
	case !p.isReady() || len(h.stopping) > 0 || !h.IsSettled() || p.Busy() || h.ca.isWaiting():
		return "work is under way"
	case slices.ContainsFunc(h.Live(), func(m *faultmodel.Machine) bool { return m.WasOmittedSince(h.Now.Add(-h.Traits().ListEvery)) }):
		return "listings lack a machine"
	case h.ca.joined() < h.pods:
		return "pods are pending"
	case len(live) > max(h.pods, p.Bounds(h.Now, h.ca.Caller).Min):
		return "there are spare machines"
	case p.Target(h.Now, h.ca.Caller) != len(live) || len(p.Instances(h.Now, tool)) != len(live):
		return fmt.Sprintf("the target is %d and the listing %v, for %d machines", p.Target(h.Now, h.ca.Caller), p.Instances(h.Now, tool), len(live))
	case h.Size() > max(h.Units(), h.Min) && h.mayBeLowered():
		return "the size holds capacity that nobody wants"
	}
	return ""
}

// running returns the machines that are not parked. One that is off while its Node is in use is not.
func (h *history) running() []*faultmodel.Machine {
	return slices.DeleteFunc(h.Live(), func(m *faultmodel.Machine) bool { return m.IsOff() && (m.Tainted || !m.HasNode(h.Now)) })
}

func (h *history) mayBeLowered() bool {
	return len(h.Live()) == 0 || h.Kind == faultmodel.Uniform || h.Kind == faultmodel.AWS && !h.Denied && !h.Off
}

func (h *history) audit() {
	for _, m := range h.Live() {
		if m.Flagged() && !m.FlaggedByOperator() && !h.lostFiles {
			h.Breach("%s is left with a flag", m.ID)
		}
		if parks, promised := h.promised[m]; promised && m.Parks == parks && !h.lostFiles {
			h.Breach("%s lives, although its delete was answered OK", m.ID)
		}
	}
	// A delete that keeps the size is replaced once.
	if spares := h.Launches - h.asked - h.Due; spares > 0 && spares > h.faults+h.deleted*slices.Max(append(h.Weights, 1)) {
		h.Breach("%d spare machines were launched", spares)
	}
}

// wantExactPurchase adds pods to a group that has healed, and interrupts their machines' boot.
func (h *history) wantExactPurchase() {
	if len(h.Weights) > 1 || h.Size() != len(h.Live())*slices.Max(append(h.Weights, 1)) || h.Size() != h.Units() || h.ca.joined() != len(h.running()) {
		return // Written-off capacity is filled too, a replacement may be held up, and a large machine fills several slots.
	}
	// A listing that is still catching up would hide what is bought.
	for deleted := -1; deleted != h.deleted && len(h.Breaches) == 0; {
		deleted = h.deleted
		h.pass(faultmodel.Omission)
	}
	if h.unsettled() != "" {
		return
	}
	h.Tell(func() string { return "LAST PODS" })
	before, needed := h.Launches, 1+h.dice.IntN(4)
	h.pods = len(h.running()) + needed
	h.pass(15 * time.Second)
	pick(h.dice, func() {}, func() { h.restartAutoscaler(0) }, func() { h.kill(h.leader, true, 0) }, func() { h.failOver(false) }, func() { h.kill(h.leader, false, 0) })()
	if h.converge() && h.Launches-before != needed {
		h.Breach("%d machines were launched for %d pods", h.Launches-before, needed)
	}
}

func TestHistories(t *testing.T) {
	if testing.Short() {
		*histories = min(*histories, 100)
	}
	losses := make([]judge.Losses, shards)
	t.Cleanup(func() {
		var total judge.Losses
		for _, l := range losses {
			total.Add(l)
		}
		t.Logf("%d histories lost %+v", *histories, total)
		if *histories == defaultHistories && *firstSeed == 1 && !t.Failed() && total != pinnedLosses {
			t.Errorf("the losses are %+v, and were %+v", total, pinnedLosses)
		}
	})
	for shard := range shards {
		t.Run(fmt.Sprint(shard), func(t *testing.T) {
			t.Parallel()
			for n := shard; n < *histories; n += shards {
				seed := *firstSeed + uint64(n)
				h := newHistory(seed, nil)
				if h.play(); len(h.Breaches) > 0 {
					t.Errorf("%s, with -seed=%d -histories=1:\n%s", h.Breaches[0], seed, traceOf(seed))
				}
				losses[shard].Add(h.losses)
			}
		})
	}
}

func traceOf(seed uint64) string {
	var trace strings.Builder
	newHistory(seed, &trace).play()
	return trace.String()
}

func TestAHistoryReplaysExactly(t *testing.T) {
	for seed := range uint64(20) {
		if first := traceOf(seed); first != traceOf(seed) || first == traceOf(seed+1) {
			t.Errorf("the seed %d does not decide its history", seed)
		}
	}
}
