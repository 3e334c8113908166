package server

import (
	"context"
	"strconv"

	"google.golang.org/protobuf/types/known/anypb"

	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/placeholder"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// provider is the CloudProvider service. Each handler validates, calls the fleet
// and maps the error.
type provider struct {
	pb.UnimplementedCloudProviderServer
	fleet *fleet.Fleet
}

func (p *provider) Refresh(ctx context.Context, _ *pb.RefreshRequest) (*pb.RefreshResponse, error) {
	refresh := connection(ctx).Refresh
	// A caller that loops is taken for the autoscaler, and sizes are lowered on its word.
	if callerOf(ctx).readsOnly {
		refresh = func(context.Context) error { return p.fleet.Readiness() }
	}
	if err := refresh(ctx); err != nil {
		return nil, statusOf(err)
	}
	return &pb.RefreshResponse{}, nil
}

// Cleanup stops nothing: the next autoscaler needs us, and so may a repair.
func (p *provider) Cleanup(context.Context, *pb.CleanupRequest) (*pb.CleanupResponse, error) {
	return &pb.CleanupResponse{}, nil
}

func (p *provider) NodeGroups(ctx context.Context, _ *pb.NodeGroupsRequest) (*pb.NodeGroupsResponse, error) {
	groups, err := connection(ctx).Groups()
	if err != nil {
		return nil, statusOf(err)
	}
	response := &pb.NodeGroupsResponse{NodeGroups: make([]*pb.NodeGroup, len(groups))}
	for i, group := range groups {
		response.NodeGroups[i] = nodeGroup(group)
	}
	return response, nil
}

func (p *provider) NodeGroupForNode(ctx context.Context, request *pb.NodeGroupForNodeRequest) (*pb.NodeGroupForNodeResponse, error) {
	if request.GetNode() == nil {
		return nil, statusOf(invalid("the node is missing"))
	}
	node := nodeOf(request.GetNode())
	_, node.HasGPULabel = request.GetNode().GetLabels()[p.fleet.Traits().GPULabel]
	group, found, err := connection(ctx).GroupForNode(node)
	switch {
	case err != nil:
		return nil, statusOf(err)
	case !found:
		return &pb.NodeGroupForNodeResponse{NodeGroup: &pb.NodeGroup{}}, nil
	}
	return &pb.NodeGroupForNodeResponse{NodeGroup: nodeGroup(group)}, nil
}

func (p *provider) NodeGroupTargetSize(ctx context.Context, request *pb.NodeGroupTargetSizeRequest) (*pb.NodeGroupTargetSizeResponse, error) {
	target, err := connection(ctx).Target(request.GetId())
	if err != nil {
		return nil, groupStatus("sizing", request.GetId(), err)
	}
	return &pb.NodeGroupTargetSizeResponse{TargetSize: size(target)}, nil
}

func (p *provider) NodeGroupNodes(ctx context.Context, request *pb.NodeGroupNodesRequest) (*pb.NodeGroupNodesResponse, error) {
	instances, err := connection(ctx).Instances(request.GetId())
	if err != nil {
		return nil, groupStatus("listing", request.GetId(), err)
	}
	return &pb.NodeGroupNodesResponse{Instances: listing(instances)}, nil
}

func (p *provider) NodeGroupTemplateNodeInfo(_ context.Context, request *pb.NodeGroupTemplateNodeInfoRequest) (*pb.NodeGroupTemplateNodeInfoResponse, error) {
	node, err := p.fleet.Template(request.GetId())
	if err != nil {
		return nil, groupStatus("predicting a Node of", request.GetId(), err)
	}
	return &pb.NodeGroupTemplateNodeInfoResponse{NodeInfo: node, NodeBytes: node}, nil
}

func (p *provider) NodeGroupGetOptions(ctx context.Context, request *pb.NodeGroupAutoscalingOptionsRequest) (*pb.NodeGroupAutoscalingOptionsResponse, error) {
	defaults := request.GetDefaults()
	overrides, tell, err := connection(ctx).Options(request.GetId(), defaultsOf(defaults))
	switch {
	case err != nil:
		return nil, groupStatus("reading the options of", request.GetId(), err)
	case !tell:
		// Even an echo of the defaults would zero the autoscaler's node startup time.
		return &pb.NodeGroupAutoscalingOptionsResponse{}, nil
	}
	return &pb.NodeGroupAutoscalingOptionsResponse{NodeGroupAutoscalingOptions: overridden(defaults, overrides)}, nil
}

func (p *provider) GPULabel(context.Context, *pb.GPULabelRequest) (*pb.GPULabelResponse, error) {
	return &pb.GPULabelResponse{Label: p.fleet.Traits().GPULabel}, nil
}

func (p *provider) GetAvailableGPUTypes(context.Context, *pb.GetAvailableGPUTypesRequest) (*pb.GetAvailableGPUTypesResponse, error) {
	types := make(map[string]*anypb.Any)
	for _, name := range p.fleet.Traits().GPUTypes {
		types[name] = &anypb.Any{}
	}
	return &pb.GetAvailableGPUTypesResponse{GpuTypes: types}, nil
}

func nodeGroup(group placeholder.Bounds) *pb.NodeGroup {
	return &pb.NodeGroup{
		Id: group.ID, MinSize: size(group.Min), MaxSize: size(group.Max),
		Debug: group.ID + " (" + strconv.Itoa(group.Min) + ":" + strconv.Itoa(group.Max) + ")",
	}
}
