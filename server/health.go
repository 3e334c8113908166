package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// healthEvery is how far gRPC health may trail /readyz.
const healthEvery = 10 * time.Second

// Handler serves /healthz, /readyz and /metrics. None of them changes anything.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	// A restart fixes no cloud, and would forget which machines have registered.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := s.readiness(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.Handle("GET /metrics", promhttp.HandlerFor(printableLabels{s.options.Registry}, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	return mux
}

// readiness leaves out the cloud's own words, since the HTTP port is open to all.
func (s *Server) readiness() error {
	if s.stopping.Load() {
		return errors.New("shutting down")
	}
	return s.fleet.Readiness()
}

func (s *Server) followHealth(ctx context.Context) {
	ticker := time.NewTicker(healthEvery)
	defer ticker.Stop()
	ready := s.fleet.Ready()
	for {
		select {
		case <-ready:
			ready = nil
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		s.updateHealth()
	}
}

func (s *Server) updateHealth() {
	status := healthpb.HealthCheckResponse_SERVING
	if s.readiness() != nil {
		status = healthpb.HealthCheckResponse_NOT_SERVING
	}
	s.health.SetServingStatus("", status)
	s.health.SetServingStatus(externalgrpc.CloudProvider_ServiceDesc.ServiceName, status)
}
