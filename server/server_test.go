package server_test

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/scaleshim/scaleshim/cloud"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
)

func (h *harness) wantReady(ready bool) {
	h.t.Helper()
	live, _ := h.get("/healthz")
	readyz, _ := h.get("/readyz")
	health := must(healthpb.NewHealthClient(h.GRPC).Check(h.t.Context(), &healthpb.HealthCheckRequest{}))(h.t).GetStatus()
	refresh := h.refresh()
	if live != http.StatusOK || (readyz == http.StatusOK) != ready || (health == healthpb.HealthCheckResponse_SERVING) != ready || (refresh == nil) != ready {
		h.t.Errorf("/healthz %d, /readyz %d, gRPC health %s, Refresh %v; want ready: %t", live, readyz, health, refresh, ready)
	}
}

func TestReadinessFollowsTheCloudAndLivenessDoesNot(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		down := sim.Faults{ServerErrors: 1 << 30}
		h.cloud.SetFaults(down)
		h.start()
		h.wantReady(false)
		// An empty answer would tell the autoscaler that the Node is not ours.
		_, err := h.NodeGroupForNode(t.Context(), &pb.NodeGroupForNodeRequest{Node: h.node("a", 0)})
		wantStatus(t, err, codes.Unavailable, "has not been read yet")

		h.cloud.SetFaults(sim.Faults{})
		time.Sleep(2 * time.Minute)
		h.wantReady(true)
		h.cloud.SetFaults(down)
		time.Sleep(3 * time.Minute)
		h.wantReady(true)
		time.Sleep(3 * time.Minute)
		h.wantReady(false)
		h.cloud.SetFaults(sim.Faults{})
		time.Sleep(2 * time.Minute)
		h.wantReady(true)
	})
}

func TestAStopLetsACallFinish(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.start()
		must(healthpb.NewHealthClient(h.GRPC).Watch(t.Context(), &healthpb.HealthCheckRequest{}))(t)
		h.cloud.SetFaults(sim.Faults{Latency: time.Second})
		result := make(chan error)
		go func() { result <- h.increase("a", 1) }()
		time.Sleep(time.Second / 2)
		h.shim.Stop()
		wantStatus(t, <-result, codes.OK, "")
		if code, _ := h.get("/readyz"); code == http.StatusOK {
			t.Error("a stopped server is ready")
		}
	})
}

type panicking struct{ cloud.Backend }

func (p panicking) Protect(ctx context.Context, group cloud.Group, machines []cloud.Machine, on bool) error {
	return p.Backend.(cloud.Protector).Protect(ctx, group, machines, on)
}

func (p panicking) Resize(ctx context.Context, group cloud.Group, size int) error {
	if size == 3 {
		panic("a bug")
	}
	return p.Backend.Resize(ctx, group, size)
}

func TestAPanicFailsOneCall(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.startWith(panicking{h.backend()}, server.Options{})
		h.shim.MayPanic = true
		wantStatus(t, h.increase("a", 1), codes.Internal, "has a bug")
		time.Sleep(2 * time.Minute) // The write might have been sent.
		wantStatus(t, h.increase("a", 2), codes.OK, "")
		_, metrics := h.get("/metrics")
		wantText(t, metrics, "scaleshim_panics_total 1")
	})
}

func TestWritesAndFailuresAreLoggedAndCountedAndReadsOnlyAtDebug(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.cloud.SetLaunch("a", sim.Launch{Outcome: sim.StockOut})
		h.start()
		wantStatus(t, h.increase("a", 2), codes.OK, "")
		time.Sleep(10 * time.Second)
		h.target("a")
		wantText(t, h.log.String(),
			`msg="cloud write" group=a kind=increase outcome=ok delta=2 from=2 to=4`,
			`msg="capacity failed" group=a code=InsufficientInstanceCapacity`,
			"grpc.method=NodeGroupIncreaseSize")
		if strings.Contains(h.log.String(), "NodeGroupTargetSize") {
			t.Error("a read is logged at info")
		}
		h.level.Set(slog.LevelDebug)
		h.target("a")
		wantText(t, h.log.String(), "grpc.method=NodeGroupTargetSize")

		_, metrics := h.get("/metrics")
		wantText(t, metrics,
			`scaleshim_group_target{group="a"} 4`,
			`scaleshim_group_placeholders{group="a"} 2`,
			`scaleshim_group_machines{group="a",state="running"} 2`,
			`scaleshim_group_failures_total{code="InsufficientInstanceCapacity",group="a"} 1`,
			`scaleshim_group_writes_total{group="a",kind="increase",outcome="ok"} 1`,
			`grpc_server_handled_total{grpc_code="OK",grpc_method="NodeGroupIncreaseSize"`)
	})
}

func TestOnlyLoopbackIsServedInPlainText(t *testing.T) {
	files := server.TLSFiles{Cert: "c", Key: "k", ClientCA: "ca"}
	for _, c := range []struct {
		address string
		options server.Options
		refusal string
	}{
		{address: "127.0.0.1:8086"},
		{address: "[::1]:8086"},
		{address: ":8086", refusal: "not a loopback address"},
		{address: "0.0.0.0:8086", refusal: "not a loopback address"},
		{address: "192.0.2.1:8086", refusal: "not a loopback address"},
		{address: "", refusal: "not a loopback address"},
		{address: "8086", refusal: "not an address"},
		{address: ":8086", options: server.Options{Insecure: true}},
		{address: ":8086", options: server.Options{TLS: files}},
		{address: ":8086", options: server.Options{TLS: files, Insecure: true}, refusal: "contradicts"},
		{address: ":8086", options: server.Options{TLS: server.TLSFiles{Cert: "c", Key: "k"}}, refusal: "needs all of"},
	} {
		err := c.options.CheckAddress(c.address)
		if (err == nil) != (c.refusal == "") || (err != nil && !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%q with %+v gives %v, want %q", c.address, c.options, err, c.refusal)
		}
	}
}

// exposed claims to listen on every address.
type exposed struct{ net.Listener }

func (exposed) Addr() net.Addr { return &net.TCPAddr{Port: 8086} }

func (exposed) Close() error { return nil }

func TestServeRefusesAnExposedListener(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		if err := must(server.New(h.backend(), server.Options{}))(t).Serve(t.Context(), exposed{}); err == nil {
			t.Error("it served")
		}
	})
}
