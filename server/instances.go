package server

import (
	"strings"

	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/placeholder"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// inventedAnnotation is on the Nodes that the autoscaler makes up for instances.
const inventedAnnotation = "k8s.io/cluster-autoscaler/fake-node-reason"

func nodeOf(node *pb.ExternalGrpcNode) placeholder.Node {
	id := node.GetProviderID()
	// No real Node is named after a provider ID that holds a colon.
	switch _, annotated := node.GetAnnotations()[inventedAnnotation]; {
	case annotated || (node.GetName() == id && strings.Contains(id, ":")):
		return placeholder.Node{ProviderID: id, Kind: placeholder.Invented}
	case node.GetName() == "":
		return placeholder.Node{ProviderID: id, Kind: placeholder.Bare}
	}
	return placeholder.Node{ProviderID: id, Kind: placeholder.Real, Name: text.Clip(node.GetName(), maxEcho)}
}

func listing(instances []placeholder.Instance) []*pb.Instance {
	failed := 0
	for _, instance := range instances {
		if instance.Failure != nil {
			failed++
		}
	}
	// Instances without an error differ only in their ID, and share the rest.
	plain := [...]*pb.InstanceStatus{
		placeholder.Running:  {InstanceState: pb.InstanceStatus_instanceRunning},
		placeholder.Creating: {InstanceState: pb.InstanceStatus_instanceCreating},
		placeholder.Deleting: {InstanceState: pb.InstanceStatus_instanceDeleting},
	}
	listed := make([]*pb.Instance, len(instances))
	for i, instance := range instances {
		status := plain[instance.State]
		if failure := instance.Failure; failure != nil {
			status = &pb.InstanceStatus{InstanceState: status.GetInstanceState(), ErrorInfo: &pb.InstanceErrorInfo{
				ErrorCode:          failure.Code,
				ErrorMessage:       text.Clip(failure.Message, maxMessagesPerListing/failed),
				InstanceErrorClass: int32(failure.Class),
			}}
		}
		listed[i] = &pb.Instance{Id: instance.ID, Status: status}
	}
	return listed
}
