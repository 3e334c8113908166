package server_test

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
)

// wantAnswerWithin goes by virtual time, in which only a wait takes any.
func (h *harness) wantAnswerWithin(limit time.Duration) {
	h.t.Helper()
	start := time.Now()
	if h.target("a"); time.Since(start) > limit {
		h.t.Errorf("a read took %s, want %s at most", time.Since(start), limit)
	}
}

func TestDeletesThatWaitForTheCloudDelayNoRead(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.cloud.AddGroup(sim.GroupSpec{Name: "c", Max: 10, Running: 10})
		h.start()
		h.cloud.SetFaults(sim.Faults{Latency: time.Second})
		var deletes sync.WaitGroup
		for i := range 10 {
			deletes.Go(func() { wantStatus(t, h.delete("c", h.node("c", i)), codes.OK, "") })
		}
		synctest.Wait()
		h.wantAnswerWithin(0)
		deletes.Wait()
	})
}

func TestParallelListingsWaitForNoTimer(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.cloud.AddGroup(sim.GroupSpec{Name: "large", Max: 100, Running: 100})
		h.start()
		start := time.Now()
		var listings sync.WaitGroup
		for range 200 {
			for group, code := range map[string]codes.Code{"a": codes.OK, "large": codes.OK, "absent": codes.NotFound} {
				listings.Go(func() {
					_, err := h.NodeGroupNodes(t.Context(), &pb.NodeGroupNodesRequest{Id: group})
					wantStatus(t, err, code, "")
				})
			}
		}
		if listings.Wait(); time.Since(start) > 0 {
			t.Errorf("they waited %s for their turns", time.Since(start))
		}
	})
}

func TestCallersThatSendNoRequestGiveWay(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		stall := func(calls int) {
			conn := h.shim.Dial().GRPC
			for range calls {
				must(conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, pb.CloudProvider_Refresh_FullMethodName))(t)
			}
			synctest.Wait()
		}
		stall(100)
		h.wantAnswerWithin(0)
		stall(100)
		stall(100)
		h.wantAnswerWithin(5 * time.Second)
	})
}

func TestASlowCallerKeepsItsTurnWhileNobodyWaits(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		stream := must(h.shim.Dial().GRPC.NewStream(t.Context(), &grpc.StreamDesc{}, pb.CloudProvider_Refresh_FullMethodName))(t)
		time.Sleep(time.Minute)
		h.wantAnswerWithin(0)
		_ = stream.SendMsg(&pb.RefreshRequest{}) // Its error comes with the reply.
		wantStatus(t, stream.RecvMsg(&pb.RefreshResponse{}), codes.OK, "")
	})
}

func TestIdleReflectionStreamsGiveWay(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		for range 10 {
			stream := must(reflectionpb.NewServerReflectionClient(h.shim.Dial().GRPC).ServerReflectionInfo(t.Context()))(t)
			start := time.Now()
			wantStatus(t, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}), codes.OK, "")
			if must(stream.Recv())(t); time.Since(start) > time.Second {
				t.Errorf("a new stream waited %s", time.Since(start))
			}
			synctest.Wait()
		}
	})
}

func TestLargeRequestsThatWaitAreBounded(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		h.cloud.SetFaults(sim.Faults{Latency: time.Second})
		node := h.node("a", 0)
		node.Name = strings.Repeat("x", 7<<20)
		ended := make(chan error)
		for range 6 {
			go func() { ended <- h.delete("a", node) }()
		}
		refused := 0
		for range 6 {
			if status.Code(<-ended) == codes.ResourceExhausted {
				refused++
			}
		}
		if refused != 2 {
			t.Errorf("%d of six 7 MiB requests are refused, want the two beyond 32 MiB", refused)
		}
		_, err := h.NodeGroupNodes(t.Context(), &pb.NodeGroupNodesRequest{Id: node.Name})
		wantStatus(t, err, codes.NotFound, "")
	})
}

func TestOpenCallsAreBounded(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		first, second := h.shim.Dial(), h.shim.Dial()
		for _, conn := range []*grpc.ClientConn{first.GRPC, second.GRPC} {
			for range 256 {
				must(healthpb.NewHealthClient(conn).Watch(t.Context(), &healthpb.HealthCheckRequest{}))(t)
			}
		}
		synctest.Wait()
		wantStatus(t, h.refresh(), codes.ResourceExhausted, "too many calls")
		first.Close()
		synctest.Wait()
		wantStatus(t, h.refresh(), codes.OK, "")
	})
}

func TestMetricsHoldNoControlCharacter(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.cloud.AddGroup(sim.GroupSpec{Name: "x\u009b", Max: 1})
		h.cloud.AddGroup(sim.GroupSpec{Name: "x\u202e", Max: 1})
		h.start()
		for range 2 {
			_, metrics := h.get("/metrics")
			wantText(t, metrics, `target{group="x\\u009b"}`, `target{group="x\\u202e"}`)
			if strings.ContainsFunc(metrics, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				t.Errorf("got %q", metrics)
			}
		}
	})
}
