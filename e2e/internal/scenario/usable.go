package scenario

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/proto/debug"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// View is the part of a World that the stories about usable Nodes and waiting pods need.
type View interface {
	// AddGPUPods is AddPods for pods that need a GPU.
	AddGPUPods(n int, pool string)
	// OfferGPU does what a device plugin would.
	OfferGPU(node string)
	// PodEvents are those that the shim has put on pods.
	PodEvents() []PodEvent

	// Status, Report and Metrics are the leader's.
	Status() *debug.StatusResponse
	Report() *debug.ReportResponse
	Metrics() string
}

// PodEvent is an event on a pod that selects a pool.
type PodEvent struct{ Pool, Message string }

// usable are the rows about the view of the cluster.
var usable = []Scenario{
	{Name: "usable, the device plugin is broken", play: brokenDevicePlugin},
	{Name: "usable, Nodes stay NotReady", play: nodesStayNotReady},
	{Name: "usable, the GPU comes late", play: lateGPU{}.play, patient: true},
	{Name: "usable, the GPU comes late to a labelled Node", play: lateGPU{labelled: true}.play, patient: true},
	{Name: "usable, restart while a Node is held back", play: lateGPU{restarts: true}.play, patient: true},
	{Name: "usable, a GPU group is used without its GPUs", play: usedWithoutGPUs},
	{Name: "usable, warm instances have old Nodes", play: warmInstances, Only: "aws", OldNodes: true, patient: true},
	{Name: "usable, ten start beside four with option tags", play: tenStartBesideFour, patient: true},
	{Name: "usable, too many Nodes are unready", play: clusterUnhealthy, OldNodes: true},
	{Name: "usable, each pod's group is sold out", play: eachPodsGroupIsSoldOut},
}

// pluginDelay is how long a device plugin takes, in loops.
const pluginDelay = 15

// setUpWithGPUs gives both groups' templates a GPU. Second's Nodes offer it at once.
func (r *run) setUpWithGPUs(first sim.GroupSpec) {
	r.setUp(first)
	tag := awssim.TemplatePrefix + "resources/" + camodel.GPU
	if r.CloudName == "azure" {
		tag = strings.ReplaceAll(tag, "/", "_")
	}
	for _, group := range []string{First, Second} {
		r.Cloud.(rig.Prices).SetTag(group, tag, "1")
	}
	r.secondHasGPUs = true
}

func (r *run) addGPUPod(pool string) {
	r.note("cluster", "a pod that needs a GPU is added")
	r.World.AddGPUPods(1, pool)
}

func (r *run) awaitNode(name string) {
	r.t.Helper()
	r.await(name+" joins", func() bool { return slices.Contains(r.World.NodeNames(), name) })
}

func (r *run) first() *debug.Group {
	groups := r.World.Status().GetGroups()
	return groups[slices.IndexFunc(groups, func(g *debug.Group) bool { return g.GetId() == First })]
}

func (r *run) wantDelivered(id string, want int32) {
	r.t.Helper()
	for _, group := range r.World.Report().GetGroups() {
		if got := group.GetDelivered(); group.GetId() == id && got != want {
			r.t.Errorf("%s is said to have delivered %d machines, want %d", id, got, want)
		}
	}
}

// wantUnusable asserts that the status of First gives the reason.
func (r *run) wantUnusable(reason string) {
	r.t.Helper()
	first := r.first()
	failure := first.GetLastFailure()
	if first.GetCannotGrow() != "backed-off" || failure.GetCode() != cloud.NodeNotUsable || !strings.Contains(failure.GetMessage(), reason) {
		r.t.Errorf("the status is %v, want a backoff since a Node %s", first, reason)
	}
	if first.GetRunning() != 0 || first.GetFailed() == 0 || first.GetFailingSince() == nil {
		r.t.Errorf("the status is %v, want a group that is failing, with no machine running", first)
	}
	r.wantDelivered(First, 0)
}

