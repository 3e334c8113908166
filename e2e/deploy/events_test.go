package deploy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func TestTheAutoscalersPendingPodsAreToldWhy(t *testing.T) {
	cluster.RequireAutoscaler(t)
	server, binary, in := startAPIServer(t), cluster.BuildShim(t), plainInstall(t, "aws")
	server.apply(t, in.documents)
	const account = "123456789012"
	cloud := in.newCloud(t, []sim.GroupSpec{
		{Name: "spot", Max: 5, Labels: map[string]string{"pool": "spot"}, Launch: sim.Launch{Outcome: sim.StockOut, Message: "InsufficientInstanceCapacity in " + account}},
		{Name: "frozen", Max: 5, Labels: map[string]string{"pool": "frozen"}},
	})
	// The autoscaler is offered no room in it, so only the status has its cause.
	cloud.(*rig.AWS).Configure("frozen", func(s *awssim.Settings) { s.Suspended = []string{"Launch"} })
	kubeconfig := in.accountKubeconfig(t, server)
	shim := in.serve(t, binary, cloud, "--kubeconfig="+kubeconfig)
	autoscaler := server.StartAutoscaler(t, cluster.Autoscaler{Address: shim.Address, Kubeconfig: kubeconfig})

	awaitEvent := func(message string, count int32) {
		t.Helper()
		autoscaler.Await(t, func() error {
			var events corev1.EventList
			check(t, server.Do(http.MethodGet, "/api/v1/namespaces/default/events?fieldSelector=source=scaleshim,type=Warning", nil, &events))
			for _, event := range events.Items {
				if strings.Contains(event.Message, account) {
					t.Fatalf("a tenant can read the cloud's message: %s", event.Message)
				}
				if event.Message == message && event.Count >= count {
					return nil
				}
			}
			return fmt.Errorf("none of %d events says %q %d times", len(events.Items), message, count)
		})
	}
	server.AddPods(t, 1, map[string]string{"pool": "spot"})
	awaitEvent("node group spot could not deliver: InsufficientInstanceCapacity (the cloud is out of this capacity)", 1)

	status, report := run(t, "", binary, "status", "--address="+shim.Address), run(t, "", binary, "report", "--address="+shim.Address)
	if !strings.Contains(status, "no: suspended") || strings.Contains(status, "pods are not told") || !strings.Contains(report, "InsufficientInstanceCapacity 1") {
		t.Error("the status or the report lacks a cause")
	}
	t.Log("\n", status, report, run(t, "", "kubectl", server.flags("get", "events")...))

	// A new autoscaler remembers no backoff, and so the group fails again.
	autoscaler.Kill()
	autoscaler = server.StartAutoscaler(t, cluster.Autoscaler{Address: shim.Address, Kubeconfig: kubeconfig})
	awaitEvent("node group spot could not deliver: InsufficientInstanceCapacity (the cloud is out of this capacity)", 2)
}

func TestWithoutAccessToEventsThereIsOneFinding(t *testing.T) {
	server, binary, in := startAPIServer(t), cluster.BuildShim(t), plainInstall(t, "aws")
	server.apply(t, strings.Replace(in.documents, "resources: [events], verbs: [create, patch]", "resources: [events], verbs: [patch]", 1))
	shim := in.startSidecar(t, binary, oneEmptyGroup, "--kubeconfig="+in.accountKubeconfig(t, server))
	shim.AwaitLog(t, "pending pods are not told")
	if status := run(t, "", binary, "status", "--address="+shim.Address); strings.Count(status, "does not let scaleshim create events") != 1 {
		t.Errorf("the status is:\n%s", status)
	}
}
