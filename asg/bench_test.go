package asg_test

import (
	"testing"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// BenchmarkList includes the simulator's own work.
func BenchmarkList(b *testing.B) {
	w := &world{AWS: rig.NewAWS()}
	w.addGroups(100, sim.GroupSpec{Max: 50, Running: 50})
	b.ReportAllocs()
	for b.Loop() {
		backend, err := w.Backend(b.Context(), nil)
		if err != nil {
			b.Fatal(err)
		}
		if _, err := backend.List(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}
