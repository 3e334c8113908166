package capacity_test

import (
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/sim/faultmodel"
	"github.com/scaleshim/scaleshim/sim/judge"
)

var leastFaults = flag.Int("faults", 0, "try this many faults in one run, on every cloud")

func TestMain(m *testing.M) {
	debug.SetGCPercent(2000) // The live heap is tiny.
	m.Run()
}

type askKind uint8

const (
	buy askKind = iota
	// giveUp releases whatever is missing, from then on.
	giveUp
	removeOldest
	removeNewest
)

type ask struct {
	kind askKind
	at   time.Duration
	// victim is set for a delete that is asked for again.
	victim *faultmodel.Machine
}

// story is a group, and what an autoscaler asks of it.
type story struct {
	faultmodel.Config
	name string
	asks []ask
	// Faults come in the first window, at any call, and while a wait of five minutes runs.
	window      time.Duration
	waitsForGap bool
	// omitsFirst has replies lack a machine from before the first one.
	omitsFirst bool
	trustsGaps bool
	// opening are faults that are part of the story. They count as one of a run's.
	opening []string
	// plot are more of them, each at a tick.
	plot []twist
}

type twist struct {
	at    time.Duration
	fault string
}

var stories = []story{
	{name: "grow", Config: faultmodel.Config{Machines: 2}, asks: []ask{{kind: buy, at: tick}}},
	{name: "stock-out", Config: faultmodel.Config{Machines: 2, SoldOut: true}, asks: []ask{{kind: buy}, {kind: giveUp, at: 2 * tick}}},
	{name: "stock-out from zero", Config: faultmodel.Config{SoldOut: true}, asks: []ask{{kind: buy}, {kind: giveUp, at: 2 * tick}}},
	{name: "scale down", Config: faultmodel.Config{Machines: 3}, asks: []ask{{kind: removeOldest, at: tick}}},
	{name: "scale down twice", Config: faultmodel.Config{Machines: 3}, asks: []ask{{kind: removeOldest}, {kind: removeNewest, at: 2 * tick}}},
	{name: "grow and scale down", Config: faultmodel.Config{Machines: 2}, asks: []ask{{kind: buy}, {kind: removeOldest, at: 4 * tick}}},
	{name: "scale down and grow", Config: faultmodel.Config{Machines: 3}, asks: []ask{{kind: removeNewest}, {kind: buy, at: tick}}},
	{
		name: "scale down in a stock-out", Config: faultmodel.Config{Machines: 2, SoldOut: true},
		asks: []ask{{kind: buy}, {kind: removeOldest, at: tick}, {kind: giveUp, at: 2 * tick}},
	},
	{
		name: "grow twice over a lowering", Config: faultmodel.Config{Machines: 3}, opening: []string{"an operator lowers the size"},
		asks: []ask{{kind: buy, at: tick / 2}, {kind: buy, at: tick + tick/5}},
	},
	{
		name: "scale down a machine that is being replaced", Config: faultmodel.Config{Machines: 3},
		opening: []string{"the oldest machine is replaced launch-first"}, asks: []ask{{kind: removeOldest, at: 2 * tick}},
	},
	{
		name: "scale down an unhealthy machine", Config: faultmodel.Config{Machines: 3},
		opening: []string{"launches are slow", "the oldest machine is unhealthy"}, asks: []ask{{kind: removeOldest, at: 2 * tick}},
	},
	{name: "a gap is found", Config: faultmodel.Config{Machines: 2, Gap: 1, SoldOut: true}, asks: []ask{{kind: giveUp}}, waitsForGap: true},
	{name: "a found gap is a machine", Config: faultmodel.Config{Machines: 3}, asks: []ask{{kind: giveUp}}, waitsForGap: true, omitsFirst: true},
}

// setting is a cloud on which every story is told.
type setting struct {
	name string
	edit func(*story)
	// faults is how many one run has at most.
	faults int
	// losses are what all stories lose with that many, within the guarantees. A change of them needs a reason.
	losses judge.Losses
}

var settings = []setting{
	{
		"aws, slow", func(s *story) { s.Slow, s.Skew = true, -5*time.Minute }, 2,
		judge.Losses{Crossed: judge.Victims{Established: 3365, Newcomers: 100}, Abandoned: 89, Flags: 1447},
	},
	{"aws", func(*story) {}, 1, judge.Losses{Crossed: judge.Victims{Established: 18}, Abandoned: 1, Flags: 4}},
	{
		"aws, weights", func(s *story) { s.Slow, s.Weights = true, []int{1, 2} }, 1,
		judge.Losses{Crossed: judge.Victims{Established: 4, Newcomers: 5}, Flags: 16},
	},
	{
		"aws, weights, quick", func(s *story) { s.Weights = []int{1, 2} }, 1,
		judge.Losses{Crossed: judge.Victims{Established: 13, Newcomers: 1}, Flags: 8, Refilled: judge.Victims{Established: 11}},
	},
	{"aws, denied", func(s *story) { s.Slow, s.Denied = true, true }, 1, judge.Losses{Crossed: judge.Victims{Established: 15}}},
	{"aws, off", func(s *story) { s.Off, s.Skew = true, 5*time.Minute }, 1, judge.Losses{Crossed: judge.Victims{Established: 18}}},
	{"uniform, slow", func(s *story) { s.Kind, s.Slow = faultmodel.Uniform, true }, 1, judge.Losses{}},
	{"uniform", func(s *story) { s.Kind = faultmodel.Uniform }, 1, judge.Losses{}},
	{"flexible", func(s *story) { s.Kind, s.Slow = faultmodel.Flexible, true }, 1, judge.Losses{}},
}

