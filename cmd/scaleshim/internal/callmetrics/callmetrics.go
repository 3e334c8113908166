// Package callmetrics counts and times a backend's calls to its cloud.
package callmetrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/scaleshim/scaleshim/cloud"
)

// New registers the metrics, and returns a backend's Observe option.
func New(registry prometheus.Registerer) func(cloud.Call) {
	calls := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "scaleshim_cloud_calls_total", Help: "HTTP requests to the cloud, retries included.",
	}, []string{"operation", "outcome"})
	latency := promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: "scaleshim_cloud_call_seconds", Help: "Time that the cloud took to answer.",
		Buckets: []float64{0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10},
	}, []string{"operation"})

	return func(call cloud.Call) {
		outcome := "ok"
		switch {
		case call.Throttled:
			outcome = "throttled"
		case call.Failed:
			outcome = "failed"
		}
		calls.WithLabelValues(call.Operation, outcome).Inc()
		latency.WithLabelValues(call.Operation).Observe(call.Duration.Seconds())
	}
}
