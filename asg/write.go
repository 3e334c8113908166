package asg

import (
	"context"
	"fmt"
	"math"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"golang.org/x/sync/errgroup"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/cloud"
)

// terminators run at once: 100 machines take a second at 100 ms a call.
const terminators = 10

// sendOnce keeps the SDK from repeating a write after a 5xx or a broken
// connection, when the first one may have been carried out.
func sendOnce(o *autoscaling.Options) { o.Retryer = aws.NopRetryer{} }

// Resize implements cloud.Backend. No write is tried again here, since its reading would be old by then.
func (b *backend) Resize(ctx context.Context, group cloud.Group, size int) error {
	if size < 0 || size > math.MaxInt32 {
		return groupError(group.ID, fmt.Errorf("the size %d is out of range", size))
	}
	input := &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &group.ID, DesiredCapacity: aws.Int32(int32(size))}
	b.budget.Spend()
	_, err := awsapi.Call(ctx, awsapi.SetDesiredCapacity, b.budget, b.api.AutoScaling.SetDesiredCapacity, input, sendOnce)
	return groupError(group.ID, err)
}

// Delete implements cloud.Backend.
func (b *backend) Delete(ctx context.Context, group cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	// The call names no group, so nothing but this keeps it to the right one.
	live := make(map[string]bool, len(group.Machines))
	for _, m := range group.Machines {
		live[m.ProviderID] = m.State != cloud.Leaving
	}
	results := make([]cloud.RemovalResult, len(removals))
	var running errgroup.Group
	running.SetLimit(terminators)
	for i, removal := range removals {
		running.Go(func() error {
			results[i] = b.terminate(ctx, removal, live[removal.Machine.ProviderID])
			results[i].Err = groupError(group.ID, results[i].Err)
			return nil
		})
	}
	_ = running.Wait() // Each has its own result.
	return results
}

func (b *backend) terminate(ctx context.Context, removal cloud.Removal, isLive bool) cloud.RemovalResult {
	id := instanceID(removal.Machine.ProviderID)
	switch {
	case id == "" || !isLive:
		return cloud.RemovalResult{Err: fmt.Errorf("%w among its live instances", cloud.ErrNotFound)}
	case !removal.Wanted():
		return cloud.RemovalResult{Err: context.Canceled}
	}
	input := &autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &id, ShouldDecrementDesiredCapacity: aws.Bool(!removal.KeepSize)}
	b.budget.Spend()
	_, err := awsapi.Call(ctx, awsapi.TerminateInstance, b.budget, b.api.AutoScaling.TerminateInstanceInAutoScalingGroup, input, sendOnce)
	return cloud.RemovalResult{Err: err, Lowered: err == nil && !removal.KeepSize}
}
