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

// TestSoldOutWithAView is the first time of TestSoldOutAgain, for a shim that can see the pending pods.
func TestSoldOutWithAView(t *testing.T) {
	for name, cloud := range map[string]func() rig.Rig{"aws": newAWS, "azure": newAzure} {
		for soldOut, goal := range map[int]time.Duration{1: 3 * time.Second, 5: 10 * time.Second} {
			onStage(t, fmt.Sprintf("%s/%d", name, soldOut), false, cloud, func(s *stage) {
				s.addGroups(soldOut, sim.GroupSpec{Launch: sim.Launch{Outcome: sim.StockOut, Delay: time.Second}})
				s.addGroups(1, sim.GroupSpec{})
				s.startWatching(true)
				s.AddPods(1, "")
				s.report("the first time", s.loopUntilGrown(s.groups[soldOut]).Sub(s.cloud.State(s.groups[0]).Writes[0].At), goal)
			})
		}
	}
}

// startWatching returns once the autoscaler has been looping for a while.
func (s *stage) startWatching(watches bool) {
	s.watches = watches
	s.cloud.SetFaults(slowCloud)
	s.startShim()
	s.newAutoscaler()
	for range 4 {
		s.check(s.autoscaler.Loop(s.t.Context()))
		time.Sleep(scanInterval)
	}
}

// TestTheVerdictHoldsUpNoPod times healthy groups, whose machines take a while to be listed, with and without a view.
func TestTheVerdictHoldsUpNoPod(t *testing.T) {
	for name, measure := range map[string]func(*stage) time.Duration{
		"ten groups with a pod each": func(s *stage) time.Duration {
			began := time.Now()
			for _, group := range s.groups {
				s.AddPods(1, group)
			}
			return s.loopUntilGrown(s.groups[len(s.groups)-1]).Sub(began)
		},
		"more pods than one group may take": func(s *stage) time.Duration {
			began := time.Now()
			s.AddPods(21, "")
			return s.loopUntilGrown(s.groups[1]).Sub(began)
		},
		"a stream of pods for one group": func(s *stage) time.Duration { return s.worstWaitOfStream(s.groups[0]) },
		"a stream of pods for any group": func(s *stage) time.Duration { return s.worstWaitOfStream("") },
	} {
		var without time.Duration
		for _, watches := range []bool{false, true} {
			onStage(t, fmt.Sprintf("%s/view=%t", name, watches), false, newAWS, func(s *stage) {
				s.addGroups(10, sim.GroupSpec{Max: 20, Launch: sim.Launch{Delay: 5 * time.Second}})
				s.startWatching(watches)
				if !watches {
					without = measure(s)
					return
				}
				// A waiting Refresh looks for new pods every 25 ms.
				s.report(fmt.Sprintf("%v without a view, and with one", without.Round(10*time.Millisecond)), measure(s), without+25*time.Millisecond)
			})
		}
	}
}

// worstWaitOfStream adds a pod every three seconds. Each starts a loop as soon as the last one has ended.
func (s *stage) worstWaitOfStream(pool string) (worst time.Duration) {
	const pods = 10
	arrivals := make(chan time.Time, pods)
	go func() {
		defer close(arrivals)
		for range pods {
			s.AddPods(1, pool)
			arrivals <- time.Now()
			time.Sleep(3 * time.Second)
		}
	}()
	for arrived := range arrivals {
		worst = max(worst, s.loopUntilGrown(s.groups[0]).Sub(arrived))
		s.check(s.autoscaler.Loop(s.t.Context())) // The one that follows an increase.
	}
	return worst
}
