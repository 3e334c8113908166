// Package server serves Cluster Autoscaler's externalgrpc protocol for a
// cloud.Backend, along with health, metrics and a debug service. It is the only
// package that knows gRPC codes.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/net/netutil"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/parking"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/proto/debug"
	"github.com/scaleshim/scaleshim/proto/externalgrpc"
)

const (
	// drainFor is twice the autoscaler's default timeout for a call. What is still open
	// after it is a stream, such as a health watch.
	drainFor = 10 * time.Second
	// The windows are fixed, since gRPC would otherwise follow each request with a
	// ping to size them, and the autoscaler makes thousands of small calls in series.
	callWindow       = 64 << 10
	connectionWindow = 1 << 20
)

// Server serves one cloud, once.
type Server struct {
	options  Options
	log      *slog.Logger
	fleet    *fleet.Fleet
	wire     []grpc.ServerOption
	health   *health.Server
	stopping atomic.Bool
}

// New returns a Server that calls the backend only once Serve has been called.
func New(backend cloud.Backend, options Options) (*Server, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	if err := checkSources(backend, options.Sources); err != nil {
		return nil, err
	}
	options = options.withDefaults()
	guard := func(backend cloud.Backend) cloud.Backend {
		if options.ReadOnly && backend != nil {
			return readOnly{backend}
		}
		return backend
	}
	var sources []fleet.Source
	for _, source := range options.Sources {
		sources = append(sources, fleet.Source{Name: source.Name, Backend: guard(source.Backend)})
	}
	chain := newInterceptors(options.Logger)
	lot := cmp.Or(options.Parking, &Parking{})
	s := &Server{
		options: options, log: options.Logger, health: health.NewServer(),
		fleet: fleet.New(guard(backend), fleet.Options{
			Sources:             sources,
			Logger:              options.Logger,
			RegistrationTimeout: options.RegistrationTimeout,
			PartialFillWait:     options.PartialFillWait,
			IgnoreOptionTags:    options.IgnoreOptionTags,
			ReadOnly:            options.ReadOnly,
			Prices:              !options.PricesOnDemand,
			StateDir:            options.StateDir,
			Store:               options.Store,
			Nodes:               lot.Nodes,
			Parking:             parking.Limits{Max: lot.Max, MaxAge: lot.MaxAge},
			Cluster:             options.Cluster,
			Pods:                options.Pods,
			OnPanic:             func(cause any) { _ = chain.recovered(cause) },
		}),
	}

	collectors := []prometheus.Collector{s.fleet, chain.calls, chain.panics}
	s.wire = append(chain.serverOptions(),
		grpc.ForceServerCodecV2(newCodec()),
		grpc.MaxRecvMsgSize(maxRequestBytes), grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxConcurrentStreams(maxCallsPerConnection), grpc.ConnectionTimeout(handshakeWithin),
		grpc.StaticStreamWindowSize(callWindow), grpc.StaticConnWindowSize(connectionWindow),
		// A worker keeps the stack that a new goroutine would have to grow again.
		grpc.NumStreamWorkers(uint32(runtime.GOMAXPROCS(0))),
		// A write that has been sent must be recorded before the fleet stops.
		grpc.WaitForHandlers(true),
	)
	if options.TLS != (TLSFiles{}) {
		keys, err := newKeyring(options.TLS, s.log)
		if err != nil {
			return nil, err
		}
		collectors = append(collectors, keys)
		s.wire = append(s.wire, grpc.Creds(keys.credentials()))
	}
	for _, collector := range collectors {
		if err := options.Registry.Register(collector); err != nil {
			return nil, fmt.Errorf("registering metrics: %w", err)
		}
	}
	s.updateHealth()
	return s, nil
}

// Ready is closed once the cloud has been read.
func (s *Server) Ready() <-chan struct{} { return s.fleet.Ready() }

// Serve answers calls until ctx ends, and closes the listener. It then lets calls
// finish and clears the protection flags that it has set, so it can take over two
// minutes to return. It refuses a listener that Options.Listen would.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	return s.ServeAll(ctx, listener)
}

// ServeAll is Serve on several listeners, such as a socket for the autoscaler and a port
// for tools.
func (s *Server) ServeAll(ctx context.Context, listeners ...net.Listener) error {
	for _, listener := range listeners {
		if err := s.options.checkExposure(listener.Addr()); err != nil {
			for _, listener := range listeners {
				err = errors.Join(err, listener.Close())
			}
			return err
		}
	}
	// The fleet outlives the calls that depend on it.
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	defer running.Wait()
	defer stopBackground()
	running.Go(func() { s.fleet.Run(background) })
	running.Go(func() { s.followHealth(background) })

	services := newLimitedServer(s.wire...)
	externalgrpc.RegisterCloudProviderServer(services, &provider{fleet: s.fleet})
	debugger := &debugger{fleet: s.fleet, commandLine: s.options.CommandLine}
	debug.RegisterDebugServer(services, debugger)
	debug.RegisterRecordsServer(services, debugger)
	healthpb.RegisterHealthServer(services, s.health)
	reflection.Register(services)
	failed := make(chan error, len(listeners))
	for _, listener := range listeners {
		_, readsOnly := listener.(readingListener)
		running.Go(func() {
			failed <- services.Serve(callerListener{netutil.LimitListener(listener, maxConnections), s.fleet, readsOnly})
		})
	}
	defer s.drain(services.Server)
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return fmt.Errorf("serving gRPC: %w", err)
	}
}

func (s *Server) drain(services *grpc.Server) {
	s.stopping.Store(true)
	s.health.Shutdown()
	impatient := time.AfterFunc(drainFor, services.Stop)
	defer impatient.Stop()
	services.GracefulStop()
}
