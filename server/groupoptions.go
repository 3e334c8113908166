package server

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/placeholder"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// provisionTime is the caller's --max-node-provision-time, or zero.
func provisionTime(defaults *pb.NodeGroupAutoscalingOptions) time.Duration {
	return either(defaults.GetMaxNodeProvisionDuration(), defaults.GetMaxNodeProvisionTime())
}

func defaultsOf(defaults *pb.NodeGroupAutoscalingOptions) placeholder.Defaults {
	return placeholder.Defaults{
		ProvisionTime: provisionTime(defaults),
		Legacy:        defaults.GetMaxNodeProvisionDuration() == nil,
	}
}

// either reads a duration from whichever wire generation the caller speaks.
func either(current *durationpb.Duration, legacy *pb.LegacyDuration) time.Duration {
	if current != nil {
		return current.AsDuration()
	}
	return time.Duration(legacy.GetDuration())
}

// overridden lays a group's options over the caller's, in both wire generations.
func overridden(defaults *pb.NodeGroupAutoscalingOptions, group nodetemplate.Options) *pb.NodeGroupAutoscalingOptions {
	unneeded := valueOr(group.UnneededTime, either(defaults.GetScaleDownUnneededDuration(), defaults.GetScaleDownUnneededTime()))
	unready := valueOr(group.UnreadyTime, either(defaults.GetScaleDownUnreadyDuration(), defaults.GetScaleDownUnreadyTime()))
	provision := valueOr(group.ProvisionTime, provisionTime(defaults))

	// The reply replaces all of the caller's options, so it keeps those that are newer than we are.
	reply := &pb.NodeGroupAutoscalingOptions{}
	proto.Merge(reply, defaults)
	reply.ScaleDownUtilizationThreshold = valueOr(group.UtilizationThreshold, defaults.GetScaleDownUtilizationThreshold())
	reply.ScaleDownGpuUtilizationThreshold = valueOr(group.GPUUtilizationThreshold, defaults.GetScaleDownGpuUtilizationThreshold())
	reply.IgnoreDaemonSetsUtilization = valueOr(group.IgnoreDaemonSetsUtilization, defaults.GetIgnoreDaemonSetsUtilization())

	reply.ScaleDownUnneededDuration = durationpb.New(unneeded)
	reply.ScaleDownUnreadyDuration = durationpb.New(unready)
	reply.MaxNodeProvisionDuration = durationpb.New(provision)
	reply.ScaleDownUnneededTime = &pb.LegacyDuration{Duration: int64(unneeded)}
	reply.ScaleDownUnreadyTime = &pb.LegacyDuration{Duration: int64(unready)}
	reply.MaxNodeProvisionTime = &pb.LegacyDuration{Duration: int64(provision)}
	return reply
}

func valueOr[T any](override *T, fallback T) T {
	if override != nil {
		return *override
	}
	return fallback
}

// errNoOptions has no message, which would have to be sent as well.
var errNoOptions = status.Error(codes.Unimplemented, "")

// shortenEmptyOptions tells an autoscaler "no options" in one frame instead of three. From
// 1.35 it asks four times for each node, and takes Unimplemented for an empty reply. Tools
// get that reply, and the metrics and the log count a success.
func shortenEmptyOptions(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	reply, err := handler(ctx, request)
	options, isOptions := reply.(*pb.NodeGroupAutoscalingOptionsResponse)
	if isOptions && err == nil && options.GetNodeGroupAutoscalingOptions() == nil && connection(ctx).IsCurrentAutoscaler() {
		return nil, errNoOptions
	}
	return reply, err
}
