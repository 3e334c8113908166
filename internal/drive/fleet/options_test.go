package fleet_test

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/placeholder"
	"github.com/scaleshim/scaleshim/sim"
)

var current = placeholder.Defaults{ProvisionTime: 15 * time.Minute}

// shownOptions is what one loop is told while it counts Nodes, and before it scales down.
type shownOptions struct {
	counting, scalingDown bool
	minimum, listed       int
}

// loopWithOptions makes the calls of one loop in the autoscaler's order. It lists the
// group only while it is waiting for it.
func (w *world) loopWithOptions(defaults placeholder.Defaults, nodes []placeholder.Node, waiting bool) (shown shownOptions) {
	time.Sleep(10*time.Second + time.Millisecond)
	w.check(w.conn.Refresh(w.t.Context()))
	groups, err := w.conn.Groups()
	w.check(err)
	for _, node := range nodes {
		_, _, err := w.conn.GroupForNode(node)
		w.check(err)
	}
	for i, told := range []*bool{&shown.counting, &shown.scalingDown} {
		_, err := w.conn.Target(group)
		if w.check(err); waiting && i == 0 {
			instances, err := w.conn.Instances(group)
			w.check(err)
			shown.listed = len(instances)
		}
		_, *told, err = w.conn.Options(group, defaults)
		w.check(err)
	}
	shown.minimum = groups[0].Min
	return shown
}

func TestOptionsAreNeverWithheldFromAScaleDown(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Options: map[string]string{"scaledownunneededtime": "20m"}}, func(t *testing.T, w *world) {
		w.aws().Unshielded = true // Its breaks hold scale-down too.
		w.restart(false)
		// A machine arrives every two minutes, and takes one to be Ready.
		for n := 1; n <= 10; n++ {
			w.loopWithOptions(current, w.nodes(0, n-1), false)
			w.check(w.conn.Increase(t.Context(), group, 1))
			if _, told, _ := w.conn.Options(group, current); !told {
				t.Errorf("machine %d: the request's timeout is set without the options", n)
			}
			for loop := range 11 {
				if shown := w.loopWithOptions(current, w.nodes(0, n), loop < 6); shown.counting || !shown.scalingDown || shown.minimum != 0 {
					t.Fatalf("machine %d, loop %d: %+v", n, loop, shown)
				}
			}
		}
	})
}

func TestOptionsReturnAfterTheWindowAndAnOldAutoscalerAlwaysHasThem(t *testing.T) {
	for _, legacy := range []bool{false, true} {
		on(t, "aws", sim.GroupSpec{Options: map[string]string{"scaledownunneededtime": "1h"}}, func(t *testing.T, w *world) {
			defaults := current
			defaults.Legacy = legacy
			w.loopWithOptions(defaults, nil, false)
			w.check(w.conn.Increase(t.Context(), group, 1))
			for loop := range 100 {
				// After 90 loops, a Node that is NotReady no longer counts as starting anyway.
				want := shownOptions{counting: legacy || loop >= 90, scalingDown: true}
				if got := w.loopWithOptions(defaults, w.nodes(0, 1), false); got != want {
					t.Fatalf("legacy: %t; loop %d has %+v, want %+v", legacy, loop, got, want)
				}
			}
		})
	}
}

func TestALongerProvisionTimeHoldsWhileOptionsAreWithheld(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Options: map[string]string{"maxnodeprovisiontime": "40m"}}, func(t *testing.T, w *world) {
		w.loopWithOptions(current, nil, false)
		w.check(w.conn.Increase(t.Context(), group, 2))
		for loop := range 120 {
			if shown := w.loopWithOptions(current, nil, true); !shown.counting || shown.listed != 2 {
				t.Fatalf("loop %d, with no Node: %+v", loop, shown)
			}
		}
		// Under its own 15 minutes, the autoscaler would give up on the other machine.
		if shown := w.loopWithOptions(current, w.nodes(0, 1), true); shown.counting || shown.listed != 1 {
			t.Errorf("with one Node after 20 minutes: %+v", shown)
		}
	})
}
