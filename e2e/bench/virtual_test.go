package bench

import (
	"cmp"
	"flag"
	"fmt"
	"path"
	"testing"
	"testing/synctest"
	"time"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

const scanInterval = 10 * time.Second

// stage is a shim and the model of the autoscaler, in virtual time. Only a test can have that,
// so these measurements are tests, and each holds its figure to a goal.
type stage struct {
	camodel.Cluster
	t      *testing.T
	cloud  rig.Rig
	groups []string
	shim   *shimtest.Shim
	notes  sim.Store
	link   shimtest.Link
	// autoscaler has made no call until a test runs its loop.
	autoscaler *camodel.Autoscaler
	// asked says that its last loop had an increase.
	asked bool
	// watches gives the shim a view of the cluster.
	watches bool
}

// onStage skips a large case unless benchmarks are being run.
func onStage(t *testing.T, name string, large bool, cloud func() rig.Rig, play func(*stage)) {
	t.Run(name, func(t *testing.T) {
		if large && flag.Lookup("test.bench").Value.String() == "" {
			t.Skip("make bench runs this")
		}
		synctest.Test(t, func(t *testing.T) {
			s := &stage{t: t, cloud: cloud()}
			s.link.Current = func() *shimtest.Shim { return s.shim }
			play(s)
		})
	})
}

// addGroups gives each machine a Node.
func (s *stage) addGroups(n int, spec sim.GroupSpec) {
	for range n {
		spec.Name, spec.Max = fmt.Sprintf("group-%04d", len(s.groups)), cmp.Or(spec.Max, 2000)
		spec.Labels = map[string]string{camodel.PoolLabel: spec.Name}
		s.cloud.AddGroup(spec)
		s.groups = append(s.groups, spec.Name)
		for _, m := range s.cloud.State(spec.Name).Working() {
			s.join(spec.Name, m)
		}
	}
}

func (s *stage) join(group string, m sim.Machine) {
	s.AddNode(camodel.Node{Name: group + "-" + path.Base(m.ProviderID), ProviderID: m.ProviderID, Pool: group, Ready: true})
}

func (s *stage) joinNewest(group string) {
	working := s.cloud.State(group).Working()
	s.join(group, working[len(working)-1])
}

func (s *stage) startShim() {
	if s.shim != nil {
		s.shim.Kill()
	}
	backend, err := s.cloud.Backend(s.t.Context(), nil)
	s.check(err)
	options := server.Options{PartialFillWait: server.DefaultPartialFillWait, Store: s.notes.Client()}
	if s.watches {
		options.Cluster = s.View()
	}
	s.shim = shimtest.Start(s.t, backend, options)
}

func (s *stage) newAutoscaler() {
	s.link.Close()
	s.autoscaler = camodel.New(pb.NewCloudProviderClient(&s.link), &s.Cluster, camodel.Config{
		Priority: s.groups, UnneededTime: 24 * time.Hour,
		OnEvent: func(e camodel.Event) { s.asked = s.asked || e.Kind == camodel.Asked },
	})
	s.t.Cleanup(s.autoscaler.Stop)
}

// loopUntilGrown loops at once, and again at once after an increase. It returns when the cloud was written.
func (s *stage) loopUntilGrown(group string) time.Time {
	s.t.Helper()
	before := len(s.cloud.State(group).Writes)
	for limit := time.Now().Add(5 * time.Minute); time.Now().Before(limit); {
		s.asked = false
		s.check(s.autoscaler.Loop(s.t.Context()))
		if writes := s.cloud.State(group).Writes; len(writes) > before {
			return writes[before].At
		}
		if !s.asked {
			time.Sleep(scanInterval)
		}
	}
	s.t.Fatalf("%s did not grow", group)
	return time.Time{}
}

func (s *stage) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *stage) report(what string, took, goal time.Duration) {
	s.t.Helper()
	if s.t.Logf("%s: %v", what, took.Round(10*time.Millisecond)); took > goal {
		s.t.Errorf("the goal is %v", goal)
	}
}
