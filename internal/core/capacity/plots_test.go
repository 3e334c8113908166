package capacity_test

import (
	"testing"

	"github.com/scaleshim/scaleshim/sim/faultmodel"
)

// plots are stories on AWS with more faults than every choice could be tried for.
var plots = []story{
	{
		name: "the pod before clears its flags after our Lower", Config: faultmodel.Config{Machines: 2, SoldOut: true},
		asks: []ask{{kind: buy}, {kind: giveUp, at: tick}, {kind: buy, at: 5 * tick}},
		plot: []twist{{2 * tick, "another pod takes over"}},
	},
	{
		name: "a hook holds a replacement that comes during the hold", Config: faultmodel.Config{Machines: 2, SoldOut: true, Slow: true},
		asks: []ask{{kind: buy}, {kind: giveUp, at: 2 * tick}},
		plot: []twist{
			{0, "a hook holds new machines"}, {0, "AWS picks before a read can show the surplus"},
			{3 * tick, "a launch lands in 30 s"}, {3 * tick, "the oldest machine is replaced launch-first"},
		},
	},
	{
		name: "a new process takes an unhealthy machine for one that listings lack", Config: faultmodel.Config{Machines: 2},
		asks: []ask{{kind: removeOldest, at: 2 * tick}},
		plot: []twist{
			{0, "replies omit the newest machine"}, {0, "the oldest machine is unhealthy"}, {tick, "the shim restarts"},
		},
	},
	twoLaunchesCross("two launches cross a Lower", faultmodel.Config{Machines: 2}),
	twoLaunchesCross("they cross the Lower of an empty group", faultmodel.Config{}),
	twoLaunchesCross("they cross it, and flags are denied", faultmodel.Config{Denied: true}),
	twoLaunchesCross("they cross it, and flags are off", faultmodel.Config{Off: true}),
	twoLaunchesCross("a hook holds the first of them", faultmodel.Config{Machines: 2}, twist{0, "a hook holds new machines"}),
}

// twoLaunchesCross has the first one joined by the time that AWS picks for the second.
func twoLaunchesCross(name string, group faultmodel.Config, more ...twist) story {
	group.SoldOut = true
	group.Slow = true
	// The size is lowered just after the launches begin. Flags first take a tick to show.
	givesUpAt := 3 * tick
	if group.Machines > 0 {
		givesUpAt -= tick
	}
	return story{
		name: name, Config: group,
		asks: []ask{{kind: buy}, {kind: buy}, {kind: giveUp, at: givesUpAt}},
		plot: append(more,
			twist{3 * tick, "a launch lands at once"}, twist{3 * tick, "a launch lands in 30 s"},
			twist{5 * tick, "AWS picks before a read can show the surplus"},
		),
	}
}

func TestPlotsWithOneMoreFaultAtAnyStep(t *testing.T) {
	for _, s := range plots {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			w := walk{story: s.on(setting{edit: func(*story) {}})}
			if w.visit(nil, 1); w.breach != "" {
				t.Error(w.breach)
			}
		})
	}
}
