package server

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scaleshim/scaleshim/internal/fleet"
	"github.com/scaleshim/scaleshim/internal/nodetemplate"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// provisionTime is the caller's --max-node-provision-time, or zero.
func provisionTime(defaults *pb.NodeGroupAutoscalingOptions) time.Duration {
	return either(defaults.GetMaxNodeProvisionDuration(), defaults.GetMaxNodeProvisionTime())
}

func defaultsOf(defaults *pb.NodeGroupAutoscalingOptions) fleet.Defaults {
	return fleet.Defaults{
		ProvisionTime: provisionTime(defaults),
		UnneededTime:  either(defaults.GetScaleDownUnneededDuration(), defaults.GetScaleDownUnneededTime()),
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
	return &pb.NodeGroupAutoscalingOptions{
		ScaleDownUtilizationThreshold:    valueOr(group.UtilizationThreshold, defaults.GetScaleDownUtilizationThreshold()),
		ScaleDownGpuUtilizationThreshold: valueOr(group.GPUUtilizationThreshold, defaults.GetScaleDownGpuUtilizationThreshold()),
		IgnoreDaemonSetsUtilization:      valueOr(group.IgnoreDaemonSetsUtilization, defaults.GetIgnoreDaemonSetsUtilization()),
		ZeroOrMaxNodeScaling:             defaults.GetZeroOrMaxNodeScaling(),

		ScaleDownUnneededDuration: durationpb.New(unneeded),
		ScaleDownUnreadyDuration:  durationpb.New(unready),
		MaxNodeProvisionDuration:  durationpb.New(provision),
		ScaleDownUnneededTime:     &pb.LegacyDuration{Duration: int64(unneeded)},
		ScaleDownUnreadyTime:      &pb.LegacyDuration{Duration: int64(unready)},
		MaxNodeProvisionTime:      &pb.LegacyDuration{Duration: int64(provision)},
	}
}

func valueOr[T any](override *T, fallback T) T {
	if override != nil {
		return *override
	}
	return fallback
}
