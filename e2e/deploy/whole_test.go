package deploy

import (
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// The groups of the whole. In each pair, the first is preferred and fails.
const (
	soldOut, farWorkers = "cheap", "west/workers"
	brokenGPUs, farGPUs = "gpu", "west/gpu"
)

// whole is a release of the chart with two replicas, two sources, and weights or parking.
type whole struct {
	t      *testing.T
	server apiServer
	binary string
	in     install
	cloud  *rig.Estate
	// shimArgs point the sidecar at what a pod would have mounted.
	shimArgs []string

	shim       sidecar
	autoscaler *cluster.Process
	// ran says, by the name of its Node, whether a machine ran when it was last tended.
	ran map[string]bool
}

func TestTheAutoscalerAndEveryFeatureAtOnce(t *testing.T) {
	cluster.RequireAutoscaler(t)
	server, binary := startAPIServer(t), cluster.BuildShim(t)
	for _, cloud := range rig.Clouds {
		t.Run(cloud, func(t *testing.T) {
			server.Reset(t)
			w := installWhole(t, server, binary, cloud)
			server.Prefer(t, soldOut, farWorkers, brokenGPUs, farGPUs)
			w.shim, w.autoscaler = w.startPod("old-1")
			w.autoscaler.AwaitLog(t, cluster.LoopStart)
			standbyShim, standby := w.startPod("old-2")

			server.AddPods(t, 1, map[string]string{"kind": "plain"})
			w.until("a pod has run despite a stock-out", func() bool { return server.Pending(t) == 0 })
			w.wantBought(farWorkers, 1)

			server.AddGPUPods(t, 1, map[string]string{"kind": "gpu"})
			w.until("a pod has run despite a broken GPU", func() bool { return server.Pending(t) == 0 })
			w.wantBought(brokenGPUs, 1)
			w.wantBought(farGPUs, 1)

			w.deletePods("plain")
			isWorker := func(node string) bool { return strings.Contains(node, "workers") }
			w.until("the workers have scaled down", func() bool { return !slices.ContainsFunc(server.NodeNames(t), isWorker) })

			// A rolling update ends both replicas in turn. The last pod has never seen a worker's Node.
			w.handOver(standbyShim, standby)
			w.handOver(w.startPod("new"))

			server.AddPods(t, 1, map[string]string{"team": farTeam})
			w.until("a pod has run on a learned label", func() bool { return server.Pending(t) == 0 })
			w.wantBought(farWorkers, map[string]int{"aws": 2, "azure": 1}[cloud]) // Azure starts the parked one.
			if w.powered(farGPUs) != 1 {
				t.Error("the busy GPU machine is lost")
			}
			w.wantBought(farGPUs, 1)
			w.shim.checkNothingIsDenied(t, binary)
			for _, command := range []string{"status", "status " + farWorkers, "report", "events"} {
				t.Logf("scaleshim %s:\n%s", command, run(t, "", binary, append(strings.Fields(command), "--address="+w.shim.Address)...))
			}
		})
	}
}

// farTeam is the value of a label that only the Nodes of farWorkers have, and no tag.
const farTeam = "far"

func installWhole(t *testing.T, server apiServer, binary, cloudName string) *whole {
	first, err := rig.New(cloudName)
	check(t, err)
	w := &whole{t: t, server: server, binary: binary, cloud: rig.NewEstate(first, "west"), ran: map[string]bool{}}
	w.addGroup(sim.GroupSpec{Name: soldOut, Launch: sim.Launch{Outcome: sim.StockOut}}, "plain")
	w.addGroup(sim.GroupSpec{Name: farWorkers, Parks: cloudName == "azure"}, "plain")
	w.addGroup(sim.GroupSpec{Name: brokenGPUs}, "gpu")
	w.addGroup(sim.GroupSpec{Name: farGPUs}, "gpu")

	endpoint, err := w.cloud.Listen(t.TempDir())
	check(t, err)
	defer endpoint.Close()
	sources, err := yaml.YAMLToJSON([]byte(read(t, flagValue(t, endpoint.Args, "sources"))))
	check(t, err)
	layers := []string{
		ownValues, cloudValues[cloudName], live, "scaleshim: " + string(sources),
		"{replicaCount: 2, extraArgs: {expander: priority, max-node-provision-time: 25s, scale-down-unneeded-time: 5s, scale-down-delay-after-add: 5s}}",
	}
	if cloudName == "azure" {
		layers = append(layers, "scaleshim: {parking: true}")
	}
	server.helm(t, helmArgs(t, "install", ourChart(t), layers...)...)
	w.in = parseInstall(t, cloudName, server.helm(t, "get", "manifest", release))
	t.Cleanup(func() {
		server.helm(t, "uninstall", release)
		server.kubectl(t, "", "--namespace="+namespace, "delete", "configmap", "--ignore-not-found", flagValue(t, w.in.sidecar.Args, "state-configmap"))
	})
	mounted := write(t, filepath.Join(t.TempDir(), "sources.yaml"), w.in.configMap(t, "-sources").Data["sources.yaml"])
	w.shimArgs = []string{"--sources=" + mounted, "--kubeconfig=" + w.in.accountKubeconfig(t, server)}
	return w
}

func (w *whole) addGroup(spec sim.GroupSpec, kind string) {
	spec.Max = 6
	spec.Labels = map[string]string{"kind": kind}
	w.cloud.AddGroup(spec)
	source, name := w.cloud.Locate(spec.Name)
	switch source := source.(type) {
	case *rig.AWS:
		source.Configure(name, func(s *awssim.Settings) {
			s.Tags["k8s.io/cluster-autoscaler/"+clusterName] = "owned"
			if kind == "gpu" {
				s.Tags[awssim.TemplatePrefix+"resources/nvidia.com/gpu"] = "1"
			} else {
				s.Overrides = []awssim.Override{{InstanceType: "m5.xlarge", Weight: 2}, {InstanceType: "m5.large", Weight: 1}}
			}
		})
	case *rig.Azure:
		source.Configure(name, func(m *armsim.Model) {
			m.Tags["cluster-autoscaler-name"] = clusterName
			if kind == "gpu" {
				m.Tags["k8s.io_cluster-autoscaler_node-template_resources_nvidia.com_gpu"] = "1"
			}
		})
	}
}

func (w *whole) startPod(name string) (sidecar, *cluster.Process) {
	shim := w.in.serve(w.t, w.binary, w.cloud, w.shimArgs...)
	return shim, w.server.StartAutoscaler(w.t, cluster.Autoscaler{
		Address: shim.Address, ClientConfig: "grpc_timeout: " + w.in.client(w.t).Timeout + "\n",
		Kubeconfig: w.in.accountKubeconfig(w.t, w.server), Args: w.in.autoscalerArgs(), HostName: name,
	})
}

// handOver ends the leader's pod, and waits until the given one has won the election.
func (w *whole) handOver(shim sidecar, standby *cluster.Process) {
	w.t.Helper()
	if strings.Contains(standby.Log(), cluster.LoopStart) {
		w.t.Error("two autoscalers have led at once")
	}
	w.autoscaler.Kill()
	w.shim.Terminate(w.t)
	w.shim, w.autoscaler = shim, standby
	w.autoscaler.AwaitLog(w.t, cluster.LoopStart)
}

// until plays the kubelets meanwhile.
func (w *whole) until(what string, done func() bool) {
	w.t.Helper()
	began := time.Now()
	w.autoscaler.Await(w.t, func() error {
		refuseForbidden(w.t, w.autoscaler)
		for _, group := range []string{farWorkers, brokenGPUs, farGPUs} {
			for _, machine := range w.cloud.State(group).Machines {
				w.tend(group, machine)
			}
		}
		if !done() {
			return errors.New("it is not yet so that " + what)
		}
		return nil
	})
	w.t.Logf("%s, after %s", what, time.Since(began).Round(100*time.Millisecond))
}

func (w *whole) tend(group string, machine sim.Machine) {
	name := strings.ReplaceAll(group, "/", "-") + "-" + nodeName(machine)
	exists := slices.Contains(w.server.NodeNames(w.t), name)
	runs := machine.End == sim.Alive && !machine.Off && !machine.Failed
	switch {
	case runs && !exists:
		labels := map[string]string{"kind": "gpu"}
		if group == farWorkers {
			labels = map[string]string{"kind": "plain", "team": farTeam}
		}
		w.server.AddNode(w.t, cluster.Node{Name: name, ProviderID: machine.ProviderID, Labels: labels, Ready: true, HasGPU: group == farGPUs})
	case exists && machine.End != sim.Alive:
		w.server.RemoveNode(w.t, name)
	case exists && !runs && w.ran[name]:
		w.server.SetNotReady(w.t, name)
	}
	w.ran[name] = runs
}

func (w *whole) deletePods(kind string) {
	var pods corev1.PodList
	check(w.t, w.server.Do(http.MethodGet, podsPath, nil, &pods))
	for _, pod := range pods.Items {
		if pod.Spec.NodeSelector["kind"] == kind {
			check(w.t, w.server.Do(http.MethodDelete, podsPath+"/"+pod.Name+"?gracePeriodSeconds=0", nil, nil))
		}
	}
}

func (w *whole) powered(group string) int {
	return len(slices.DeleteFunc(w.cloud.State(group).Working(), func(m sim.Machine) bool { return m.Off }))
}

func (w *whole) wantBought(group string, n int) {
	w.t.Helper()
	if err := want("machines that "+group+" has ever had", len(w.cloud.State(group).Machines), n); err != nil {
		w.t.Error(err)
	}
}
