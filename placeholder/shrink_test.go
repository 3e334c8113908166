package placeholder_test

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

// writtenOff has one machine, and two slots that have been given up on.
func writtenOff(t *testing.T, options ...option) *world {
	w := newWorld(t, append([]option{old("a"), desired(3)}, options...)...)
	w.grpcurl().release(1, 2)
	w.wantSizes(1, 3)
	return w
}

func TestTheCloudFollowsTheTargetDown(t *testing.T) {
	w := writtenOff(t)
	w.lower()
	w.wantSizes(1, 1)
}

func TestTheSizeIsNeverLoweredBelowTheLiveMachines(t *testing.T) {
	w := writtenOff(t)
	w.launch("late")
	w.lower()
	w.wantSizes(2, 2)
}

func TestWhatIsBelowTheCloudsMinimumStaysWrittenOff(t *testing.T) {
	w := writtenOff(t, minimum(2))
	w.lower()
	w.wait(time.Hour)
	w.wantSizes(1, 2)
	w.launch("b")
	w.wantSizes(2, 2)
}

func TestTheSizeIsNotLoweredWhileThatIsUnsafe(t *testing.T) {
	for name, edit := range map[string]func(*cloud.Group){
		"a launch is under way":        func(g *cloud.Group) { g.Launching = true },
		"the backend does not vouch":   func(g *cloud.Group) { g.Shrinkable = false },
		"a replacement may be unshown": func(g *cloud.Group) { g.Machines = nil },
	} {
		w := writtenOff(t, staleFor(10*time.Second))
		w.wait(time.Minute)
		w.change(edit)
		if w.lower() {
			t.Errorf("lowered although %s", name)
		}
	}
}

func TestRepair(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*world)
		want int
	}{
		"a launch crossed the write":    {func(w *world) { w.launch("b") }, 2},
		"at most to the old size":       {func(w *world) { w.launch("b", "c", "d") }, 3},
		"not without a new machine":     {func(w *world) { w.wait(time.Second) }, 0},
		"not after the watch":           {func(w *world) { w.wait(placeholder.RepairWatch); w.launch("b") }, 0},
		"not over someone else's write": {func(w *world) { w.cloud.Desired = 0; w.launch("b") }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := writtenOff(t)
			w.lower()
			c.then(w)
			plan, needed := w.PlanRepair(w.now)
			if needed != (c.want > 0) || (needed && plan.To != c.want) {
				t.Fatalf("repair %+v, needed: %t; want a size of %d", plan, needed, c.want)
			}
			if needed {
				w.Repaired(w.now, plan)
				if _, again := w.PlanRepair(w.now); again {
					t.Error("one crossing is repaired twice")
				}
			}
		})
	}
}
