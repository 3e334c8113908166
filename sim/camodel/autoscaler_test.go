package camodel

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// pastM is just over the default provision time.
const pastM = 15*time.Minute + time.Second

// each runs a script on every behaviour.
func each(t *testing.T, play func(s *script)) {
	for _, behaviour := range Behaviours {
		t.Run(string(behaviour), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { play(newScript(t, behaviour)) })
		})
	}
}

func TestMachineThatNeverJoinsCausesABackoffOnlyUpTo135(t *testing.T) {
	each(t, func(s *script) {
		s.cluster.AddPods(1, "")
		s.after(0, "a+1")
		s.after(0)
		if s.behaviour == V135 {
			s.after(pastM, "back off a: timeout", "delete nodes [] instances [a1]", "b+1")
		} else {
			s.after(pastM, "delete nodes [] instances [a1]", "a+1")
		}
	})
}

func TestTimedOutRequestIsTakenBackWholeFrom136(t *testing.T) {
	each(t, func(s *script) {
		s.cluster.AddPods(2, "")
		s.after(0, "a+2")
		s.join("a1", true)
		s.after(time.Minute)
		switch s.behaviour {
		case V135:
			s.after(pastM-time.Minute, "back off a: timeout")
		case V136:
			s.after(pastM-time.Minute, "back off a: timeout", "a-2", "b+1")
		case LaterFix:
			s.after(pastM-time.Minute, "back off a: timeout", "a-2")
		}
	})
}

func TestOnly136BuysBootingMachinesAgainAfterARestart(t *testing.T) {
	each(t, func(s *script) {
		s.cluster.AddPods(2, "")
		s.after(0, "a+2")
		s.restart()
		if s.behaviour == V136 {
			s.after(time.Minute, "a+2")
		} else {
			s.after(time.Minute)
		}
	})
}

func TestOnly136BuysBootingMachinesAgainAfterAPartialFill(t *testing.T) {
	each(t, func(s *script) {
		s.cluster.AddPods(5, "")
		s.after(0, "a+5")
		s.fail(4)
		fallback := "b+1"
		if s.behaviour == V136 {
			fallback = "b+5"
		}
		s.after(time.Second, "back off a: SoldOut", "delete nodes [] instances [a5]", fallback)
	})
}

func TestErrorWithoutARequestWaitsForTheCacheAndCausesNoBackoff(t *testing.T) {
	each(t, func(s *script) {
		s.groups["a"].min = 1
		s.launch("a", 1)
		s.after(0)
		s.fail(0)
		s.after(relistEvery - time.Second)
		s.after(time.Second, "delete nodes [] instances [a1]")
	})
}

func TestLongUnregisteredMachinesGoOnlyDownToTheMinimum(t *testing.T) {
	each(t, func(s *script) {
		s.groups["a"].min = 2
		s.launch("a", 3)
		s.after(0)
		s.after(pastM, "delete nodes [] instances [a1]")
		s.after(pastM)
	})
}

func TestGapThatCannotBeClosedStopsAllScaling(t *testing.T) {
	each(t, func(s *script) {
		s.launch("a", 1)
		s.join("a1", true)
		s.cluster.AddPods(1, "a")
		s.groups["a"].target = 3
		s.after(0)
		s.cluster.AddPods(1, "b")
		s.after(pastM, "a-2", "abort")
		s.after(time.Second, "a-2", "abort")
	})
}

func TestFailedListingEndsTheLoopUnlessItWasInTheBackground(t *testing.T) {
	each(t, func(s *script) {
		s.listErr = errors.New("sick")
		s.cluster.AddPods(1, "")
		s.after(0, "a+1")
		s.after(time.Second, "abort")
	})
}

func TestBackoffDoubles(t *testing.T) {
	each(t, func(s *script) {
		s.cluster.AddPods(1, "a")
		s.after(0, "a+1")
		for _, round := range []struct {
			id      string
			backoff time.Duration
		}{{"a1", 5}, {"a2", 10}, {"a3", 20}, {"a4", 30}} {
			s.fail(0)
			s.after(time.Second, "back off a: SoldOut", "delete nodes [] instances ["+round.id+"]")
			s.after(round.backoff * time.Minute)
			s.after(time.Second, "a+1")
		}
	})
}

func TestAnyOptionsMakeAStartingNodeCountAsBroken(t *testing.T) {
	each(t, func(s *script) {
		s.cluster.AddPods(1, "")
		s.after(0, "a+1")
		s.join("a1", false)
		s.after(time.Second)
		s.echoOptions = true
		s.after(time.Second, "a+1")
	})
}

func TestNodeWhoseDeleteFailsTakesPodsAgain(t *testing.T) {
	each(t, func(s *script) {
		s.launch("a", 1)
		s.join("a1", true)
		s.deleteErr = errors.New("refused")
		s.after(0)
		s.after(10*time.Minute+time.Second, "delete nodes [a1] instances []")
		if s.cluster.AddPods(1, ""); s.cluster.Pending() != 0 {
			s.t.Error("the node is still tainted")
		}
		s.cluster.RemovePods(1)
		s.deleteErr = nil
		s.after(0, "delete nodes [a1] instances []")
		if s.cluster.AddPods(1, ""); s.cluster.Pending() != 1 {
			s.t.Error("a pod moved onto a deleted node")
		}
	})
}

func TestScaleDownTakesTenAtATimeAndSparesTheMinimum(t *testing.T) {
	each(t, func(s *script) {
		s.groups["a"].min = 2
		s.launch("a", 14)
		for _, instance := range s.groups["a"].instances {
			s.join(instance.GetId(), true)
		}
		for _, want := range []int{14, 4, 2, 2} {
			if err := s.autoscaler.Loop(s.t.Context()); err != nil {
				s.t.Fatal(err)
			}
			s.autoscaler.removals.Wait()
			if got := s.groups["a"].target; got != want {
				s.t.Fatalf("the target is %d, want %d", got, want)
			}
			time.Sleep(11 * time.Minute)
		}
	})
}
