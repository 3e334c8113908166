package fleet_test

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
	"github.com/scaleshim/scaleshim/sim"
)

func TestOnlyCapacityInFlightIsPolledAndLessOnceItIsStuck(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{Running: 1, Launch: sim.Launch{Outcome: sim.Silent}}, func(t *testing.T, w *world) {
		pollsIn := func(d time.Duration) int {
			before := w.spy.count(cloud.Poll)
			time.Sleep(d)
			return w.spy.count(cloud.Poll) - before
		}
		idle := pollsIn(10 * time.Minute)
		w.check(w.conn.Increase(t.Context(), group, 1))
		brisk := pollsIn(time.Minute)
		time.Sleep(20 * time.Minute)
		if stuck := pollsIn(time.Minute); idle != 0 || brisk < 6 || stuck > 1 {
			t.Errorf("%d polls while idle, %d in the first minute and %d a minute once stuck", idle, brisk, stuck)
		}
	})
}

func TestANodeThatJoinsBeforeItsMachineIsReadHasRegistered(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{}, func(t *testing.T, w *world) {
		w.check(w.conn.Refresh(t.Context()))
		w.cloud.SetDesired(group, 1)
		if _, found, err := w.conn.GroupForNode(w.nodes(0, 1)[0]); found || err != nil {
			t.Fatalf("found: %t, with error %v", found, err)
		}
		time.Sleep(2 * time.Minute)
		if _, entries, err := w.fleet.GroupStatus(group); err != nil || len(entries) != 1 || entries[0].Phase != placeholder.PhaseRunning {
			t.Errorf("the entries are %+v (%v)", entries, err)
		}
	})
}
