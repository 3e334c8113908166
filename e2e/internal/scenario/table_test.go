package scenario_test

import (
	"runtime/debug"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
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

func TestMain(m *testing.M) {
	// Each story's heap is small and short-lived, so collecting it would take a fifth of the time.
	debug.SetGCPercent(800)
	m.Run()
}

func TestWithDefaultTimers(t *testing.T) { playAll(t, scenario.Defaults, clouds) }

// These are the timers of the end-to-end tests, so the results can be compared.
func TestWithBriskTimers(t *testing.T) { playAll(t, scenario.Brisk, clouds) }

func TestOtherReadingsOfAzure(t *testing.T) { playAll(t, scenario.Brisk, otherAzures) }

// A standby's view is as old as its last listing, and may change at any point of
// the new leader's start.
func TestFailoverAtAnyPointOfTheListingCycle(t *testing.T) {
	failover := named("failover")
	for _, where := range clouds {
		for lead := time.Second; lead < time.Minute; lead += 3 * time.Second {
			t.Run(where.name+"/"+lead.String(), func(t *testing.T) {
				t.Parallel()
				synctest.Test(t, func(t *testing.T) {
					stage, world := newStage(t, failover, camodel.V136, scenario.Defaults, where)
					world.standbyLead = lead
					failover.Play(t, stage)
				})
			})
		}
	}
}

// Azure may drop a park or a start for the write that follows it, and a deallocation can
// take minutes.
func TestParkingWhereAzureDropsWhatItCancels(t *testing.T) {
	for _, takes := range []time.Duration{40 * time.Second, 4 * time.Minute} {
		where := setting{cloud: "azure", azure: armsim.Options{DropPreempted: true, DeallocateTime: takes}}
		for _, s := range []scenario.Scenario{named("parking, start two and buy one"), named("parking, a start fails")} {
			t.Run(takes.String()+"/"+s.Name, func(t *testing.T) {
				t.Parallel()
				synctest.Test(t, func(t *testing.T) {
					stage, _ := newStage(t, s, camodel.V136, scenario.Defaults, where)
					s.Play(t, stage)
				})
			})
		}
	}
}

func named(name string) scenario.Scenario {
	return scenario.All[slices.IndexFunc(scenario.All, func(s scenario.Scenario) bool { return s.Name == name })]
}

func playAll(t *testing.T, timing scenario.Timing, settings []setting) {
	behaviours := camodel.Behaviours
	if testing.Short() {
		behaviours, settings = []camodel.Behaviour{camodel.V136}, settings[:1]
	}
	for _, behaviour := range behaviours {
		for _, where := range settings {
			for _, s := range scenario.All {
				isUsual := behaviour == camodel.V136 && slices.Contains(clouds, where)
				if s.Settled && !isUsual {
					continue
				}
				if !s.RunsOn(where.cloud) || s.Parks && where.azure.Flexible {
					continue
				}
				t.Run(string(behaviour)+"/"+where.name+"/"+s.Name, func(t *testing.T) {
					t.Parallel()
					synctest.Test(t, func(t *testing.T) {
						stage, _ := newStage(t, s, behaviour, timing, where)
						s.Play(t, stage)
					})
				})
			}
		}
	}
}

func newStage(t *testing.T, s scenario.Scenario, behaviour camodel.Behaviour, timing scenario.Timing, where setting) (scenario.Stage, *modelWorld) {
	var cloud rig.Rig = rig.NewAWS()
	if where.cloud == "azure" {
		cloud = rig.NewAzureWith(where.azure)
	}
	s.Prepare(cloud)
	timing = s.Pace(timing)
	world := newModelWorld(t, cloud, behaviour, timing, s.ScalesDown)
	if s.Parks {
		world.parking = &server.Parking{Nodes: world.API(), Max: server.DefaultMaxParked, MaxAge: server.DefaultMaxParkedAge}
	}
	return scenario.Stage{
		World:       world,
		Cloud:       cloud,
		CloudName:   where.cloud,
		KeepsSize:   where.azure.Flexible || where.azure.Stall,
		Flexible:    where.azure.Flexible,
		Timing:      timing,
		VirtualTime: true,
	}, world
}
