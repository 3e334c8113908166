package scenario

import (
	"fmt"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/camodel"
)

// In these stories, the cloud counts units and the autoscaler machines.

// setUpWeighted gives First machines of these weights in turn.
func (r *run) setUpWeighted(spec sim.GroupSpec, weights ...int) {
	spec.Name, spec.Max, spec.Labels = First, 20, map[string]string{PoolLabel: First}
	r.aws().AddGroupWith(spec, func(s *awssim.Settings) {
		for i, weight := range weights {
			s.Overrides = append(s.Overrides, awssim.Override{InstanceType: []string{"m5.xlarge", "c5.xlarge", "m5.large"}[i], Weight: weight})
		}
	})
	r.Cloud.AddGroup(sim.GroupSpec{Name: Second, Max: 10, Labels: map[string]string{PoolLabel: Second}})
	r.tend()
}

func (r *run) awaitUnits(machines, units int) {
	r.t.Helper()
	r.awaitTarget(machines)
	r.await(fmt.Sprintf("%s has %d machines in %d units", First, machines, units), func() bool {
		state := r.Cloud.State(First)
		return state.Desired == units && len(state.Working()) == machines
	})
}

func largeMachinesCome(r *run) {
	r.held = true
	r.setUpWeighted(sim.GroupSpec{}, 2, 2, 1)
	r.addPods(3)
	r.World.Start()
	if asked := r.awaitAsked(First); asked.Text != "3" {
		r.t.Fatalf("%s was asked for %s", First, asked.Text)
	}
	r.awaitLoops(3)
	r.held = false
	// A pod fills a node of any size here, so the third needs a machine of its own.
	r.settle()
	r.watchFor(r.m * 5 / 4)
	r.awaitUnits(3, 5)
	r.wantNoBackoff()
	r.wantDeleted()
}

// overshootFitsANode has a cloud that would end the working node before any read shows the excess.
func overshootFitsANode(r *run) {
	r.setUpWeighted(sim.GroupSpec{Running: 1}, 1, 2)
	r.aws().Configure(First, func(s *awssim.Settings) {
		s.EndsAnyThatFits = true
		s.ScaleInAfter = 0
	})
	r.occupy(1)
	r.start()
	r.World.AddPods(1, First)
	r.settle()
	r.awaitUnits(2, 3)
	r.awaitNoFlags()
	r.awaitLoops(3)
	r.wantMachines(2)
	r.wantNoBackoff()
}

func weightedScaleDown(r *run) {
	r.boot = func(n int) boot { return boot{never: n == 2} }
	r.setUpWeighted(sim.GroupSpec{Running: 3, Launch: soldOut}, 2, 1)
	r.occupy(2)
	r.boot = func(int) boot { return boot{} }
	r.tend()
	r.start()
	r.awaitUnits(2, 3)
	r.addPods(2)
	r.await(First+" is backed off", func() bool { return len(r.events(camodel.BackedOff, First)) > 0 })
	r.settle()
	r.awaitUnits(2, 3)
	r.wantDeleted("first-3")
	r.awaitNoFlags()
}
