package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const (
	workers  = "workers"
	podsPath = "/api/v1/namespaces/default/pods"
)

var oneEmptyGroup = []sim.GroupSpec{{Name: workers, Max: 5}}

func TestAutoscalerScalesUnderTheManifests(t *testing.T) { scaleOnEachCloud(t, plainInstall) }

func TestAutoscalerScalesUnderTheChart(t *testing.T) { scaleOnEachCloud(t, chartInstall) }

func scaleOnEachCloud(t *testing.T, render func(*testing.T, string) install) {
	cluster.RequireAutoscaler(t)
	server, binary := startAPIServer(t), cluster.BuildShim(t)
	for _, cloud := range rig.Clouds {
		t.Run(cloud, func(t *testing.T) {
			in := render(t, cloud)
			server.Reset(t)
			server.apply(t, in.documents)
			shim := in.startSidecar(t, binary, oneEmptyGroup, "--kubeconfig="+in.accountKubeconfig(t, server))
			scaleUpAndDown(t, server, in, shim)
			shim.checkNothingIsDenied(t, binary)
			server.kubectl(t, "", "--namespace="+namespace, "delete", "configmap", flagValue(t, in.sidecar.Args, "state-configmap"))
		})
	}
}

// scaleUpAndDown uses each kind of permission: it elects a leader, reads the
// expander's priorities, reports its status, taints a node and drains it.
func scaleUpAndDown(t *testing.T, server apiServer, in install, shim sidecar) {
	server.Prefer(t, workers)
	autoscaler := server.StartAutoscaler(t, cluster.Autoscaler{
		Address:      shim.Address,
		ClientConfig: "grpc_timeout: " + in.client(t).Timeout + "\n",
		Kubeconfig:   in.accountKubeconfig(t, server),
		Args: append(in.autoscalerArgs(),
			"--expander=priority", "--scale-down-unneeded-time=2s", "--scale-down-delay-after-add=2s", "--node-delete-delay-after-taint=1s"),
	})
	await := func(ready func() error) {
		t.Helper()
		autoscaler.Await(t, func() error {
			refuseForbidden(t, autoscaler)
			return ready()
		})
	}

	server.AddPods(t, 2, nil)
	await(shim.hasMachines(2))
	for _, machine := range shim.cloud.State(workers).Working() {
		server.AddNode(t, cluster.Node{Name: nodeName(machine), ProviderID: machine.ProviderID, Ready: true})
	}
	await(func() error { return want("pending pods", server.Pending(t), 0) })
	t.Log("two pending pods got two machines")

	drained := leaveASmallPod(t, server)
	await(shim.hasMachines(1))
	state := shim.cloud.State(workers)
	if left := nodeName(state.Working()[0]); left == drained || state.Desired != 1 {
		t.Errorf("%s is left in a group of size %d, want size 1 without %s", left, state.Desired, drained)
	}
	var small corev1.Pod
	if err := server.Do(http.MethodGet, podsPath+"/small", nil, &small); err == nil && small.DeletionTimestamp == nil {
		t.Error("the machine went, and its pod was not evicted")
	}
	server.kubectl(t, "", "--namespace="+namespace, "get", "configmap/cluster-autoscaler-status", "lease/cluster-autoscaler")
	refuseForbidden(t, autoscaler)
	t.Log("the underused node was drained and its machine deleted; nothing was forbidden")
}

// leaveASmallPod swaps one node's pod for one that fits elsewhere, and names the node.
func leaveASmallPod(t *testing.T, server apiServer) string {
	t.Helper()
	var pods corev1.PodList
	check(t, server.Do(http.MethodGet, podsPath, nil, &pods))
	large := pods.Items[0]
	check(t, server.Do(http.MethodPost, podsPath, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "small", Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}},
		Spec: corev1.PodSpec{
			NodeName: large.Spec.NodeName, Containers: []corev1.Container{{Name: "small", Image: "never-pulled"}},
			// There is no kubelet to confirm that it has stopped.
			TerminationGracePeriodSeconds: new(int64(0)),
		},
	}, nil))
	check(t, server.Do(http.MethodDelete, podsPath+"/"+large.Name+"?gracePeriodSeconds=0", nil, nil))
	return large.Spec.NodeName
}

func refuseForbidden(t *testing.T, autoscaler *cluster.Process) {
	t.Helper()
	for _, line := range autoscaler.NewLines(t) {
		if strings.Contains(line, "is forbidden") {
			t.Fatalf("the shipped RBAC is not enough: %s", line)
		}
	}
}

func (in install) accountKubeconfig(t *testing.T, server apiServer) string {
	t.Helper()
	return server.AccountKubeconfig(t, namespace, in.deployment.Spec.Template.Spec.ServiceAccountName)
}

// checkNothingIsDenied wants no finding about the view, the events or the state.
func (s sidecar) checkNothingIsDenied(t *testing.T, binary string) {
	t.Helper()
	var status struct{ Findings []struct{ Problem string } }
	check(t, json.Unmarshal([]byte(run(t, "", binary, "status", "--output=json", "--address="+s.Address)), &status))
	if len(status.Findings) > 0 || strings.Contains(s.Log(), "forbidden") {
		t.Errorf("the shipped RBAC may not be enough: %v\n%s", status.Findings, s.Log())
	}
}

func nodeName(machine sim.Machine) string {
	return "node-" + strings.ToLower(path.Base(machine.ProviderID))
}

func (s sidecar) hasMachines(n int) func() error {
	return func() error { return want("machines", len(s.cloud.State(workers).Working()), n) }
}

func want(what string, got, n int) error {
	if got != n {
		return fmt.Errorf("there are %d %s, want %d", got, what, n)
	}
	return nil
}
