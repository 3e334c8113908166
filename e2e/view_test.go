package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	"github.com/scaleshim/scaleshim/proto/debug"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func TestWhyAPodWaits(t *testing.T) {
	cluster.RequireAutoscaler(t)
	c, binary, cloud := cluster.Start(t), cluster.BuildShim(t), rig.NewAWS()
	cloud.AddGroup(sim.GroupSpec{Name: scenario.First, Max: 5, Labels: poolLabel("spot"), Launch: sim.Launch{Outcome: sim.StockOut}})
	cloud.AddGroup(sim.GroupSpec{Name: scenario.Second, Max: 5, Labels: poolLabel("web")})
	w := newWorld(t, c, binary, cloud, patient, false, "--kubeconfig="+c.Kubeconfig)
	w.Start()
	w.AddPods(1, "spot")
	var pods corev1.PodList
	if err := c.Do(http.MethodGet, "/api/v1/namespaces/default/pods", nil, &pods); err != nil {
		t.Fatal(err)
	}
	for output, parts := range map[string][]string{
		"table": {"no group that it fits can grow", "no: backed-off", "InsufficientInstanceCapacity", "the pod needs pool=spot, and the group has pool=web", "Not judged: volumes"},
		"json":  {`"backed-off"`, `"label: the pod needs pool=spot`},
	} {
		w.leader.shim.Await(t, func() error {
			out, err := exec.CommandContext(t.Context(), binary, "why", "default/"+pods.Items[0].Name, "-o", output, "--address="+w.leader.shim.Address).CombinedOutput()
			for _, part := range parts {
				if !strings.Contains(string(out), part) {
					return fmt.Errorf("the answer lacks %q: %s", part, out)
				}
			}
			t.Logf("\n%s", out)
			return err
		})
	}
}

func (w *world) AddGPUPods(n int, pool string) { w.cluster.AddGPUPods(w.t, n, poolLabel(pool)) }

func (w *world) OfferGPU(node string) { w.cluster.OfferGPU(w.t, node) }

func (w *world) PodEvents() (events []scenario.PodEvent) {
	for _, event := range w.cluster.PodEvents(w.t, "scaleshim") {
		events = append(events, scenario.PodEvent{Pool: event.Selector[scenario.PoolLabel], Message: event.Message})
	}
	return events
}

func (w *world) Status() *debug.StatusResponse {
	reply, err := debug.NewDebugClient(w.leader.conn).Status(w.t.Context(), &debug.StatusRequest{})
	if err != nil {
		w.t.Fatal(err)
	}
	return reply
}

func (w *world) Report() *debug.ReportResponse {
	reply, err := debug.NewRecordsClient(w.leader.conn).Report(w.t.Context(), &debug.ReportRequest{})
	if err != nil {
		w.t.Fatal(err)
	}
	return reply
}

func (w *world) Metrics() string {
	reply, err := http.Get("http://" + w.leader.shim.MetricsAddress + "/metrics")
	if err != nil {
		w.t.Fatal(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		w.t.Fatal(err)
	}
	return string(body)
}
