package scenario_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	"github.com/scaleshim/scaleshim/proto/debug"
	"github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

// modelWorld is the model of the autoscaler in front of a shim in this process.
type modelWorld struct {
	camodel.Cluster
	t      *testing.T
	cloud  rig.Rig
	config camodel.Config
	// parking is nil unless the shim may delete Nodes.
	parking *server.Parking
	// stateDir outlasts a shim, as a pod's volume does.
	stateDir string
	// standbyLead is how long the standby runs before the story goes on.
	standbyLead time.Duration

	// shim and standby are nil while they do not run, and so is stopAutoscaler.
	shim, standby  *shimtest.Shim
	stopAutoscaler func()
	// link is the autoscaler's connection, which leads to current.
	link      shimtest.Link
	current   atomic.Pointer[shimtest.Shim]
	podEvents podEvents
	// probe is the test's own connection to shim.
	probe *shimtest.Conn

	mu     sync.Mutex
	events []camodel.Event
}

func newModelWorld(t *testing.T, cloud rig.Rig, behaviour camodel.Behaviour, timing scenario.Timing, scalesDown bool) *modelWorld {
	w := &modelWorld{t: t, cloud: cloud, stateDir: t.TempDir()}
	w.config = camodel.Config{
		Behaviour:     behaviour,
		Priority:      []string{scenario.First, scenario.Second},
		ProvisionTime: timing.Provision,
		ScanInterval:  timing.Scan,
		UnneededTime:  24 * time.Hour,
		OnEvent: func(event camodel.Event) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.events = append(w.events, event)
		},
	}
	w.podEvents.cluster = &w.Cluster
	w.link.Current = w.current.Load
	if scalesDown {
		w.config.UnneededTime = timing.Unneeded
	}
	return w
}

func (w *modelWorld) startShim(stateDir string) *shimtest.Shim {
	backend, err := w.cloud.Backend(w.t.Context(), nil)
	if err != nil {
		w.t.Fatal(err)
	}
	return shimtest.Start(w.t, backend, server.Options{
		PartialFillWait: server.DefaultPartialFillWait, Parking: w.parking, StateDir: stateDir,
		Cluster: w.View(), Pods: &w.podEvents,
	})
}

func (w *modelWorld) Start() {
	if w.shim == nil {
		w.shim = w.startShim(w.stateDir)
	}
	if w.current.Swap(w.shim) != w.shim {
		w.probe = w.shim.Dial()
	}
	if w.stopAutoscaler != nil {
		return
	}
	autoscaler := camodel.New(externalgrpc.NewCloudProviderClient(&w.link), &w.Cluster, w.config)
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() { autoscaler.Run(ctx) })
	w.stopAutoscaler = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		autoscaler.Stop()
		w.link.Close()
	})
	w.t.Cleanup(w.stopAutoscaler)
}

func (w *modelWorld) KillAutoscaler() {
	w.stopAutoscaler()
	w.stopAutoscaler = nil
}

func (w *modelWorld) KillShim() {
	w.current.Store(nil)
	w.shim.Kill()
	w.shim = nil
}

func (w *modelWorld) LoseFiles() { w.stateDir = w.t.TempDir() }

func (w *modelWorld) Reconnect() { w.link.Close() }

func (w *modelWorld) Prefer(groups ...string) { w.config.Priority = groups }

// StartStandby starts only a shim: an autoscaler makes no call until it leads.
func (w *modelWorld) StartStandby() {
	w.standby = w.startShim("")
	time.Sleep(w.standbyLead)
}

func (w *modelWorld) Promote() {
	w.shim, w.standby = w.standby, nil
	w.Start()
}

func (w *modelWorld) NodeNames() (names []string) {
	for _, node := range w.Nodes() {
		names = append(names, node.Name)
	}
	return names
}

func (w *modelWorld) Target(group string) int {
	resp, err := w.probe.NodeGroupTargetSize(w.t.Context(), &externalgrpc.NodeGroupTargetSizeRequest{Id: group})
	if err != nil {
		w.t.Fatal(err)
	}
	return int(resp.GetTargetSize())
}

func (w *modelWorld) Findings(group string) []*debug.Finding {
	resp, err := w.probe.Status(w.t.Context(), &debug.StatusRequest{Id: group})
	if err != nil {
		w.t.Fatal(err)
	}
	return append(resp.GetFindings(), resp.GetGroups()[0].GetFindings()...)
}

func (w *modelWorld) Events() []camodel.Event {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clip(w.events)
}
