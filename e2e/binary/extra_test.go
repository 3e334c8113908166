package binary

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
)

func testExtraAddress(t *testing.T, m machine) {
	const id = "workers"
	m.cloud.AddGroup(sim.GroupSpec{Name: id, Max: 5, Running: 2})
	// A test's own directory is too long for a socket.
	dir, err := os.MkdirTemp("", "extra")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	extra, ctx := "unix:"+dir+"/reads", t.Context()
	shim := cluster.StartShim(t, m.binary, m.Env, append(m.Args, "--extra-address="+extra)...)

	tool := dial(t, extra)
	before, _ := m.run(t, "status", "--address="+extra, "-o", "json")
	for range 3 {
		_, err := tool.Refresh(ctx, &pb.RefreshRequest{})
		check(t, err)
	}
	_, increase := tool.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: id, Delta: 1})
	_, decrease := tool.NodeGroupDecreaseTargetSize(ctx, &pb.NodeGroupDecreaseTargetSizeRequest{Id: id, Delta: -1})
	_, deletion := tool.NodeGroupDeleteNodes(ctx, &pb.NodeGroupDeleteNodesRequest{
		Id: id, Nodes: []*pb.ExternalGrpcNode{{ProviderID: m.cloud.State(id).Machines[0].ProviderID}},
	})
	for _, err := range []error{increase, decrease, deletion} {
		if status.Code(err) != codes.PermissionDenied || !strings.Contains(err.Error(), "--extra-address-writes") {
			t.Errorf("a write gives %v", err)
		}
	}
	if state := m.cloud.State(id); len(state.Writes) > 0 || len(state.Working()) != 2 {
		t.Errorf("the group has changed: %+v", state)
	}
	wantText(t, before, id)
	scrape, err := http.Get("http://" + shim.MetricsAddress + "/metrics")
	check(t, err)
	defer scrape.Body.Close()
	metrics, err := io.ReadAll(scrape.Body)
	check(t, err)
	wantText(t, string(metrics), "scaleshim_autoscaler_last_call_timestamp_seconds 0\n")
	_, err = dial(t, shim.Address).NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: id, Delta: 1})
	check(t, err)
	shim.Kill()

	extra = "unix:" + dir + "/writes"
	cluster.StartShim(t, m.binary, m.Env, append(m.Args, "--extra-address="+extra, "--extra-address-writes")...)
	_, err = dial(t, extra).NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: id, Delta: 1})
	check(t, err)
}
