package fleet_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/fleet"
	"github.com/scaleshim/scaleshim/internal/sim"
	"github.com/scaleshim/scaleshim/internal/sim/rig"
	"github.com/scaleshim/scaleshim/placeholder"
)

const group = "g"

// world is a fleet of one group, in virtual time.
type world struct {
	t     *testing.T
	cloud rig.Rig
	spy   *spy
	fleet *fleet.Fleet
	conn  *fleet.Connection
}

func onEachCloud(t *testing.T, spec sim.GroupSpec, test func(*testing.T, *world)) {
	for _, name := range rig.Clouds {
		t.Run(name, func(t *testing.T) { on(t, name, spec, test) })
	}
}

func on(t *testing.T, cloudName string, spec sim.GroupSpec, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		simulated, err := rig.New(cloudName)
		if err != nil {
			t.Fatal(err)
		}
		spec.Name, spec.Max = group, 200
		simulated.AddGroup(spec)
		backend, err := simulated.Backend(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		w := &world{t: t, cloud: simulated, spy: &spy{Backend: backend, reads: map[cloud.Purpose]int{}}}
		w.fleet = fleet.New(w.spy, fleet.Options{})
		var running sync.WaitGroup
		running.Go(func() { w.fleet.Run(t.Context()) })
		t.Cleanup(running.Wait)
		<-w.fleet.Ready()
		w.conn = w.fleet.Connect()
		test(t, w)
	})
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Error(err)
	}
}

// nodes are the real Nodes of a range of the group's machines.
func (w *world) nodes(from, to int) []placeholder.Node {
	var nodes []placeholder.Node
	for _, m := range w.cloud.State(group).Machines[from:to] {
		nodes = append(nodes, placeholder.Node{ProviderID: m.ProviderID})
	}
	return nodes
}

// want checks the target, that the cloud agrees with it, and the machines.
func (w *world) want(size, machines int) {
	w.t.Helper()
	target, err := w.fleet.Target(group)
	if state := w.cloud.State(group); err != nil || target != size || state.Desired != size || len(state.Working()) != machines {
		w.t.Errorf("target %d (%v), desired %d and %d machines; want a size of %d and %d machines",
			target, err, state.Desired, len(state.Working()), size, machines)
	}
}

// spy counts reads, and can hold back the replies to polls or the start of writes.
type spy struct {
	cloud.Backend
	mu            sync.Mutex
	reads         map[cloud.Purpose]int
	polls, writes chan struct{}
}

func (s *spy) count(purpose cloud.Purpose) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reads[purpose]
}

func (s *spy) holdPolls() (release func()) { return s.hold(&s.polls) }

func (s *spy) holdWrites() (release func()) { return s.hold(&s.writes) }

func (s *spy) hold(gate *chan struct{}) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*gate = make(chan struct{})
	return func() { close(*gate) }
}

func (s *spy) pass(gate *chan struct{}) {
	s.mu.Lock()
	held := *gate
	s.mu.Unlock()
	if held != nil {
		<-held
	}
}

func (s *spy) Read(ctx context.Context, purpose cloud.Purpose, ids []string) []cloud.Reading {
	s.mu.Lock()
	s.reads[purpose]++
	s.mu.Unlock()
	if purpose == cloud.Poll {
		defer s.pass(&s.polls)
	}
	return s.Backend.Read(ctx, purpose, ids)
}

func (s *spy) Resize(ctx context.Context, group cloud.Group, size int) error {
	s.pass(&s.writes)
	return s.Backend.Resize(ctx, group, size)
}
