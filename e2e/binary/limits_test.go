package binary

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/placeholder"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
)

const memoryCapMiB = 256

// testLimits calls with gRPC's default limit on replies, which is the autoscaler's.
func testLimits(t *testing.T, m machine) {
	// On Azure each failed VM carries the message, and a set holds 1,000 at most.
	name, bought := strings.Repeat("g", 60), map[string]int32{"aws": placeholder.MaxSlots, "azure": 50}[m.name]
	m.cloud.AddGroup(sim.GroupSpec{Name: name, Max: math.MaxInt32, Launch: sim.Launch{Outcome: sim.StockOut, Message: strings.Repeat("no ", 1<<20/3)}})
	shim := cluster.StartShim(t, m.binary, m.Env, m.Args...)
	client, ctx := dial(t, shim.Address), t.Context()
	wantCode := func(code codes.Code) func(fmt.Stringer, error) {
		return func(_ fmt.Stringer, err error) {
			t.Helper()
			if status.Code(err) != code {
				t.Errorf("got %.300v, want %s", err, code)
			}
		}
	}

	wantCode(codes.OK)(client.Refresh(ctx, &pb.RefreshRequest{}))
	wantCode(codes.OutOfRange)(client.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: name, Delta: math.MaxInt32}))
	wantCode(codes.OK)(client.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: name, Delta: bought}))
	shim.AwaitLog(t, "capacity failed")
	listing, err := client.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: name})
	check(t, err)
	failed := &pb.NodeGroupDeleteNodesRequest{Id: name}
	for _, instance := range listing.GetInstances() {
		if instance.GetStatus().GetErrorInfo().GetErrorMessage() != "" {
			failed.Nodes = append(failed.Nodes, &pb.ExternalGrpcNode{Name: instance.GetId(), ProviderID: instance.GetId()})
		}
	}
	if len(failed.GetNodes()) != int(bought) {
		t.Errorf("%d of %d instances have an error", len(failed.GetNodes()), bought)
	}
	m.want(t, []string{"status", name, "--address=" + shim.Address}, 0, "no no no")

	labels := make(map[string]string)
	for i := range 600_000 {
		labels[fmt.Sprint(i)] = ""
	}
	wantCode(codes.OK)(client.NodeGroupForNode(ctx, &pb.NodeGroupForNodeRequest{Node: &pb.ExternalGrpcNode{Labels: labels}}))
	millions := slices.Repeat([]*pb.ExternalGrpcNode{{}}, 4_000_000)
	wantCode(codes.InvalidArgument)(client.NodeGroupDeleteNodes(ctx, &pb.NodeGroupDeleteNodesRequest{Id: name, Nodes: millions}))
	wantCode(codes.NotFound)(client.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: strings.Repeat("x", 7<<20)}))
	wantCode(codes.ResourceExhausted)(client.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: strings.Repeat("x", 9<<20)}))
	wantCode(codes.OK)(client.NodeGroupDeleteNodes(ctx, failed))

	peak := shim.PeakMiB(t)
	if t.Logf("peak memory: %.0f MiB", peak); peak > memoryCapMiB {
		t.Errorf("that is above %d MiB", memoryCapMiB)
	}
}
