package vmss_test

import (
	"context"
	"path"
	"slices"
	"time"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

// rpcTimeout is the autoscaler's default.
const rpcTimeout = 5 * time.Second

// autoscaler makes the calls of one, to a whole shim on the world's backend.
type autoscaler struct {
	*world
	shim *shimtest.Shim
	conn *shimtest.Conn
}

func (w *world) serve(groups ...sim.GroupSpec) *autoscaler {
	w.t.Helper()
	for _, group := range groups {
		w.AddGroup(group)
	}
	w.connect()
	shim := shimtest.Start(w.t, w.backend, server.Options{})
	a := &autoscaler{w, shim, shim.Dial()}
	a.refresh()
	return a
}

func (a *autoscaler) rpc() context.Context {
	ctx, cancel := context.WithTimeout(a.t.Context(), rpcTimeout)
	a.t.Cleanup(cancel)
	return ctx
}

func (a *autoscaler) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a *autoscaler) refresh() {
	a.t.Helper()
	_, err := a.conn.Refresh(a.rpc(), &pb.RefreshRequest{})
	a.must(err)
}

// wait lets time pass, in loops of the autoscaler that do nothing else.
func (a *autoscaler) wait(d time.Duration) {
	a.t.Helper()
	for ; d > 0; d -= 10 * time.Second {
		time.Sleep(min(d, 10*time.Second))
		a.refresh()
	}
}

func (a *autoscaler) target() int {
	a.t.Helper()
	reply, err := a.conn.NodeGroupTargetSize(a.rpc(), &pb.NodeGroupTargetSizeRequest{Id: pool})
	a.must(err)
	return int(reply.GetTargetSize())
}

func (a *autoscaler) instances(group string) []*pb.Instance {
	a.t.Helper()
	reply, err := a.conn.NodeGroupNodes(a.rpc(), &pb.NodeGroupNodesRequest{Id: group})
	a.must(err)
	return reply.GetInstances()
}

func (a *autoscaler) failed(group string) []*pb.Instance {
	a.t.Helper()
	return slices.DeleteFunc(a.instances(group), func(i *pb.Instance) bool { return i.GetStatus().GetErrorInfo() == nil })
}

func (a *autoscaler) increase(group string, delta int32) error {
	_, err := a.conn.NodeGroupIncreaseSize(a.rpc(), &pb.NodeGroupIncreaseSizeRequest{Id: group, Delta: delta})
	return err
}

func realNode(providerID string) *pb.ExternalGrpcNode {
	return &pb.ExternalGrpcNode{ProviderID: providerID, Name: "node-" + path.Base(providerID)}
}

// groupOf asks about a real Node, which registers it.
func (a *autoscaler) groupOf(providerID string) string {
	a.t.Helper()
	reply, err := a.conn.NodeGroupForNode(a.rpc(), &pb.NodeGroupForNodeRequest{Node: realNode(providerID)})
	a.must(err)
	return reply.GetNodeGroup().GetId()
}

func (a *autoscaler) delete(nodes ...*pb.ExternalGrpcNode) error {
	_, err := a.conn.NodeGroupDeleteNodes(a.rpc(), &pb.NodeGroupDeleteNodesRequest{Id: pool, Nodes: nodes})
	return err
}

// deleteFailed does what the autoscaler does about errors, of which it expects n.
func (a *autoscaler) deleteFailed(n int, code string) {
	a.t.Helper()
	var nodes []*pb.ExternalGrpcNode
	for _, instance := range a.failed(pool) {
		equal(a.t, "state", instance.GetStatus().GetInstanceState(), pb.InstanceStatus_instanceCreating)
		equal(a.t, "code", instance.GetStatus().GetErrorInfo().GetErrorCode(), code)
		equal(a.t, "class", instance.GetStatus().GetErrorInfo().GetInstanceErrorClass(), 1)
		nodes = append(nodes, &pb.ExternalGrpcNode{ProviderID: instance.GetId(), Name: instance.GetId()})
	}
	equal(a.t, "instances with an error", len(nodes), n)
	a.must(a.delete(nodes...))
}
