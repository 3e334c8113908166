package server_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scaleshim/scaleshim/cloud"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

// harness is a server on a simulated cloud with two groups, "a" and "b".
type harness struct {
	*shimtest.Conn
	t     *testing.T
	cloud rig.Rig
	shim  *shimtest.Shim
	log   logBuffer
	level slog.LevelVar
}

// onEachCloud runs a test in virtual time, before the server has started.
func onEachCloud(t *testing.T, test func(t *testing.T, h *harness)) {
	for _, name := range rig.Clouds {
		t.Run(name, func(t *testing.T) { on(t, name, test) })
	}
}

func on(t *testing.T, cloudName string, test func(t *testing.T, h *harness)) {
	synctest.Test(t, func(t *testing.T) {
		cloud, err := rig.New(cloudName)
		if err != nil {
			t.Fatal(err)
		}
		cloud.AddGroup(sim.GroupSpec{Name: "a", Min: 1, Max: 5, Running: 2, Labels: map[string]string{"pool": "a"}})
		cloud.AddGroup(sim.GroupSpec{Name: "b", Max: 5, Running: 1})
		test(t, &harness{t: t, cloud: cloud})
	})
}

func (h *harness) backend() cloud.Backend { return must(h.cloud.Backend(h.t.Context(), nil))(h.t) }

func (h *harness) start() { h.startWith(h.backend(), server.Options{}) }

// startWith returns once the server is ready, or has had a minute.
func (h *harness) startWith(backend cloud.Backend, options server.Options) {
	options.Logger = slog.New(slog.NewTextHandler(&h.log, &slog.HandlerOptions{Level: &h.level}))
	h.shim = shimtest.Launch(h.t, backend, options)
	h.Conn = h.shim.Dial()
	select {
	case <-h.shim.Ready():
	case <-time.After(time.Minute):
	}
	synctest.Wait()
}

func (h *harness) node(group string, i int) *pb.ExternalGrpcNode {
	return &pb.ExternalGrpcNode{Name: "node", ProviderID: h.cloud.State(group).Machines[i].ProviderID}
}

func (h *harness) target(group string) int32 {
	h.t.Helper()
	return must(h.NodeGroupTargetSize(h.t.Context(), &pb.NodeGroupTargetSizeRequest{Id: group}))(h.t).GetTargetSize()
}

func (h *harness) instances(group string) []*pb.Instance {
	h.t.Helper()
	return must(h.NodeGroupNodes(h.t.Context(), &pb.NodeGroupNodesRequest{Id: group}))(h.t).GetInstances()
}

func (h *harness) increase(group string, delta int32) error {
	_, err := h.NodeGroupIncreaseSize(h.t.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: group, Delta: delta})
	return err
}

func (h *harness) decrease(group string, delta int32) error {
	_, err := h.NodeGroupDecreaseTargetSize(h.t.Context(), &pb.NodeGroupDecreaseTargetSizeRequest{Id: group, Delta: delta})
	return err
}

func (h *harness) delete(group string, nodes ...*pb.ExternalGrpcNode) error {
	_, err := h.NodeGroupDeleteNodes(h.t.Context(), &pb.NodeGroupDeleteNodesRequest{Id: group, Nodes: nodes})
	return err
}

func (h *harness) refresh() error {
	_, err := h.Refresh(h.t.Context(), &pb.RefreshRequest{})
	return err
}

func (h *harness) get(path string) (code int, body string) {
	recorder := httptest.NewRecorder()
	h.shim.Handler().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))
	return recorder.Code, recorder.Body.String()
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func wantStatus(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if got := status.Convert(err); got.Code() != code || !strings.Contains(got.Message(), text) {
		t.Errorf("got %s %q, want %s with %q", got.Code(), got.Message(), code, text)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
