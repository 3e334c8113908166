package asg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/asg/internal/shape"
	"github.com/scaleshim/scaleshim/cloud"
)

// probeTimeout ends the wait for an endpoint to which there is no route.
const probeTimeout = 10 * time.Second

// probe tries one read permission.
type probe struct {
	action awsapi.Action
	// severity and loss say what it means to be without it.
	severity cloud.Severity
	loss     string
	try      func(context.Context) error
}

// Examine implements cloud.Backend.
func (b *backend) Examine(ctx context.Context) []cloud.Finding {
	findings := slices.Clone(b.configFindings)
	identity, usable := b.examineIdentity(ctx)
	findings = append(findings, identity)
	if !usable {
		return findings
	}
	var readings []cloud.Reading
	findings = append(findings, probe{awsapi.DescribeGroups, cloud.Error, "no group can be served", func(ctx context.Context) (err error) {
		readings, err = b.describeAll(ctx)
		if err != nil {
			return err
		}
		return failedCall(readings)
	}}.run(ctx))

	probes := b.probes(readable(readings))
	results := make([]cloud.Finding, len(probes))
	var running sync.WaitGroup
	for i, p := range probes {
		running.Go(func() { results[i] = p.run(ctx) })
	}
	running.Wait()
	return append(slices.Concat(findings, results, b.examineProtection(readable(readings))), cloud.Finding{
		Problem: fmt.Sprintf("%s and %s are not checked, since AWS has no dry run for them", awsapi.SetDesiredCapacity, awsapi.TerminateInstance),
	})
}

func (b *backend) examineIdentity(ctx context.Context) (finding cloud.Finding, usable bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	identity, err := awsapi.Call(ctx, awsapi.GetCallerIdentity, b.budget, b.api.STS.GetCallerIdentity, &sts.GetCallerIdentityInput{})
	switch {
	case errors.Is(err, awsapi.ErrCredentials):
		return cloud.Finding{Severity: cloud.Error, Problem: err.Error(), Remedy: awsapi.CredentialsRemedy}, false
	case err != nil:
		return cloud.Finding{
			Severity: cloud.Warning,
			Problem:  "the identity is unknown: " + err.Error(),
			Remedy:   "make STS reachable; serving needs it only to assume a role",
		}, true
	}
	return cloud.Finding{Problem: fmt.Sprintf("the identity is %s, in %s", aws.ToString(identity.Arn), b.api.Region)}, true
}

// failedCall returns the error of a call, as opposed to a verdict on one group.
func failedCall(readings []cloud.Reading) error {
	for _, reading := range readings {
		if err, ok := errors.AsType[*awsapi.Error](reading.Err); ok {
			return err
		}
	}
	return nil
}

func (p probe) run(ctx context.Context) cloud.Finding {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err := p.try(ctx)
	if answer, ok := errors.AsType[*awsapi.Error](err); err == nil || errors.Is(err, cloud.ErrNotFound) || ok && answer.Code == "DryRunOperation" {
		return cloud.Finding{Problem: p.action.String() + " is allowed"}
	}
	remedy := "check that the endpoint for " + p.action.Service + " can be reached, and try again"
	if errors.Is(err, cloud.ErrDenied) {
		remedy = fmt.Sprintf(`allow %s on the resource "*" in the IAM policy`, p.action)
	}
	return cloud.Finding{Severity: p.severity, Problem: fmt.Sprintf("%s: %v", p.loss, err), Remedy: remedy}
}

