package deploy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// It needs an autoscaler that has the in-tree AWS provider too.
func TestTheAutoscalerScalesAtEachStepOfTheMove(t *testing.T) {
	cluster.RequireAutoscaler(t)
	cluster.RequireLoopbackOnly(t)
	official, server, binary := officialChart(t), startAPIServer(t), cluster.BuildShim(t)
	cloud := install{cloud: "aws"}.newCloud(t, oneEmptyGroup)
	upgrade := func(chart, mode string) []string {
		return helmArgs(t, "upgrade --install", chart, ownValues, cloudValues["aws"], mode)
	}
	for i, step := range []struct {
		name    string
		command []string
	}{
		{"in-tree", upgrade(official, "{}")},
		{"read-only", upgrade(ourChart(t), watching)},
		{"live", upgrade(ourChart(t), live)},
		{"rolled back", []string{"rollback", release, "1"}},
	} {
		t.Run(step.name, func(t *testing.T) {
			server.helm(t, step.command...)
			// The last autoscaler was killed, and so holds its lease.
			server.kubectl(t, "", "--namespace="+namespace, "delete", "lease", release, "--ignore-not-found")
			autoscaler, shim := runRelease(t, server, binary, cloud)

			server.AddPods(t, 1, nil)
			autoscaler.Await(t, func() error {
				refuseForbidden(t, autoscaler)
				return want("machines", len(cloud.State(workers).Working()), i+1)
			})
			machine := cloud.State(workers).Working()[i]
			server.AddNode(t, cluster.Node{Name: nodeName(machine), ProviderID: machine.ProviderID, Labels: map[string]string{"team": "ml"}, Ready: true})
			autoscaler.Await(t, func() error { return want("pending pods", server.Pending(t), 0) })
			if shim != nil {
				shim.awaitStatus(t, binary, workers, "label learned team=ml")
				shim.checkNothingIsDenied(t, binary)
			}
		})
	}
	if state := cloud.State(workers); len(state.Machines) != 4 || state.Desired != 4 {
		t.Errorf("four pods have bought %d machines, and the size is %d", len(state.Machines), state.Desired)
	}
}

// runRelease runs the containers of the release's pod as its service account. There may be no sidecar.
func runRelease(t *testing.T, server apiServer, binary string, cloud rig.Rig) (*cluster.Process, *sidecar) {
	t.Helper()
	in := install{cloud: "aws", documents: server.helm(t, "get", "manifest", release)}
	in.deployment = object[appsv1.Deployment](t, in.documents, "Deployment")
	pod := in.deployment.Spec.Template.Spec
	in.autoscaler = pod.Containers[0]
	autoscaler := cluster.Autoscaler{Kubeconfig: in.accountKubeconfig(t, server), Args: in.autoscalerArgs()}

	var shim *sidecar
	if others := slices.Concat(pod.InitContainers, pod.Containers[1:]); len(others) > 0 {
		in.sidecar = others[0]
		shim = new(in.serve(t, binary, cloud, "--kubeconfig="+autoscaler.Kubeconfig))
		autoscaler.Address = shim.Address
	}
	if flagValue(t, in.autoscaler.Command, "cloud-provider") == "externalgrpc" {
		autoscaler.ClientConfig = "grpc_timeout: " + in.client(t).Timeout + "\n"
	} else {
		endpoint, err := cloud.Listen(t.TempDir())
		check(t, err)
		t.Cleanup(endpoint.Close)
		autoscaler.Env = endpoint.Env
		autoscaler.Args = append(autoscaler.Args, cluster.InTreeArgs(t, endpoint.Env)...)
	}
	return server.StartAutoscaler(t, autoscaler), shim
}

func (s sidecar) awaitStatus(t *testing.T, binary, group, text string) {
	t.Helper()
	s.Await(t, func() error {
		if status := run(t, "", binary, "status", group, "--address="+s.Address); !strings.Contains(strings.Join(strings.Fields(status), " "), text) {
			return fmt.Errorf("the status lacks %q:\n%s", text, status)
		}
		return nil
	})
}
