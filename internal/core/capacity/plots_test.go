package capacity_test

import (
	"testing"

	"github.com/scaleshim/scaleshim/sim/faultmodel"
)

var soldOut = faultmodel.Config{Machines: 2, SoldOut: true}

// plots are stories on AWS with more faults than every choice could be tried for.
var plots = []story{
	{
		name: "the pod before clears its flags after our Lower", Config: soldOut,
		asks: []ask{{kind: buy}, {kind: giveUp, at: tick}, {kind: buy, at: 5 * tick}},
		plot: []twist{{2 * tick, "another pod takes over"}},
	},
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
