package asg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"golang.org/x/sync/errgroup"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/cloud"
)

// protectionBatch is the most instances that one call can name.
const protectionBatch = 50

var _ cloud.Protector = (*backend)(nil)

func (b *backend) protection(described *types.AutoScalingGroup) cloud.Protection {
	switch {
	case !b.protects:
		return cloud.Unprotected
	case aws.ToBool(described.NewInstancesProtectedFromScaleIn):
		return cloud.ProtectForGood
	}
	return cloud.ProtectAroundWrites
}

func protectedCount(g *cloud.Group) (n int) {
	for _, m := range g.Machines {
		if m.Protected && m.State != cloud.Leaving {
			n++
		}
	}
	return n
}

// Protect implements cloud.Protector.
func (b *backend) Protect(ctx context.Context, group cloud.Group, machines []cloud.Machine, on bool) error {
	batches := slices.Collect(slices.Chunk(machines, protectionBatch))
	refused, errs := make([][]string, len(batches)), make([]error, len(batches))
	var running errgroup.Group
	running.SetLimit(terminators)
	for i, batch := range batches {
		running.Go(func() error {
			refused[i], errs[i] = b.protect(ctx, group.ID, batch, on)
			return nil
		})
	}
	_ = running.Wait() // Each has its own error.
	// The caller must learn of a call that can still land, whatever became of the others.
	if i := slices.IndexFunc(errs, func(err error) bool { return errors.Is(err, cloud.ErrAmbiguous) }); i >= 0 {
		return groupError(group.ID, errs[i])
	}
	if all := slices.Concat(refused...); cmp.Or(errs...) == nil && len(all) > 0 {
		return cloud.NotInServiceError{ProviderIDs: all}
	}
	return groupError(group.ID, cmp.Or(errs...))
}

// protect halves a batch that AWS turns down, since one instance that is not in service spoils it.
func (b *backend) protect(ctx context.Context, group string, machines []cloud.Machine, on bool) (refused []string, err error) {
	input := &autoscaling.SetInstanceProtectionInput{AutoScalingGroupName: &group, ProtectedFromScaleIn: &on}
	for _, m := range machines {
		input.InstanceIds = append(input.InstanceIds, instanceID(m.ProviderID))
	}
	b.budget.Spend()
	_, err = awsapi.Call(ctx, awsapi.SetProtection, b.budget, b.api.AutoScaling.SetInstanceProtection, input, sendOnce)
	if refusal, ok := errors.AsType[*awsapi.Error](err); !ok || refusal.Code != "ValidationError" {
		return nil, err
	}
	if len(machines) == 1 {
		return []string{machines[0].ProviderID}, nil
	}
	refused, err = b.protect(ctx, group, machines[:len(machines)/2], on)
	if err != nil {
		return nil, err
	}
	more, err := b.protect(ctx, group, machines[len(machines)/2:], on)
	if err != nil && !errors.Is(err, cloud.ErrAmbiguous) {
		// The caller would take this error to mean that no flag has changed.
		return nil, fmt.Errorf("%w: only part of the instances were done: %s", cloud.ErrAmbiguous, err.Error())
	}
	return append(refused, more...), err
}

// examineProtection says what the flag does, and tells of groups that are protected throughout.
func (b *backend) examineProtection(groups []*cloud.Group) []cloud.Finding {
	findings := []cloud.Finding{{Problem: awsapi.SetProtection.String() + " is not checked, since AWS has no dry run for it"}}
	if !b.protects {
		findings[0] = cloud.Finding{
			Problem: "without scale-in protection, capacity that did not arrive stays in the size of a group that has instances",
			Remedy:  "when scaleshim is live, leave --scale-in-protection on, and allow " + awsapi.SetProtection.String() + " in the IAM policy",
		}
	}
	for _, g := range groups {
		if n := protectedCount(g); n > 0 && n == len(g.Machines) && g.Protection == cloud.ProtectAroundWrites {
			findings = append(findings, cloud.Finding{
				Problem: fmt.Sprintf("all %d instances of %q are protected from scale-in", n, g.ID),
				Remedy:  "if scaleshim has just lowered the size, it clears its flags within a few minutes; it never clears any others",
			})
		}
	}
	return findings
}
