package vmss_test

import (
	"slices"
	"testing"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

func TestOnlyWhatShapesANodeChangesTheLaunchSettings(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.start(poolOf(1, sim.Launch{}))
		lookUp := func() (launch string, isVMCurrent bool) {
			group := w.read(cloud.Check)
			shape, err := w.backend.Shape(t.Context(), group)
			if err != nil {
				t.Fatal(err)
			}
			from := group.Machines[0].LaunchedFrom
			return shape.Launch, from == "" || slices.Contains(shape.LaunchesFrom, from)
		}
		first, _ := lookUp()

		w.JoinLoadBalancer(pool)
		w.Configure(pool, func(m *armsim.Model) {
			m.Tags["max"] = "50"
			m.Tags["scaleshim-pause"] = "all"
			m.Tags[tagPrefix+"label_team"] = "ml"
		})
		launch, isVMCurrent := lookUp()
		equal(t, "the settings after new bounds", launch, first)
		equal(t, "current after new bounds", isVMCurrent, true)

		w.ChangeModel(pool)
		launch, isVMCurrent = lookUp()
		equal(t, "the same settings with a new image", launch == first, false)
		equal(t, "current with a new image", isVMCurrent, false)
	})
}
