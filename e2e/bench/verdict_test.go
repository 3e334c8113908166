package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// TestSoldOutAgain times the way from the first increase to that of the group that has room. The others
// were sold out an hour ago, and both programs have restarted since.
func TestSoldOutAgain(t *testing.T) {
	for name, cloud := range map[string]func() rig.Rig{"aws": newAWS, "azure": newAzure} {
		for soldOut, goal := range map[int]time.Duration{1: 4 * time.Second, 5: 10 * time.Second} {
			onStage(t, fmt.Sprintf("%s/%d", name, soldOut), false, cloud, func(s *stage) {
				s.addGroups(soldOut, sim.GroupSpec{Launch: sim.Launch{Outcome: sim.StockOut, Delay: time.Second}})
				s.addGroups(1, sim.GroupSpec{})
				s.cloud.SetFaults(slowCloud)
				first, last := s.groups[0], s.groups[soldOut]
				fallBack := func() time.Duration {
					s.startShim()
					s.newAutoscaler()
					time.Sleep(scanInterval)
					s.AddPods(1, "")
					writes := len(s.cloud.State(first).Writes)
					return s.loopUntilGrown(last).Sub(s.cloud.State(first).Writes[writes].At)
				}
				s.report("the first time", fallBack(), goal+scanInterval)
				s.joinNewest(last)
				for range time.Hour / scanInterval {
					time.Sleep(scanInterval)
					s.check(s.autoscaler.Loop(s.t.Context()))
				}
				s.report("an hour later", fallBack(), goal)
			})
		}
	}
}
