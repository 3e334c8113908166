// Package shimtest runs the real server in a test's own process. It opens no
// socket, so it works under testing/synctest.
package shimtest

import (
	"cmp"
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/proto/debug"
	"github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
)

const (
	pipeBytes   = 64 << 10
	readyWithin = 5 * time.Minute
)

// T is what a Shim needs of a *testing.T or a *rapid.T.
type T interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Shim is a running server.
type Shim struct {
	*server.Server
	// MayPanic keeps a panic, such as a ledger that fails its check, from failing the test.
	MayPanic bool

	t        T
	listener *bufconn.Listener
	stop     context.CancelFunc
	kill     context.CancelFunc
	stopped  chan struct{}

	mu    sync.Mutex
	conns []*Conn
}

// Start returns a Shim that is ready, and that stops when the test ends.
func Start(t T, backend cloud.Backend, options server.Options) *Shim {
	t.Helper()
	s := Launch(t, backend, options)
	select {
	case <-s.Ready():
	case <-time.After(readyWithin):
		t.Fatalf("the shim was not ready within %s", readyWithin)
	}
	return s
}

// Launch is Start without the wait for readiness.
func Launch(t T, backend cloud.Backend, options server.Options) *Shim {
	t.Helper()
	life, kill := context.WithCancel(context.Background())
	options.Registry = cmp.Or(options.Registry, prometheus.NewRegistry())
	if p := options.Parking; p != nil {
		options.Parking = &server.Parking{Nodes: mortalNodes{p.Nodes, life}, Max: p.Max, MaxAge: p.MaxAge}
	}
	if options.StateDir != "" {
		options.StateDir, kill = mortalDir(t, options.StateDir, kill)
	}
	if options.Store != nil {
		options.Store = mortalStore{options.Store, life}
	}
	options.Sources = slices.Clone(options.Sources)
	for i, source := range options.Sources {
		options.Sources[i].Backend = mortal{source.Backend, life}
	}
	served, err := server.New(mortal{backend, life}, options)
	if err != nil {
		kill()
		t.Fatalf("starting the shim: %v", err)
	}
	ctx, stop := context.WithCancel(life)
	s := &Shim{Server: served, t: t, listener: bufconn.Listen(pipeBytes), stop: stop, kill: kill, stopped: make(chan struct{})}
	go func() {
		defer close(s.stopped)
		if err := served.Serve(ctx, s.listener); err != nil {
			t.Errorf("the shim failed: %v", err)
		}
	}()
	t.Cleanup(func() {
		s.Kill()
		<-s.stopped
		if !s.MayPanic && hasPanicked(options.Registry) {
			t.Errorf("the shim panicked: its log has the cause")
		}
	})
	return s
}

func hasPanicked(registry *prometheus.Registry) bool {
	families, _ := registry.Gather() // It returns what it could gather.
	for _, family := range families {
		if family.GetName() == "scaleshim_panics_total" {
			return family.GetMetric()[0].GetCounter().GetValue() > 0
		}
	}
	return false
}

// Stop is SIGTERM. It returns once the server has, which may take a minute.
func (s *Shim) Stop() {
	s.stop()
	<-s.stopped
}

// Kill is SIGKILL: connections break, and no further call reaches the cloud.
func (s *Shim) Kill() {
	s.kill()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.conns {
		conn.Close()
	}
	s.conns = nil
}

// Conn is one connection, and so one caller.
type Conn struct {
	externalgrpc.CloudProviderClient
	debug.DebugClient
	debug.RecordsClient
	// GRPC reaches the other services.
	GRPC *grpc.ClientConn
}

// Dial returns a new connection. Later options replace the default plain text.
func (s *Shim) Dial(options ...grpc.DialOption) *Conn {
	s.t.Helper()
	client, err := grpc.NewClient("passthrough:///localhost", append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return s.listener.DialContext(ctx) }),
	}, options...)...)
	if err != nil {
		s.t.Fatalf("dialling the shim: %v", err)
	}
	conn := &Conn{externalgrpc.NewCloudProviderClient(client), debug.NewDebugClient(client), debug.NewRecordsClient(client), client}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = append(s.conns, conn)
	return conn
}

// Close may be called more than once.
func (c *Conn) Close() { _ = c.GRPC.Close() }
