package server

import (
	"context"
	"fmt"

	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/placeholder"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

func (p *provider) NodeGroupIncreaseSize(ctx context.Context, request *pb.NodeGroupIncreaseSizeRequest) (*pb.NodeGroupIncreaseSizeResponse, error) {
	const operation = "growing"
	id, delta := request.GetId(), int(request.GetDelta())
	if delta <= 0 {
		return nil, groupStatus(operation, id, invalid(fmt.Sprintf("the delta is %d, and must be above zero", delta)))
	}
	if err := change(ctx, func(c *fleet.Connection) error { return c.Increase(ctx, id, delta) }); err != nil {
		return nil, groupStatus(operation, id, err)
	}
	return &pb.NodeGroupIncreaseSizeResponse{}, nil
}

func (p *provider) NodeGroupDecreaseTargetSize(ctx context.Context, request *pb.NodeGroupDecreaseTargetSizeRequest) (*pb.NodeGroupDecreaseTargetSizeResponse, error) {
	const operation = "lowering the target of"
	id, delta := request.GetId(), int(request.GetDelta())
	if delta >= 0 {
		return nil, groupStatus(operation, id, invalid(fmt.Sprintf("the delta is %d, and must be below zero", delta)))
	}
	if err := change(ctx, func(c *fleet.Connection) error { return c.Decrease(ctx, id, -delta) }); err != nil {
		return nil, groupStatus(operation, id, err)
	}
	return &pb.NodeGroupDecreaseTargetSizeResponse{}, nil
}

func (p *provider) NodeGroupDeleteNodes(ctx context.Context, request *pb.NodeGroupDeleteNodesRequest) (*pb.NodeGroupDeleteNodesResponse, error) {
	const operation = "deleting nodes of"
	nodes, err := nodesToDelete(request.GetNodes())
	if err != nil {
		return nil, groupStatus(operation, request.GetId(), err)
	}
	id := request.GetId()
	if err := change(ctx, func(c *fleet.Connection) error { return c.Delete(ctx, id, nodes) }); err != nil {
		return nil, groupStatus(operation, id, err)
	}
	return &pb.NodeGroupDeleteNodesResponse{}, nil
}

// change is the one way in for a request that writes.
func change(ctx context.Context, do func(*fleet.Connection) error) error {
	if callerOf(ctx).readsOnly {
		return errReadsOnly
	}
	return do(connection(ctx))
}

func nodesToDelete(named []*pb.ExternalGrpcNode) ([]placeholder.Node, error) {
	switch {
	case len(named) == 0:
		return nil, invalid("it names no node")
	case len(named) > maxNodesPerDelete:
		return nil, invalid(fmt.Sprintf("it names more than %d nodes; split it", maxNodesPerDelete))
	}
	nodes := make([]placeholder.Node, len(named))
	for i, node := range named {
		if node.GetProviderID() == "" {
			return nil, invalid(fmt.Sprintf("node %d (%q) has no providerID", i+1, text.Clip(node.GetName(), maxEcho)))
		}
		nodes[i] = nodeOf(node)
	}
	return nodes, nil
}
