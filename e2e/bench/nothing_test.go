package bench

import (
	"context"
	"log"
	"net"
	"os"
	"testing"

	"google.golang.org/grpc"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// nothingVariable makes the test binary the do-nothing server. It is "default" or
// "tuned", for gRPC's own transport settings or for scaleshim's.
const nothingVariable = "BENCH_SERVE_NOTHING"

func TestMain(m *testing.M) {
	if settings := os.Getenv(nothingVariable); settings != "" {
		log.Fatal(serveNothing(os.Args[len(os.Args)-1], settings == "tuned"))
	}
	m.Run()
}

func serveNothing(address string, tuned bool) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	var options []grpc.ServerOption
	if tuned {
		options = append(options, grpc.StaticStreamWindowSize(1<<20), grpc.StaticConnWindowSize(1<<20), grpc.NumStreamWorkers(2))
	}
	server := grpc.NewServer(options...)
	pb.RegisterCloudProviderServer(server, nothing{})
	log.Print("serving")
	return server.Serve(listener)
}

func startNothing(b *testing.B, settings string) pb.CloudProviderClient {
	process, address := cluster.StartOnPort(b, os.Args[0], []string{nothingVariable + "=" + settings}, "")
	process.AwaitLog(b, "serving")
	return dial(b, address)
}

// nothing gives an empty reply to each call of a loop.
type nothing struct {
	pb.UnimplementedCloudProviderServer
}

func (nothing) Refresh(context.Context, *pb.RefreshRequest) (*pb.RefreshResponse, error) {
	return &pb.RefreshResponse{}, nil
}

func (nothing) NodeGroups(context.Context, *pb.NodeGroupsRequest) (*pb.NodeGroupsResponse, error) {
	return &pb.NodeGroupsResponse{}, nil
}

func (nothing) NodeGroupForNode(context.Context, *pb.NodeGroupForNodeRequest) (*pb.NodeGroupForNodeResponse, error) {
	return &pb.NodeGroupForNodeResponse{}, nil
}

func (nothing) NodeGroupTargetSize(context.Context, *pb.NodeGroupTargetSizeRequest) (*pb.NodeGroupTargetSizeResponse, error) {
	return &pb.NodeGroupTargetSizeResponse{}, nil
}

func (nothing) NodeGroupNodes(context.Context, *pb.NodeGroupNodesRequest) (*pb.NodeGroupNodesResponse, error) {
	return &pb.NodeGroupNodesResponse{}, nil
}

func (nothing) NodeGroupGetOptions(context.Context, *pb.NodeGroupAutoscalingOptionsRequest) (*pb.NodeGroupAutoscalingOptionsResponse, error) {
	return &pb.NodeGroupAutoscalingOptionsResponse{}, nil
}
