package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func newAWS() rig.Rig   { return rig.NewAWS() }
func newAzure() rig.Rig { return rig.NewAzureWith(armsim.Options{FrontDoor: true}) }

// makeRegionBusy spreads more activities than one listing of the region reads over the recent past.
func (s *stage) makeRegionBusy(over time.Duration) {
	const activities = 1200
	aws, isAWS := s.cloud.(*rig.AWS)
	if !isAWS {
		return
	}
	name := fmt.Sprint("not-ours-", time.Now().Unix())
	aws.AddGroupWith(sim.GroupSpec{Name: name}, func(settings *awssim.Settings) { clear(settings.Tags) })
	for i := range time.Duration(activities) {
		then := time.Now().Add(-over * i / activities)
		aws.AddActivity(name, awssim.Activity{Description: "Updating load balancers", Started: then, Ended: then, Status: "Successful"})
	}
}

// TestGrowthAfterARestart times a pod that only a late group fits, from the start of the shim.
func TestGrowthAfterARestart(t *testing.T) {
	const goal = 5 * time.Second
	for _, c := range []struct {
		name             string
		cloud            func() rig.Rig
		groups, machines int
		busyFor          time.Duration
		// lost is what it costs that an autoscaler which is not new shows its Nodes only in its first loop.
		lost time.Duration
	}{
		{"aws", newAWS, 100, 2, time.Hour, 0},
		{"aws", newAWS, 1000, 5, time.Hour, 0},
		{"aws, in one minute", newAWS, 100, 2, time.Minute, scanInterval},
		{"azure", newAzure, 150, 2, 0, scanInterval},
		{"azure", newAzure, 1000, 5, 0, scanInterval},
		{"azure", newAzure, 1000, 50, 0, scanInterval},
	} {
		onStage(t, fmt.Sprintf("%s/%dx%d", c.name, c.groups, c.machines), c.groups == 1000, c.cloud, func(s *stage) {
			s.addGroups(c.groups, sim.GroupSpec{Running: c.machines})
			s.cloud.SetFaults(slowCloud)
			s.newAutoscaler()
			restart := func(needed string) time.Duration {
				s.makeRegionBusy(c.busyFor)
				s.AddPods(c.machines+1, needed)
				started := time.Now()
				s.startShim()
				defer s.joinNewest(needed)
				return s.loopUntilGrown(needed).Sub(started)
			}
			s.report("after a restart of both", restart(s.groups[c.groups-1]), goal)
			s.shim.Kill()
			time.Sleep(2 * time.Hour)
			s.report("after a restart of the shim alone", restart(s.groups[c.groups-2]), goal+c.lost)
		})
	}
}

// The machines are in the last group, which no reading at the start reaches, and the autoscaler prefers the first.
func TestALargeFleetBuysNothingTwice(t *testing.T) {
	for name, cloud := range map[string]func() rig.Rig{"aws": newAWS, "azure": newAzure} {
		onStage(t, name, false, cloud, func(s *stage) {
			s.addGroups(150, sim.GroupSpec{Running: 1})
			s.AddPods(150+2, "")
			s.cloud.SetDesired(s.groups[149], 3)
			time.Sleep(time.Minute)
			s.makeRegionBusy(30 * time.Second)
			s.cloud.SetFaults(slowCloud)
			s.startShim()
			s.newAutoscaler()
			for range 12 {
				s.check(s.autoscaler.Loop(s.t.Context()))
				time.Sleep(scanInterval)
			}
			for _, group := range s.groups {
				if writes := s.cloud.State(group).Writes; len(writes) > 0 {
					s.t.Errorf("%s was resized: %v", group, writes)
				}
			}
		})
	}
}
