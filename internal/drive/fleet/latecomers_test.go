package fleet_test

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

func TestALaunchThatCrossesALowerIsFlaggedOrTheLowerIsUndone(t *testing.T) {
	for name, c := range map[string]struct {
		running     int
		hook        time.Duration
		size, flags int
	}{
		"beside working nodes": {running: 2, size: 3, flags: 3},
		"in an empty group":    {size: 1, flags: 1},
		"under a launch hook":  {running: 2, hook: 2 * time.Minute, size: 5, flags: 2},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, "aws", sim.GroupSpec{Running: c.running, Launch: sim.Launch{Outcome: sim.Silent}}, func(t *testing.T, w *world) {
				w.aws().Configure(group, func(s *awssim.Settings) {
					s.PendingFor = c.hook
					s.ScaleInAfter = 20 * time.Second
				})
				w.cloud.RaceNextShrink(group)
				w.check(w.conn.Increase(t.Context(), group, 3))
				w.check(w.conn.Decrease(t.Context(), group, 3))
				w.loop(30 * time.Second)
				target, err := w.conn.Target(group)
				w.check(err)
				if size := w.cloud.State(group).Desired; size != c.size || w.flags() != c.flags || target != c.running+1 {
					t.Errorf("the size is %d and the target %d, with %d flags", size, target, w.flags())
				}
				w.loop(10 * time.Minute)
				w.wantAlive(c.running + 1)
				if w.want(c.running+1, c.running+1); w.flags() != 0 {
					t.Errorf("%d flags are left", w.flags())
				}
			})
		})
	}
}
