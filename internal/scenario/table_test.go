package scenario_test

import (
	"testing"
	"testing/synctest"

	"github.com/scaleshim/scaleshim/internal/armsim"
	"github.com/scaleshim/scaleshim/internal/camodel"
	"github.com/scaleshim/scaleshim/internal/rig"
	"github.com/scaleshim/scaleshim/internal/scenario"
)

// setting is a simulated cloud, in one reading of its behaviour.
type setting struct {
	name, cloud string
	azure       armsim.Options
}

var (
	clouds = []setting{{name: "aws", cloud: "aws"}, {name: "azure", cloud: "azure"}}
	// otherAzures cover what Azure does not document, and Flexible sets.
	otherAzures = []setting{
		{"azure rolls back", "azure", armsim.Options{RollBack: true}},
		{"azure stalls and lowers late", "azure", armsim.Options{Stall: true, LateDecrement: true}},
		{"azure flexible", "azure", armsim.Options{Flexible: true}},
		{"azure flexible with deltas", "azure", armsim.Options{Flexible: true, DeltaWrites: true, RollBack: true}},
	}
)

func TestWithDefaultTimers(t *testing.T) { playAll(t, scenario.Defaults, clouds) }

// These are the timers of the end-to-end tests, so the results can be compared.
func TestWithBriskTimers(t *testing.T) { playAll(t, scenario.Brisk, clouds) }

func TestOtherReadingsOfAzure(t *testing.T) { playAll(t, scenario.Brisk, otherAzures) }

func playAll(t *testing.T, timing scenario.Timing, settings []setting) {
	for _, behaviour := range camodel.Behaviours {
		for _, where := range settings {
			for _, s := range scenario.All {
				t.Run(string(behaviour)+"/"+where.name+"/"+s.Name, func(t *testing.T) {
					t.Parallel()
					synctest.Test(t, func(t *testing.T) { play(t, s, behaviour, timing, where) })
				})
			}
		}
	}
}

func play(t *testing.T, s scenario.Scenario, behaviour camodel.Behaviour, timing scenario.Timing, where setting) {
	var cloud rig.Rig = rig.NewAWS()
	if where.cloud == "azure" {
		cloud = rig.NewAzureWith(where.azure)
	}
	s.Play(t, scenario.Stage{
		World:     newModelWorld(t, cloud, behaviour, timing, s.ScalesDown),
		Cloud:     cloud,
		CloudName: where.cloud,
		KeepsSize: where.azure.Flexible || where.azure.Stall,
		Timing:    timing,
	})
}
