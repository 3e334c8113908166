package placeholder_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/placeholder"
)

const gpu = "nvidia.com/gpu"

// cluster is a placeholder.Sight. Its maps are by the Node's name.
type cluster struct {
	looks  map[string]placeholder.Look
	hasGPU map[string]bool
	wanted []string
}

func (c *cluster) Look(node placeholder.Node) (placeholder.Look, bool) {
	look, found := c.looks[node.Name]
	return look, found
}

func (c *cluster) Offers(node placeholder.Node, _ string) bool { return c.hasGPU[node.Name] }

func (c *cluster) Wanted() []string { return c.wanted }

// stage is one group whose pods wait for a GPU, and an autoscaler that loops every ten seconds.
type stage struct {
	cluster
	t      *testing.T
	view   *placeholder.View
	sight  placeholder.Sight
	now    time.Time
	caller placeholder.Caller
	supply supply.Supply
}

func newStage(t *testing.T) *stage {
	s := &stage{
		t: t, view: placeholder.New(placeholder.Config{Group: "g", Epoch: "e", Watched: true}),
		now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), caller: placeholder.Caller{ID: 1}, supply: supply.Supply{Max: 10},
		cluster: cluster{looks: map[string]placeholder.Look{}, hasGPU: map[string]bool{}, wanted: []string{gpu}},
	}
	s.sight = &s.cluster
	s.sync()
	s.loop(2)
	return s
}

func (s *stage) sync() {
	s.supply.ReadAt = s.now
	s.supply.CloudNow = s.now
	s.view.Sync(s.now, s.supply)
}

func (s *stage) loop(n int) {
	for range n {
		s.now = s.now.Add(10 * time.Second)
		s.caller.Loop++
		s.caller.Previous = s.caller.Refreshed
		s.caller.Refreshed = s.now
		s.view.LookAtNodes(s.now, s.caller, s.sight)
		for _, instance := range s.view.ShowInstances(s.now, s.caller) {
			if instance.Failure != nil {
				s.t.Fatalf("%s has registered, and is listed with an error", instance.ID)
			}
		}
	}
}

// launch adds a machine, whose Node is Ready at once.
func (s *stage) launch() placeholder.Node {
	name := fmt.Sprint("node-", len(s.supply.Members))
	machine := cloud.Machine{ProviderID: "cloud:///" + name, State: cloud.Running, Launched: s.now}
	s.supply.Members = append(s.supply.Members, supply.Member{Machine: machine, Key: machine.ProviderID, Slots: 1})
	s.sync()
	s.looks[name] = placeholder.Look{Created: s.now}
	return placeholder.Node{ProviderID: machine.ProviderID, Name: name}
}

func (s *stage) buy() placeholder.Node {
	plan, err := s.view.PlanIncrease(s.now, s.caller, 1)
	if err != nil || plan.Added != 1 {
		s.t.Fatalf("the plan is %+v, with the error %v", plan, err)
	}
	s.view.Increased(s.now, plan)
	return s.launch()
}

func (s *stage) wantHeld(node placeholder.Node, want bool) {
	s.t.Helper()
	s.view.NoteNode(s.now, s.caller, node)
	s.view.LookAtNode(s.now, s.caller, node, s.sight)
	if got := s.view.HoldsBack(s.caller, node); got != want {
		s.t.Fatalf("in loop %d, held back is %t", s.caller.Loop, got)
	}
}

// wantNews takes the events so far.
func (s *stage) wantNews(want ...news.EventKind) {
	s.t.Helper()
	var got []news.EventKind
	for _, event := range s.view.Take() {
		got = append(got, event.Kind)
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("the events are %v, want %v", got, want)
	}
}

func TestANodeIsReleasedALoopAfterItIsUsableAndStaysSo(t *testing.T) {
	s := newStage(t)
	node := s.buy()
	s.wantHeld(node, true)
	s.loop(3)
	s.wantNews()
	s.hasGPU[node.Name] = true
	s.wantHeld(node, true)
	s.loop(1)
	s.wantHeld(node, true)
	s.wantNews(news.Registered)
	s.hasGPU[node.Name] = false
	s.loop(1)
	s.wantHeld(node, false)
	s.loop(100)
	s.wantHeld(node, false)
	s.wantNews()
}

