package asg_test

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

func TestTheRecordShowsReplacementsUntilTheOldInstanceEnds(t *testing.T) {
	const lasts = 5 * time.Minute
	for name, c := range map[string]struct {
		happen    func(w *world, old, other string)
		want      cloud.Replacements
		filledGap bool
	}{
		"a rebalancing": {
			happen: func(w *world, old, _ string) { w.Replace(old, lasts) },
			want:   cloud.Replacements{AtLeast: 1, AtMost: 1},
		},
		"an unhealthy instance, launch-first": {
			happen: func(w *world, old, _ string) { w.ReplaceFor(awssim.Unhealthy, old, lasts) },
			want:   cloud.Replacements{AtLeast: 1, AtMost: 1},
		},
		"a rebalancing that has ended": {happen: func(w *world, old, _ string) { w.Replace(old, time.Minute) }},
		"an interruption":              {happen: func(w *world, old, _ string) { w.Evict(old) }, filledGap: true},
		"a rebalancing beside someone's delete": {
			happen: func(w *world, old, other string) {
				w.Replace(old, lasts)
				time.Sleep(time.Second)
				w.Terminate(other)
			},
			want: cloud.Replacements{AtMost: 1}, filledGap: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.AddGroup(sim.GroupSpec{Name: pool, Max: 10, Running: 3})
				backend, err := w.Backend(t.Context(), nil)
				if err != nil {
					t.Fatal(err)
				}
				machines := w.State(pool).Machines
				c.happen(w, machines[0].ProviderID, machines[1].ProviderID)
				time.Sleep(2 * time.Minute)
				g := backend.Read(t.Context(), cloud.Grow, []string{pool})[0].Group
				if newest := g.Machines[len(g.Machines)-1]; g.Replacements != c.want || newest.FilledGap != c.filledGap {
					t.Errorf("the replacements are %+v, and the newest machine is %+v", g.Replacements, newest)
				}
			})
		})
	}
}
