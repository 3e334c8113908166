package bench

import (
	"context"
	"log"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"google.golang.org/grpc"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// baselineVariable has this test binary serve doNothing on the socket that it names.
const baselineVariable = "SCALESHIM_BENCH_BASELINE"

func TestMain(m *testing.M) {
	path := os.Getenv(baselineVariable)
	if path == "" {
		os.Exit(m.Run())
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	pb.RegisterCloudProviderServer(server, doNothing{})
	log.Fatal(server.Serve(listener))
}

// startBaseline runs doNothing in a process of its own, as scaleshim does.
func startBaseline(b *testing.B) pb.CloudProviderClient {
	socket, process := newSocket(b), exec.CommandContext(b.Context(), os.Args[0])
	process.Env = []string{baselineVariable + "=" + strings.TrimPrefix(socket, "unix:")}
	check(b, process.Start())
	b.Cleanup(func() { _ = process.Wait() }) // It has been killed by then.
	client := dial(b, socket)
	_, err := client.Refresh(b.Context(), &pb.RefreshRequest{}, grpc.WaitForReady(true))
	check(b, err)
	return client
}

// doNothing gives an empty reply to each call of a loop.
type doNothing struct {
	pb.UnimplementedCloudProviderServer
}

func (doNothing) Refresh(context.Context, *pb.RefreshRequest) (*pb.RefreshResponse, error) {
	return &pb.RefreshResponse{}, nil
}

func (doNothing) NodeGroups(context.Context, *pb.NodeGroupsRequest) (*pb.NodeGroupsResponse, error) {
	return &pb.NodeGroupsResponse{}, nil
}

func (doNothing) NodeGroupTargetSize(context.Context, *pb.NodeGroupTargetSizeRequest) (*pb.NodeGroupTargetSizeResponse, error) {
	return &pb.NodeGroupTargetSizeResponse{}, nil
}

func (doNothing) NodeGroupNodes(context.Context, *pb.NodeGroupNodesRequest) (*pb.NodeGroupNodesResponse, error) {
	return &pb.NodeGroupNodesResponse{}, nil
}

func (doNothing) NodeGroupForNode(context.Context, *pb.NodeGroupForNodeRequest) (*pb.NodeGroupForNodeResponse, error) {
	return &pb.NodeGroupForNodeResponse{}, nil
}

func (doNothing) NodeGroupGetOptions(context.Context, *pb.NodeGroupAutoscalingOptionsRequest) (*pb.NodeGroupAutoscalingOptionsResponse, error) {
	return &pb.NodeGroupAutoscalingOptionsResponse{}, nil
}