func (s story) on(where setting) story {
	s.Max, s.window = 10, s.asks[len(s.asks)-1].at+4*tick
	where.edit(&s)
	return s
}

// choice is the nth of a run, where that is a fault.
type choice struct{ nth, way int }

// walk is one story's tree of runs.
type walk struct {
	story  story
	runs   int
	losses judge.Losses
	// breach has the trace of the first run that broke a promise.
	breach string
}

// replay returns the run, and how many ways there were at each of its choices.
func (w *walk) replay(faults []choice, trace *strings.Builder) (r *run, ways []int) {
	left := faults
	r = play(w.story, func(n int) (way int) {
		if len(left) > 0 && left[0].nth == len(ways) {
			way, left = left[0].way, left[1:]
		}
		ways = append(ways, n)
		return way
	}, trace)
	if !r.void {
		r.audit(len(faults) + len(w.story.opening) + len(w.story.plot))
		r.losses = r.Verdict()
	}
	return r, ways
}

// visit plays the run with these faults, and then each run that has up to more of them later on.
func (w *walk) visit(faults []choice, more int) {
	r, ways := w.replay(faults, nil)
	if r.void {
		return
	}
	w.runs++
	w.losses.Add(r.losses)
	if len(r.Breaches) > 0 {
		var trace strings.Builder
		w.replay(faults, &trace)
		w.breach = fmt.Sprintf("%s, after the choices %v:\n%s", r.Breaches[0], faults, &trace)
	}
	first := 0
	if len(faults) > 0 {
		first = faults[len(faults)-1].nth + 1
	}
	for nth := first; nth < len(ways) && more > 0; nth++ {
		for way := 1; way < ways[nth] && w.breach == ""; way++ {
			w.visit(append(faults[:len(faults):len(faults)], choice{nth, way}), more-1)
		}
	}
}

// TestStoriesWithAFewFaultsAtAnyStep tries every choice of up to two faults, or as many as -faults says.
func TestStoriesWithAFewFaultsAtAnyStep(t *testing.T) {
	for _, where := range settings {
		faults := max(where.faults, *leastFaults)
		if testing.Short() {
			faults = 1
		}
		t.Run(where.name, func(t *testing.T) {
			t.Parallel()
			walks := make([]walk, len(stories))
			t.Cleanup(func() {
				var total walk
				for _, w := range walks {
					total.runs += w.runs
					total.losses.Add(w.losses)
				}
				t.Logf("%d runs with up to %d faults lost %+v", total.runs, faults, total.losses)
				ranAll := !slices.ContainsFunc(walks, func(w walk) bool { return w.runs == 0 || w.breach != "" })
				if ranAll && faults == where.faults && total.losses != where.losses {
					t.Errorf("the losses are %+v, and were %+v", total.losses, where.losses)
				}
			})
			for i, s := range stories {
				t.Run(s.name, func(t *testing.T) {
					t.Parallel()
					w := &walks[i]
					w.story = s.on(where)
					if w.visit(nil, max(1, faults-min(1, len(s.opening)))); w.breach != "" {
						t.Error(w.breach)
					}
				})
			}
		})
	}
}

// TestALowerWithTwoFaultsOnACloudThatPicksAtOnce has the pairs that a slow cloud leaves time to repair.
func TestALowerWithTwoFaultsOnACloudThatPicksAtOnce(t *testing.T) {
	for _, s := range stories {
		if s.name != "stock-out" && !s.omitsFirst {
			continue
		}
		w := walk{story: s.on(setting{edit: func(*story) {}})}
		if w.visit(nil, 2); w.breach != "" {
			t.Errorf("%s: %s", s.name, w.breach)
		}
	}
}

func TestTheProofFailsWithoutEachDefence(t *testing.T) {
	for name, takeAway := range map[string]func(*story){
		"the shield":                   func(s *story) { s.Without = faultmodel.Flags },
		"the flags of a weighted Grow": func(s *story) { s.Weights, s.Without, s.SoldOut = []int{1, 2}, faultmodel.Flags, false },
		"If-Match":                     func(s *story) { s.Kind, s.Without = faultmodel.Uniform, faultmodel.Versions },
		"the repair":                   func(s *story) { s.Slow, s.Without = true, faultmodel.LaunchRecords },
		"the health of machines":       func(s *story) { s.Without = faultmodel.HealthStatus },
		"the wait on a found gap":      func(s *story) { s.trustsGaps = true },
		"that wait on Azure, likewise": func(s *story) { s.Kind, s.trustsGaps = faultmodel.Uniform, true },
	} {
		lost := func(s story) bool {
			w := walk{story: s.on(setting{edit: takeAway})}
			w.visit(nil, 2)
			return strings.Contains(w.breach, "was working")
		}
		if !slices.ContainsFunc(stories, lost) {
			t.Errorf("without %s, no working machine is lost", name)
		}
	}
}
