package asg

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"golang.org/x/sync/errgroup"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/clock"
)

const (
	// terminators run at once: 100 machines take a second at 100 ms a call.
	terminators = 10
	// An increase is an absolute size, so it is tried only while its read is fresh.
	// A termination may use most of its RPC's 5 s.
	increaseAttempts  = 3
	terminateAttempts = 5
)

// sendOnce keeps the SDK from repeating a write after a 5xx or a broken
// connection, when the first one may have been carried out.
func sendOnce(o *autoscaling.Options) { o.Retryer = aws.NopRetryer{} }

// Resize implements cloud.Backend.
func (b *backend) Resize(ctx context.Context, group cloud.Group, size int) error {
	weight := group.Weight
	if weight < 1 {
		return groupError(group.ID, errors.New("it must be read before it is resized"))
	}
	if size < 0 || size > math.MaxInt32/weight {
		return groupError(group.ID, fmt.Errorf("the size %d is out of range", size))
	}
	attempts := increaseAttempts
	if size < group.Desired {
		attempts = 1 // Every pause is time for a launch to land. The caller reads again.
	}
	input := &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &group.ID, DesiredCapacity: aws.Int32(int32(size * weight))}
	return groupError(group.ID, persist(ctx, attempts, func() error {
		b.budget.Spend()
		_, err := awsapi.Call(ctx, awsapi.SetDesiredCapacity, b.budget, b.api.AutoScaling.SetDesiredCapacity, input, sendOnce)
		return err
	}))
}

// Delete implements cloud.Backend.
func (b *backend) Delete(ctx context.Context, group cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	// The call names no group, so nothing but this keeps it to the right one.
	live := make(map[string]bool, len(group.Machines))
	for _, m := range group.Machines {
		live[m.ProviderID] = m.State != cloud.Leaving
	}
	b.terminations.expire()

	results := make([]cloud.RemovalResult, len(removals))
	var running errgroup.Group
	running.SetLimit(terminators)
	for i, removal := range removals {
		running.Go(func() error {
			err := fmt.Errorf("%w among its live instances", cloud.ErrNotFound)
			var cause string
			if id := instanceID(removal.Machine.ProviderID); id != "" && live[removal.Machine.ProviderID] {
				cause, err = b.terminate(ctx, id, removal)
			}
			results[i] = cloud.RemovalResult{Err: groupError(group.ID, err), Lowered: err == nil && !removal.KeepSize}
			if results[i].Lowered && group.Weight == 1 {
				results[i].SizeAfter = sizeAfter(cause)
			}
			return nil
		})
	}
	_ = running.Wait()
	return results
}

func (b *backend) terminate(ctx context.Context, id string, removal cloud.Removal) (cause string, err error) {
	if err := b.terminations.begin(id); err != nil {
		return "", err
	}
	input := &autoscaling.TerminateInstanceInAutoScalingGroupInput{
		InstanceId: &id, ShouldDecrementDesiredCapacity: aws.Bool(!removal.KeepSize),
	}
	err = persist(ctx, terminateAttempts, func() error {
		if !removal.Wanted() {
			return context.Canceled
		}
		b.budget.Spend()
		reply, err := awsapi.Call(ctx, awsapi.TerminateInstance, b.budget, b.api.AutoScaling.TerminateInstanceInAutoScalingGroup, input, sendOnce)
		if err == nil && reply.Activity != nil {
			cause = aws.ToString(reply.Activity.Cause)
		}
		return err
	})
	b.terminations.end(id, err)
	return cause, err
}

// persist repeats a write for as long as it has certainly had no effect, and
// another try may do better.
func persist(ctx context.Context, attempts int, write func() error) error {
	for attempt := 1; ; attempt++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := write()
		if attempt == attempts || (!errors.Is(err, cloud.ErrThrottled) && !errors.Is(err, awsapi.ErrUnreachable)) {
			return err
		}
		if clock.Sleep(ctx, awsapi.Backoff(attempt)) != nil {
			return err
		}
	}
}
