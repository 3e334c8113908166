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
	ids := make([]string, len(machines))
	for i, m := range machines {
		ids[i] = instanceID(m.ProviderID)
	}
	var running errgroup.Group
	running.SetLimit(terminators)
	for batch := range slices.Chunk(ids, protectionBatch) {
		running.Go(func() error { return b.protect(ctx, group.ID, batch, on) })
	}
	return groupError(group.ID, running.Wait())
}

// protect halves a batch that AWS turns down, since one instance that is no longer in
// service spoils it. The next reading shows which were left out.
func (b *backend) protect(ctx context.Context, group string, ids []string, on bool) error {
	b.budget.Spend()
	input := &autoscaling.SetInstanceProtectionInput{AutoScalingGroupName: &group, InstanceIds: ids, ProtectedFromScaleIn: &on}
	_, err := awsapi.Call(ctx, awsapi.SetProtection, b.budget, b.api.AutoScaling.SetInstanceProtection, input)
	if refusal, ok := errors.AsType[*awsapi.Error](err); !ok || refusal.Code != "ValidationError" {
		return err
	}
	if len(ids) == 1 {
		return nil
	}
	return cmp.Or(b.protect(ctx, group, ids[:len(ids)/2], on), b.protect(ctx, group, ids[len(ids)/2:], on))
}

// examineProtection recommends the option, and tells of flags that it would clear.
func (b *backend) examineProtection(groups []*cloud.Group) (findings []cloud.Finding) {
	if b.protects {
		findings = append(findings, cloud.Finding{Problem: awsapi.SetProtection.String() + " is not checked, since AWS has no dry run for it"})
	} else {
		findings = append(findings, cloud.Finding{
			Problem: "without --scale-in-protection, a launch that crosses a write can make AWS terminate a working node undrained",
			Remedy:  "pass --scale-in-protection, and allow " + awsapi.SetProtection.String() + " in the IAM policy",
		})
	}
	for _, g := range groups {
		if n := protectedCount(g); n > 0 && g.Protection != cloud.ProtectForGood {
			findings = append(findings, cloud.Finding{
				Severity: cloud.Warning,
				Problem: fmt.Sprintf("%d instances of %q are protected from scale-in; --scale-in-protection takes such flags for "+
					"its own and clears them, unless the group protects new instances", n, g.ID),
				Remedy: "if scaleshim has written to the group in the last two minutes, they are its own; " +
					"otherwise find out who set them before you use --scale-in-protection",
			})
		}
	}
	return findings
}