func (r *run) awaitMetric(line string) {
	r.t.Helper()
	r.await("the metrics have "+line, func() bool { return strings.Contains(r.World.Metrics(), line+"\n") })
}

type lateGPU struct{ labelled, restarts bool }

func (s lateGPU) play(r *run) {
	plan := boot{joins: quickBoot}
	if s.labelled {
		plan.gpuLabel = r.facts().gpuLabel
	}
	r.boot = func(int) boot { return plan }
	r.setUpWithGPUs(sim.GroupSpec{})
	r.start()
	r.addGPUPod("")
	r.awaitNode(nodeName(First, 0))
	r.awaitLoops(2)
	if s.restarts {
		r.note("test", "kills the autoscaler and the shim")
		r.World.KillAutoscaler()
		r.World.KillShim()
		r.start()
	}
	r.awaitLoops(pluginDelay)
	if first := r.first(); first.GetBooting() != 1 {
		r.t.Errorf("the status is %v, want a machine that is still booting", first)
	}
	r.wantDelivered(First, 0)
	r.World.OfferGPU(nodeName(First, 0))
	r.settle()
	r.wantNoBackoff()
	r.wantMachines(1)
	r.wantDelivered(First, 1)
}

func brokenDevicePlugin(r *run) {
	r.boot = func(int) boot { return boot{joins: quickBoot} }
	r.setUpWithGPUs(sim.GroupSpec{})
	r.start()
	r.addGPUPod("")
	r.failed = r.awaitWrite().Add(r.m)
	// The refusal that makes the autoscaler back off costs a loop.
	r.wantInTime(r.awaitAsked(Second), r.failed.Add(r.Timing.Scan))
	r.wantTold(cloud.NodeNotUsable)
	r.settle()
	r.wantMachines(2)
	r.wantUnusable("does not offer " + camodel.GPU)
	r.wantDelivered(Second, 1)
	r.wantDeleted()
}

// usedWithoutGPUs has no device plugin anywhere, and a pod that waits for a GPU of another pool.
func usedWithoutGPUs(r *run) {
	r.boot = func(int) boot { return boot{joins: quickBoot} }
	r.setUpWithGPUs(sim.GroupSpec{})
	r.start()
	r.addGPUPod("no-such-pool")
	r.addPods(1)
	written := r.awaitWrite()
	r.awaitNode(nodeName(First, 0))
	r.awaitLoops(3)
	r.wantDelivered(First, 1)
	r.watchUntil(written.Add(r.m))
	r.wantNoBackoff()
	r.wantMachines(1)
	if first := r.first(); first.GetLastFailure() != nil || first.GetRunning() != 1 {
		r.t.Errorf("the status is %v, want one machine running and no failure", first)
	}
}

func nodesStayNotReady(r *run) {
	r.boot = func(int) boot { return boot{joins: r.Timing.Boot, ready: 24 * time.Hour} }
	r.begin(sim.GroupSpec{})
	r.World.AddPods(2, First)
	r.await("the autoscaler backs off", func() bool { return len(r.events(camodel.BackedOff, First)) > 0 })
	r.awaitLoops(2)
	r.wantUnusable("is NotReady")
	r.await("the shim has read the autoscaler's own status", func() bool { return r.first().GetAutoscalerBackoffCode() == "timeout" })
	r.awaitLoops(2)
	if r.first().GetOwesBackoff() {
		r.t.Error("a backoff is still owed, although the autoscaler has taken one")
	}
	r.awaitMetric(`scaleshim_pending_pods{outlook="blocked"} 2`)
	r.wantMachines(2)
	r.wantDeleted()
}

