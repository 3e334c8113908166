package asg

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/sandbox"
)

// Sandbox implements sandbox.Backend.
func (b *backend) Sandbox(ctx context.Context, id string) (sandbox.Facts, error) {
	input := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{id}}
	reply, err := awsapi.Call(ctx, awsapi.DescribeGroups, b.budget, b.api.AutoScaling.DescribeAutoScalingGroups, input)
	if err != nil {
		return sandbox.Facts{}, groupError(id, err)
	}
	if len(reply.AutoScalingGroups) != 1 {
		return sandbox.Facts{}, groupError(id, cloud.ErrNotFound)
	}
	group := &reply.AutoScalingGroups[0]
	facts := sandbox.Facts{
		Tags: make(map[string]string, len(group.Tags)),
		Permissions: sandbox.Permissions{
			Resize: awsapi.SetDesiredCapacity.String(), Delete: awsapi.TerminateInstance.String(), Protect: awsapi.SetProtection.String(),
		},
	}
	for _, tag := range group.Tags {
		facts.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	weighted := func(o types.LaunchTemplateOverrides) bool {
		return o.WeightedCapacity != nil && *o.WeightedCapacity != "1"
	}
	switch unit := aws.ToString(group.DesiredCapacityType); {
	case slices.ContainsFunc(policyOverrides(group), weighted), unit != "" && unit != "units":
		facts.Obstacle = "its capacity does not count instances: use a group without weights"
	case len(group.SuspendedProcesses) > 0:
		facts.Obstacle = "it has suspended processes: resume them"
	case group.WarmPoolConfiguration != nil:
		facts.Obstacle = "it has a warm pool, which would keep instances: use a group without one"
	}
	return facts, nil
}
