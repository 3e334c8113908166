package server_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
)

// This file imports only public packages, as a backend in another module would. If it has
// to change, so do those backends.

// rack is a cloud of one group, whose machines start at once.
type rack struct{ size atomic.Int32 }

func (*rack) Traits() cloud.Traits {
	return cloud.Traits{Name: "rack", ListEvery: time.Minute, PollEvery: time.Second}
}

func (r *rack) List(ctx context.Context) ([]cloud.Reading, error) {
	return r.Read(ctx, cloud.Poll, []string{"pool"}), nil
}

func (r *rack) Read(context.Context, cloud.Purpose, []string) []cloud.Reading {
	group := cloud.Group{ID: "pool", Max: 5, Desired: int(r.size.Load()), Now: time.Now()}
	for i := range group.Desired {
		group.Machines = append(group.Machines, cloud.Machine{ProviderID: fmt.Sprint("rack://", i)})
	}
	return []cloud.Reading{{Group: group}}
}

func (r *rack) Resize(_ context.Context, _ cloud.Group, size int) error {
	r.size.Store(int32(size))
	return nil
}

func (r *rack) Delete(_ context.Context, _ cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	results := make([]cloud.RemovalResult, len(removals))
	for i, removal := range removals {
		if removal.Machine.ProviderID != fmt.Sprint("rack://", r.size.Load()-1) {
			results[i].Err = errors.New("only the last machine can go")
			continue
		}
		r.size.Add(-1)
		results[i].Lowered = true
	}
	return results
}

func (*rack) Shape(context.Context, cloud.Group) (cloud.Shape, error) {
	return cloud.Shape{CPUs: 4, MemoryBytes: 8 << 30}, nil
}

func (*rack) Examine(context.Context) []cloud.Finding { return nil }

func TestAnOutsideBackendIsServed(t *testing.T) { synctest.Test(t, serveRack) }

func serveRack(t *testing.T) {
	backend := &rack{}
	backend.size.Store(2)
	shim := must(server.New(backend, server.Options{}))(t)
	listener := bufconn.Listen(1 << 16)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- shim.Serve(ctx, listener) }()
	<-shim.Ready()
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	conn := must(grpc.NewClient("passthrough:///rack", grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials())))(t)
	defer conn.Close()
	client := pb.NewCloudProviderClient(conn)

	must(client.Refresh(ctx, &pb.RefreshRequest{}))(t)
	if groups := must(client.NodeGroups(ctx, &pb.NodeGroupsRequest{}))(t).GetNodeGroups(); len(groups) != 1 || groups[0].GetId() != "pool" {
		t.Errorf("the groups are %v", groups)
	}
	var node corev1.Node
	template := must(client.NodeGroupTemplateNodeInfo(ctx, &pb.NodeGroupTemplateNodeInfoRequest{Id: "pool"}))(t)
	if err := node.Unmarshal(template.GetNodeBytes()); err != nil || node.Status.Capacity.Cpu().Value() != 4 {
		t.Errorf("the template has %v (%v)", node.Status.Capacity, err)
	}
	must(client.NodeGroupDeleteNodes(ctx, &pb.NodeGroupDeleteNodesRequest{Id: "pool", Nodes: []*pb.ExternalGrpcNode{{Name: "b", ProviderID: "rack://1"}}}))(t)
	if size := backend.size.Load(); size != 1 {
		t.Errorf("the size is %d after a delete, want 1", size)
	}
	must(client.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: "pool", Delta: 3}))(t)
	if size := backend.size.Load(); size != 4 {
		t.Errorf("the size is %d after an increase, want 4", size)
	}
	stop()
	if err := <-served; err != nil {
		t.Error(err)
	}
}
