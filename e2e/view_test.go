package e2e

import (
	"io"
	"net/http"

	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	"github.com/scaleshim/scaleshim/proto/debug"
)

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
