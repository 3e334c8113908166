package camodel

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// naive is a provider with none of scaleshim's rules: an increase lists that many
// instances at once. It shows what the autoscaler does when left to itself.
type naive struct {
	pb.CloudProviderClient

	mu        sync.Mutex
	groups    map[string]*naiveGroup
	launched  int
	deleteErr error
	listErr   error
	// echoOptions answers with the defaults, instead of with nothing.
	echoOptions bool
}

type naiveGroup struct {
	min, target int
	instances   []*pb.Instance
}

func (n *naive) Refresh(context.Context, *pb.RefreshRequest, ...grpc.CallOption) (*pb.RefreshResponse, error) {
	return &pb.RefreshResponse{}, nil
}

func (n *naive) NodeGroups(context.Context, *pb.NodeGroupsRequest, ...grpc.CallOption) (*pb.NodeGroupsResponse, error) {
	return &pb.NodeGroupsResponse{NodeGroups: []*pb.NodeGroup{
		{Id: "b", MaxSize: 20},
		{Id: "a", MinSize: int32(n.groups["a"].min), MaxSize: 20},
	}}, nil
}

// NodeGroupForNode relies on IDs that start with their group's name.
func (n *naive) NodeGroupForNode(_ context.Context, req *pb.NodeGroupForNodeRequest, _ ...grpc.CallOption) (*pb.NodeGroupForNodeResponse, error) {
	return &pb.NodeGroupForNodeResponse{NodeGroup: &pb.NodeGroup{Id: req.GetNode().GetProviderID()[:1]}}, nil
}

func (n *naive) NodeGroupTemplateNodeInfo(context.Context, *pb.NodeGroupTemplateNodeInfoRequest, ...grpc.CallOption) (*pb.NodeGroupTemplateNodeInfoResponse, error) {
	return &pb.NodeGroupTemplateNodeInfoResponse{NodeBytes: []byte("node")}, nil
}

func (n *naive) NodeGroupGetOptions(_ context.Context, req *pb.NodeGroupAutoscalingOptionsRequest, _ ...grpc.CallOption) (*pb.NodeGroupAutoscalingOptionsResponse, error) {
	if n.echoOptions {
		return &pb.NodeGroupAutoscalingOptionsResponse{NodeGroupAutoscalingOptions: req.GetDefaults()}, nil
	}
	return &pb.NodeGroupAutoscalingOptionsResponse{}, nil
}

func (n *naive) NodeGroupTargetSize(_ context.Context, req *pb.NodeGroupTargetSizeRequest, _ ...grpc.CallOption) (*pb.NodeGroupTargetSizeResponse, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return &pb.NodeGroupTargetSizeResponse{TargetSize: int32(n.groups[req.GetId()].target)}, nil
}

func (n *naive) NodeGroupNodes(_ context.Context, req *pb.NodeGroupNodesRequest, _ ...grpc.CallOption) (*pb.NodeGroupNodesResponse, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listErr != nil {
		return nil, n.listErr
	}
	return &pb.NodeGroupNodesResponse{Instances: slices.Clone(n.groups[req.GetId()].instances)}, nil
}

func (n *naive) NodeGroupIncreaseSize(_ context.Context, req *pb.NodeGroupIncreaseSizeRequest, _ ...grpc.CallOption) (*pb.NodeGroupIncreaseSizeResponse, error) {
	n.launch(req.GetId(), int(req.GetDelta()))
	return &pb.NodeGroupIncreaseSizeResponse{}, nil
}

// NodeGroupDecreaseTargetSize succeeds and does nothing.
func (n *naive) NodeGroupDecreaseTargetSize(context.Context, *pb.NodeGroupDecreaseTargetSizeRequest, ...grpc.CallOption) (*pb.NodeGroupDecreaseTargetSizeResponse, error) {
	return &pb.NodeGroupDecreaseTargetSizeResponse{}, nil
}

func (n *naive) NodeGroupDeleteNodes(_ context.Context, req *pb.NodeGroupDeleteNodesRequest, _ ...grpc.CallOption) (*pb.NodeGroupDeleteNodesResponse, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.deleteErr != nil {
		return nil, n.deleteErr
	}
	g := n.groups[req.GetId()]
	for _, node := range req.GetNodes() {
		g.instances = slices.DeleteFunc(g.instances, func(i *pb.Instance) bool { return i.GetId() == node.GetProviderID() })
		g.target--
	}
	return &pb.NodeGroupDeleteNodesResponse{}, nil
}

func (n *naive) launch(group string, count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	g := n.groups[group]
	for range count {
		n.launched++
		g.target++
		g.instances = append(g.instances, &pb.Instance{Id: fmt.Sprint(group, n.launched)})
	}
}

// fail puts an error on the nth instance of group a.
func (n *naive) fail(nth int) {
	instances := n.groups["a"].instances
	instances[nth] = &pb.Instance{Id: instances[nth].GetId(), Status: &pb.InstanceStatus{
		InstanceState: pb.InstanceStatus_instanceCreating,
		ErrorInfo:     &pb.InstanceErrorInfo{ErrorCode: "SoldOut"},
	}}
}

// script drives an autoscaler that prefers group a to b, and keeps a log.
type script struct {
	*naive
	t          *testing.T
	behaviour  Behaviour
	cluster    Cluster
	autoscaler *Autoscaler
	log        []string
}

func newScript(t *testing.T, behaviour Behaviour) *script {
	s := &script{t: t, behaviour: behaviour, naive: &naive{groups: map[string]*naiveGroup{"a": {}, "b": {}}}}
	s.restart()
	return s
}

func (s *script) restart() {
	s.autoscaler = New(s.naive, &s.cluster, Config{Behaviour: s.behaviour, Priority: []string{"a", "b"}, OnCall: s.noteCall, OnEvent: s.noteEvent})
	s.t.Cleanup(s.autoscaler.Stop)
}

func (s *script) noteCall(c Call) {
	switch req := c.Request.(type) {
	case *pb.NodeGroupIncreaseSizeRequest:
		s.log = append(s.log, fmt.Sprintf("%s%+d", req.GetId(), req.GetDelta()))
	case *pb.NodeGroupDecreaseTargetSizeRequest:
		s.log = append(s.log, fmt.Sprintf("%s%+d", req.GetId(), req.GetDelta()))
	case *pb.NodeGroupDeleteNodesRequest:
		genuine, invented := c.Deleted()
		s.log = append(s.log, fmt.Sprintf("delete nodes %v instances %v", genuine, invented))
	}
}

func (s *script) noteEvent(e Event) {
	switch e.Kind {
	case BackedOff:
		s.log = append(s.log, "back off "+e.Group+": "+e.Text)
	case LoopAborted:
		s.log = append(s.log, "abort")
	}
}

// after waits, runs one loop, lets its scale-downs end, and checks what it did.
func (s *script) after(wait time.Duration, want ...string) {
	s.t.Helper()
	time.Sleep(wait)
	s.log = nil
	_ = s.autoscaler.Loop(s.t.Context()) // The log has it.
	s.autoscaler.removals.Wait()
	if !slices.Equal(s.log, want) {
		s.t.Fatalf("the loop did %q, want %q", s.log, want)
	}
}

func (s *script) join(id string, ready bool) {
	s.cluster.AddNode(Node{Name: id, ProviderID: id, Pool: id[:1], Ready: ready})
}