func TestAnOrdinaryStartingNodeIsNotHeldBackAndAnOldOneIs(t *testing.T) {
	for age, want := range map[time.Duration]bool{0: false, time.Hour: true} {
		s := newStage(t)
		s.wanted = nil
		node := s.buy()
		s.looks[node.Name] = placeholder.Look{Created: s.now.Add(-age), NotReady: "is NotReady"}
		s.wantHeld(node, want)
	}
}

func TestOnlyAnOwnMachineIsHeldBack(t *testing.T) {
	s := newStage(t)
	s.wantHeld(s.launch(), false)
	s.loop(100)
	s.wantNews()
}

func TestTheGPULabelEndsAHoldAtOnce(t *testing.T) {
	s := newStage(t)
	node := s.buy()
	s.wantHeld(node, true)
	node.HasGPULabel = true
	s.wantHeld(node, false)
	s.loop(1)
	s.wantHeld(node, false)
	s.wantNews()
}

func TestADecreaseThatIsRefusedReleasesEveryNode(t *testing.T) {
	s := newStage(t)
	nodes := []placeholder.Node{s.buy(), s.buy()}
	for _, node := range nodes {
		s.wantHeld(node, true)
	}
	if _, err := s.view.Decrease(s.caller, 2); !errors.Is(err, placeholder.ErrNoOpenSlots) {
		t.Fatal(err)
	}
	s.loop(1)
	for _, node := range nodes {
		s.wantHeld(node, false)
	}
}

func TestAtItsDeadlineANodeIsReleasedAndABackoffIsOwed(t *testing.T) {
	s := newStage(t)
	node := s.buy()
	s.wantHeld(node, true)
	s.loop(88)
	s.wantHeld(node, true)
	s.loop(1) // The autoscaler's own time is up after 90.
	s.wantHeld(node, false)
	s.wantNews(news.CapacityFailed)
	_, err := s.view.PlanIncrease(s.now, s.caller, 1)
	if failure, _ := errors.AsType[*cloud.Failure](err); failure == nil || failure.Code != cloud.NodeNotUsable {
		t.Fatalf("the next increase gets %v", err)
	}

	s.wanted = nil // The pod has gone to another group.
	s.loop(2)
	s.wantNews()
	s.hasGPU[node.Name] = true
	s.loop(1)
	s.wantNews(news.Registered)
	if summary := s.view.Summarize(s.now, s.caller); summary.OwesBackoff || summary.Running != 1 {
		t.Errorf("once the GPU has come, the group is %+v", summary)
	}
}

func TestAGroupWhoseNodesWorkWithoutTheDeviceDoesNotWaitForIt(t *testing.T) {
	for offers, want := range map[bool]bool{false: false, true: true} {
		s := newStage(t)
		s.wanted = nil
		first := s.buy()
		s.hasGPU[first.Name] = offers
		s.wantHeld(first, false)
		s.wanted = []string{gpu}
		s.wantHeld(s.buy(), want)
	}
}

func TestANodeThatTheViewLacksIsUsableAfterALoop(t *testing.T) {
	s := newStage(t)
	node := s.buy()
	delete(s.looks, node.Name)
	s.wantHeld(node, true)
	s.loop(2)
	s.wantHeld(node, false)
	s.wantNews(news.Registered)
}

func TestWhenTheViewIsLostNoNodeIsHeldBackOrFails(t *testing.T) {
	s := newStage(t)
	node := s.buy()
	s.wantHeld(node, true)
	s.sight = nil
	s.loop(1)
	s.wantHeld(node, false)
	s.loop(100)
	s.wantNews(news.Registered)
}

func TestWithoutAViewANodeIsDeliveredOnceHoweverOftenItIsNamed(t *testing.T) {
	s := newStage(t)
	s.sight = nil
	node := s.buy()
	s.wantHeld(node, false)
	s.wantHeld(node, false)
	s.wantNews(news.Registered)
}