// warmInstances has three stopped instances, whose Nodes are still in the cluster.
func warmInstances(r *run) {
	r.held = true
	r.setUp(sim.GroupSpec{Running: 3})
	r.aws().Configure(First, func(s *awssim.Settings) { s.ReusesInstances = true })
	names := map[string]string{}
	for i, machine := range r.Cloud.State(First).Machines {
		names[machine.ProviderID] = fmt.Sprint("warm-", i+1)
		r.World.AddNode(camodel.Node{Name: names[machine.ProviderID], ProviderID: machine.ProviderID, Pool: First, Created: machine.Launched})
	}
	r.Cloud.SetDesired(First, 0)
	r.await("the instances have stopped", func() bool { return len(r.Cloud.State(First).Working()) == 0 })
	time.Sleep(warmAfter)
	r.start()
	r.addPods(1)
	r.await("an instance leaves the pool", func() bool { return len(r.Cloud.State(First).Working()) > 0 })
	r.awaitLoops(pluginDelay)
	name, wasWarm := names[r.Cloud.State(First).Working()[0].ProviderID]
	if !wasWarm {
		r.t.Fatal("the instance is not one of the pool's")
	}
	r.World.SetReady(name, true)
	r.settle()
	r.wantNoBackoff()
	r.wantMachines(len(names) + 1)
	r.wantDelivered(First, 1)
}

// warmAfter is how long the simulator takes to end an instance, and to have it ready for its next launch.
const warmAfter = 35 * time.Second

func tenStartBesideFour(r *run) {
	r.boot = func(int) boot { return boot{ready: pluginDelay * r.Timing.Scan} }
	r.begin(sim.GroupSpec{Running: 4, Max: 20, Options: keepEmptyNodes})
	r.addPods(10)
	r.settle()
	r.wantNoBackoff()
	r.wantMachines(14)
	r.wantDelivered(First, 10)
}

func clusterUnhealthy(r *run) {
	const nodes = 5
	r.held = true
	r.setUp(sim.GroupSpec{Running: nodes})
	for i, machine := range r.Cloud.State(First).Machines {
		r.World.AddNode(camodel.Node{Name: nodeName(First, i), ProviderID: machine.ProviderID, Pool: First, Ready: true, Created: machine.Launched})
	}
	r.start()
	r.awaitMetric("scaleshim_autoscaler_halted 0")
	setReady := func(ready bool) {
		for i := range nodes {
			r.World.SetReady(nodeName(First, i), ready)
		}
	}
	r.interrupt("makes every Node NotReady for a while", func() {
		setReady(false)
		r.awaitMetric("scaleshim_autoscaler_halted 1")
		status := r.World.Status()
		if health := status.GetClusterHealth(); health.GetUnready() != nodes || health.GetEstimated() {
			r.t.Errorf("the cluster's health is %v, want the autoscaler's own count of %d", health, nodes)
		}
		for _, group := range status.GetGroups() {
			if reason := group.GetCannotGrow(); reason != "cluster-unhealthy" {
				r.t.Errorf("%s cannot grow for the reason %q", group.GetId(), reason)
			}
		}
		setReady(true)
	})
	r.awaitMetric("scaleshim_autoscaler_halted 0")
}

func eachPodsGroupIsSoldOut(r *run) {
	pools := []string{First, Second, "third"}
	r.setUp(sim.GroupSpec{})
	r.Cloud.AddGroup(sim.GroupSpec{Name: "third", Max: 10, Labels: map[string]string{PoolLabel: "third"}})
	for _, pool := range pools {
		r.Cloud.SetLaunch(pool, soldOut)
	}
	r.World.Prefer(pools...)
	r.start()
	for _, pool := range pools {
		r.World.AddPods(2, pool)
	}
	r.await("every pod has an event", func() bool { return len(r.World.PodEvents()) >= 2*len(pools) })
	r.awaitMetric(`scaleshim_pending_pods{outlook="blocked"} 6`)
	r.awaitLoops(5)
	for _, event := range r.World.PodEvents() {
		if !strings.HasPrefix(event.Message, "node group "+event.Pool+" ") || !strings.Contains(event.Message, r.facts().stockOut) {
			r.t.Errorf("a pod that selects %s was told: %s", event.Pool, event.Message)
		}
	}
}
