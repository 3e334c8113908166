package scenario_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	"github.com/scaleshim/scaleshim/proto/debug"
	"github.com/scaleshim/scaleshim/sim/camodel"
)

// podEvents is a cloud.Pods that keeps what it is told.
type podEvents struct {
	cluster *camodel.Cluster
	mu      sync.Mutex
	events  []scenario.PodEvent
}

func (p *podEvents) Tell(notice cloud.Notice) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pod := range notice.Pods {
		p.events = append(p.events, scenario.PodEvent{Pool: p.cluster.PoolOf(pod.Name), Message: "node group " + notice.Group + " " + notice.Reason})
	}
}

func (*podEvents) Run(context.Context, func(error)) {}

func (*podEvents) Check(context.Context) error { return nil }

func (w *modelWorld) PodEvents() []scenario.PodEvent {
	w.podEvents.mu.Lock()
	defer w.podEvents.mu.Unlock()
	return slices.Clone(w.podEvents.events)
}

func (w *modelWorld) Status() *debug.StatusResponse {
	reply, err := w.probe.Status(w.t.Context(), &debug.StatusRequest{})
	if err != nil {
		w.t.Fatal(err)
	}
	return reply
}

func (w *modelWorld) Report() *debug.ReportResponse {
	reply, err := w.probe.Report(w.t.Context(), &debug.ReportRequest{})
	if err != nil {
		w.t.Fatal(err)
	}
	return reply
}

func (w *modelWorld) Metrics() string {
	reply := httptest.NewRecorder()
	w.shim.Handler().ServeHTTP(reply, httptest.NewRequestWithContext(w.t.Context(), http.MethodGet, "/metrics", nil))
	return reply.Body.String()
}
