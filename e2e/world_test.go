package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	"github.com/scaleshim/scaleshim/proto/debug"
	"github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// patient is for tests in which nothing is meant to time out.
var patient = scenario.Timing{Provision: scenario.Defaults.Provision, Scan: scenario.Brisk.Scan}

// world is a scenario.World made of real processes.
type world struct {
	t       *testing.T
	cluster *cluster.Cluster

	shimBinary        string
	shimEnv, shimArgs []string
	autoscalerArgs    []string

	// relay, if set, stands between the autoscaler and the leader's shim.
	relay *relay

	leader, standby replica
	releaseLease    func()
	events          []camodel.Event
}

// replica is one autoscaler pod. A process that does not run is nil.
type replica struct {
	shim       *cluster.Shim
	conn       *grpc.ClientConn
	autoscaler *cluster.Process
}

// newWorld empties the cluster and serves the simulated cloud.
func newWorld(t *testing.T, c *cluster.Cluster, shimBinary string, cloud rig.Rig, timing scenario.Timing, scalesDown bool, shimFlags ...string) *world {
	endpoint, err := cloud.Listen(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(endpoint.Close)
	c.Reset(t)
	c.Prefer(t, scenario.First, scenario.Second)

	unneeded := 24 * time.Hour
	if scalesDown {
		unneeded = timing.Unneeded
	}
	return &world{
		t: t, cluster: c, shimBinary: shimBinary, shimArgs: slices.Concat(endpoint.Args, shimFlags),
		shimEnv: append(endpoint.Env, "XDG_STATE_HOME="+t.TempDir()),
		autoscalerArgs: []string{
			"--expander=priority",
			"--scan-interval=" + timing.Scan.String(),
			"--max-node-provision-time=" + timing.Provision.String(),
			"--scale-down-unneeded-time=" + unneeded.String(),
			"--scale-down-delay-after-add=" + unneeded.String(),
		},
	}
}

func (w *world) start(r *replica, extraArgs ...string) {
	if r.shim == nil {
		r.shim = cluster.StartShim(w.t, w.shimBinary, w.shimEnv, w.shimArgs...)
		conn, err := grpc.NewClient(r.shim.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			w.t.Fatal(err)
		}
		w.t.Cleanup(func() { _ = conn.Close() })
		r.conn = conn
	}
	address := r.shim.Address
	if w.relay != nil {
		address = w.relay.leadTo(address)
	}
	if r.autoscaler == nil {
		r.autoscaler = w.cluster.StartAutoscaler(w.t, cluster.Autoscaler{Address: address, Args: slices.Concat(w.autoscalerArgs, extraArgs)})
	}
}

func (w *world) Start() { w.start(&w.leader) }

func (w *world) KillAutoscaler() {
	w.leader.autoscaler.Kill()
	w.readLog(w.leader.autoscaler)
	w.leader.autoscaler = nil
}

func (w *world) KillShim() {
	w.leader.shim.Kill()
	w.leader.shim = nil
}

// LoseFiles relies on the last value of a variable being the one that counts.
func (w *world) LoseFiles() { w.shimEnv = append(w.shimEnv, "XDG_STATE_HOME="+w.t.TempDir()) }

func (w *world) Reconnect() { w.relay.cut() }

func (w *world) Prefer(groups ...string) {
	const priorities = "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-priority-expander"
	if err := w.cluster.Do(http.MethodDelete, priorities, nil, nil); err != nil {
		w.t.Fatal(err)
	}
	w.cluster.Prefer(w.t, groups...)
}

func (w *world) StartStandby() {
	w.releaseLease = w.cluster.HoldLease(w.t)
	w.start(&w.standby, "--leader-elect=true", "--leader-elect-retry-period=1s")
	w.standby.autoscaler.AwaitLog(w.t, "another-replica")
}

func (w *world) Promote() {
	w.leader, w.standby = w.standby, replica{}
	w.releaseLease()
}

func (w *world) AddNode(node camodel.Node) {
	labels := poolLabel(node.Pool)
	if node.GPULabel != "" {
		labels[node.GPULabel] = "gpu"
	}
	w.cluster.AddNode(w.t, cluster.Node{Name: node.Name, ProviderID: node.ProviderID, Labels: labels, Ready: node.Ready, HasGPU: node.HasGPU})
}

func (w *world) SetReady(name string, ready bool) {
	if ready {
		w.cluster.SetReady(w.t, name)
	} else {
		w.cluster.SetNotReady(w.t, name)
	}
}

func (w *world) NodeNames() []string        { return w.cluster.NodeNames(w.t) }
func (w *world) RemoveNode(name string)     { w.cluster.RemoveNode(w.t, name) }
func (w *world) AddPods(n int, pool string) { w.cluster.AddPods(w.t, n, poolLabel(pool)) }
func (w *world) RemovePods(n int)           { w.cluster.RemovePods(w.t, n) }
func (w *world) Pending() int               { return w.cluster.Pending(w.t) }

func poolLabel(pool string) map[string]string {
	if pool == "" {
		return nil
	}
	return map[string]string{scenario.PoolLabel: pool}
}

func (w *world) Target(group string) int {
	resp, err := externalgrpc.NewCloudProviderClient(w.leader.conn).NodeGroupTargetSize(w.t.Context(), &externalgrpc.NodeGroupTargetSizeRequest{Id: group})
	if err != nil {
		w.t.Fatal(err)
	}
	return int(resp.GetTargetSize())
}

func (w *world) Findings(group string) []*debug.Finding {
	resp, err := debug.NewDebugClient(w.leader.conn).Status(w.t.Context(), &debug.StatusRequest{Id: group})
	if err != nil {
		w.t.Fatal(err)
	}
	return append(resp.GetFindings(), resp.GetGroups()[0].GetFindings()...)
}

// Events also notices a process that has crashed, since every wait calls it.
func (w *world) Events() []camodel.Event {
	if w.leader.autoscaler != nil {
		w.readLog(w.leader.autoscaler)
		if !w.t.Failed() {
			w.leader.autoscaler.MustRun(w.t)
			w.leader.shim.MustRun(w.t)
		}
	}
	return w.events
}

func (w *world) readLog(autoscaler *cluster.Process) {
	for _, line := range autoscaler.NewLines(w.t) {
		if event, ok := parseLogLine(line, time.Now()); ok {
			w.events = append(w.events, event)
		}
	}
}

// awaitLoops waits until n loops have begun in all.
func (w *world) awaitLoops(n int) {
	w.t.Helper()
	w.leader.autoscaler.Await(w.t, func() error {
		if got := count(w.Events(), camodel.LoopStarted); got < n {
			return fmt.Errorf("it has begun %d of the %d loops awaited", got, n)
		}
		return nil
	})
}

func count(events []camodel.Event, kind camodel.Kind) (n int) {
	for _, event := range events {
		if event.Kind == kind {
			n++
		}
	}
	return n
}
