package server_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"

	"github.com/scaleshim/scaleshim/internal/core/price"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/proto/pod"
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

func TestParallelListingsAllGetAnswers(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.cloud.AddGroup(sim.GroupSpec{Name: "large", Max: 100, Running: 100})
		h.start()
		var listings sync.WaitGroup
		for range 200 {
			for group, code := range map[string]codes.Code{"a": codes.OK, "large": codes.OK, "absent": codes.NotFound} {
				listings.Go(func() {
					_, err := h.NodeGroupNodes(t.Context(), &pb.NodeGroupNodesRequest{Id: group})
					wantStatus(t, err, code, "")
				})
			}
		}
		listings.Wait()
	})
}

func TestCallersThatSendNoRequestStopNoOther(t *testing.T) {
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
		h.wantAnswerWithin(2 * time.Second)
	})
}

func TestASlowCallerIsAnswered(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		stream := must(h.shim.Dial().GRPC.NewStream(t.Context(), &grpc.StreamDesc{}, pb.CloudProvider_Refresh_FullMethodName))(t)
		time.Sleep(time.Minute)
		h.wantAnswerWithin(0)
		_ = stream.SendMsg(&pb.RefreshRequest{}) // Its error comes with the reply.
		wantStatus(t, stream.RecvMsg(&pb.RefreshResponse{}), codes.OK, "")
	})
}

func TestIdleReflectionStreamsStopNoOther(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		for range 10 {
			stream := must(reflectionpb.NewServerReflectionClient(h.GRPC).ServerReflectionInfo(t.Context()))(t)
			start := time.Now()
			wantStatus(t, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}), codes.OK, "")
			must(stream.Recv())(t)
			if time.Since(start) > 2*time.Second {
				t.Errorf("a new stream waited %s", time.Since(start))
			}
			synctest.Wait()
			h.wantAnswerWithin(0)
		}
	})
}

func TestADeleteOfTooManyNodesIsRefused(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		for nodes, want := range map[int]string{10_000: "has no providerID", 10_001: "more than 10000 nodes", 1_000_000: "more than 10000 nodes"} {
			wantStatus(t, h.delete("a", slices.Repeat([]*pb.ExternalGrpcNode{{}}, nodes)...), codes.InvalidArgument, want)
		}
	})
}

func TestAPodThatWouldBeCostlyToReadIsRefused(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.cloud.SetTag("a", price.TagName, "1")
		h.start()
		asking := func(cpu string) []*pod.Container {
			return []*pod.Container{{Resources: &pod.Resources{Requests: map[string]*pod.Quantity{"cpu": {Text: cpu}}}}}
		}
		for want, containers := range map[string][]*pod.Container{
			"more than Kubernetes stores":  slices.Repeat([]*pod.Container{{}}, 1_000_000),
			`999999999" is not a quantity`: asking("1e-999999999"),
			`1111" is not a quantity`:      asking(strings.Repeat("1", 1<<20)),
		} {
			encoded := must(proto.Marshal(&pod.Pod{Spec: &pod.Spec{Containers: containers}}))(t)
			_, err := h.PricingPodPrice(t.Context(), &pb.PricingPodPriceRequest{PodBytes: encoded})
			wantStatus(t, err, codes.InvalidArgument, want)
		}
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