// probes are the smallest call of each kind. Those that need a group get one of ours.
func (b *backend) probes(groups []*cloud.Group) []probe {
	c, dryRun := b.catalogue, aws.Bool(true)
	activities := &autoscaling.DescribeScalingActivitiesInput{MaxRecords: aws.Int32(1)}
	if len(groups) > 0 {
		activities.AutoScalingGroupName = &groups[0].ID
	}
	probes := []probe{
		{awsapi.DescribeActivities, cloud.Error, "failed launches go unseen, and sizes are never lowered",
			trial(b, awsapi.DescribeActivities, b.api.AutoScaling.DescribeScalingActivities, activities)},
		{awsapi.DescribeConfigurations, cloud.Warning, "a group with a launch configuration needs cpu and memory tags",
			trial(b, awsapi.DescribeConfigurations, b.api.AutoScaling.DescribeLaunchConfigurations,
				&autoscaling.DescribeLaunchConfigurationsInput{MaxRecords: aws.Int32(1)})},
		{awsapi.DescribeTemplates, cloud.Warning, "a group with a launch template needs cpu and memory tags",
			trial(b, awsapi.DescribeTemplates, b.api.EC2.DescribeTemplates,
				&ec2.DescribeLaunchTemplateVersionsInput{DryRun: dryRun, Versions: []string{"$Default"}})},
		{awsapi.DescribeTypes, cloud.Warning, "every group needs cpu and memory tags",
			trial(b, awsapi.DescribeTypes, b.api.EC2.DescribeTypes,
				&ec2.DescribeInstanceTypesInput{DryRun: dryRun, InstanceTypes: []ec2types.InstanceType{"m5.large"}})},
		{awsapi.DescribeImages, cloud.Warning, "node templates assume Linux, and may lack ephemeral storage",
			trial(b, awsapi.DescribeImages, b.api.EC2.DescribeImages, &ec2.DescribeImagesInput{DryRun: dryRun, Owners: []string{"self"}})},
		// Few clusters need it, and those get a finding of their own.
		{awsapi.DescribeInstances, cloud.Info, "a Node that is named after its address needs its instance's ID in its provider ID",
			trial(b, awsapi.DescribeInstances, b.api.EC2.ListInstances, &ec2.DescribeInstancesInput{DryRun: dryRun})},
		{awsapi.MatchTypes, cloud.Warning, "a group with instance requirements is sized by their minimums",
			trial(b, awsapi.MatchTypes, b.api.EC2.MatchTypes, &ec2.GetInstanceTypesFromInstanceRequirementsInput{
				DryRun:              dryRun,
				ArchitectureTypes:   []ec2types.ArchitectureType{ec2types.ArchitectureTypeX8664},
				VirtualizationTypes: []ec2types.VirtualizationType{ec2types.VirtualizationTypeHvm},
				InstanceRequirements: &shape.Requirements{
					VCpuCount: &ec2types.VCpuCountRangeRequest{Min: aws.Int32(1)},
					MemoryMiB: &ec2types.MemoryMiBRequest{Min: aws.Int32(1)},
				},
			})},
	}
	if b.allowsPrices {
		probes = append(probes, probe{awsapi.DescribeSpotPrices, cloud.Warning, "the prices of spot groups are estimates",
			trial(b, awsapi.DescribeSpotPrices, b.api.EC2.DescribeSpotPrices, &ec2.DescribeSpotPriceHistoryInput{DryRun: dryRun})})
	}
	if b.allowsPrices && b.api.Pricing != nil {
		probes = append(probes, probe{awsapi.GetProducts, cloud.Warning, "the prices of on-demand groups are estimates", b.prices.Examine})
	}
	for _, g := range groups {
		if p, ok := g.Blueprint.(shape.Blueprint); ok && p.Nodegroup != "" {
			return append(probes, probe{awsapi.DescribeNodegroup, cloud.Warning, "managed node groups lack their labels and taints",
				func(ctx context.Context) error {
					_, err := c.Nodegroup(ctx, p)
					return err
				}})
		}
	}
	return probes
}

// trial is a call that is made only for its error.
func trial[In, Out, Option any](
	b *backend, a awsapi.Action, operation func(context.Context, In, ...Option) (Out, error), input In,
) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := awsapi.Call(ctx, a, b.budget, operation, input)
		return err
	}
}
