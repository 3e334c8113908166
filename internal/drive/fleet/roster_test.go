package fleet_test

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func TestAGroupGoesOnlyAfterFiveMinutesAndKeepsItsState(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{Launch: sim.Launch{Outcome: sim.Silent}}, func(t *testing.T, w *world) {
		w.check(w.conn.Increase(t.Context(), group, 1))
		before, err := w.conn.Instances(group)
		w.check(err)
		w.cloud.SetFaults(sim.Faults{EmptyListings: math.MaxInt})
		time.Sleep(290 * time.Second)
		if _, err := w.conn.Target(group); err != nil {
			t.Errorf("the group went too soon: %v", err)
		}
		time.Sleep(3 * time.Minute)
		if _, err := w.conn.Target(group); !errors.Is(err, fleet.ErrUnknownGroup) {
			t.Errorf("the group is still there: %v", err)
		}
		w.cloud.SetFaults(sim.Faults{})
		time.Sleep(time.Minute)
		if after, err := w.conn.Instances(group); !slices.Equal(before, after) || err != nil {
			t.Errorf("the instances were %v, and are %v (%v)", before, after, err)
		}
	})
}

func TestARepeatedPageTokenFailsTheListingAtOnce(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{Running: 1}, func(t *testing.T, w *world) {
		calls := func() (n int) {
			for _, count := range w.cloud.Calls() {
				n += count
			}
			return n
		}
		before := calls()
		w.cloud.SetFaults(sim.Faults{RepeatTokens: true})
		time.Sleep(2 * time.Minute)
		// A listing that fails is tried again at the pace of polls, and each attempt reads two pages.
		if status := w.fleet.Status(); calls()-before > 110 || status.ListError == "" || len(status.Groups) != 1 {
			t.Errorf("%d calls left the status %+v", calls()-before, status)
		}
	})
}

func TestADayLongRetryAfterDoesNotBlindUs(t *testing.T) {
	on(t, "azure", sim.GroupSpec{}, func(_ *testing.T, w *world) {
		azure := w.cloud.(*rig.Azure)
		azure.Throttle(24*time.Hour, "ListScaleSets")
		w.loop(time.Minute)
		azure.Throttle(0, "ListScaleSets")
		w.cloud.SetDesired(group, 1)
		w.loop(5 * time.Minute)
		w.want(1, 1)
	})
}
