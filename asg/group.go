package asg

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/asg/internal/shape"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/groupspec"
)

// convert turns AWS's description of a group into a reading, less what only the
// group's activities can tell.
func (b *backend) convert(ctx context.Context, described *types.AutoScalingGroup, now time.Time) cloud.Reading {
	name := aws.ToString(described.AutoScalingGroupName)
	if err := checkServable(described); err != nil {
		return failedReading(name, err)
	}
	spec := slices.IndexFunc(b.named, func(spec groupspec.Spec) bool { return spec.Name == name })
	if spec < 0 && !b.discovery.matches(described.Tags) {
		return failedReading(name, fmt.Errorf("%w: its tags do not match %s", cloud.ErrDeselected, b.discovery))
	}
	weights := weightsOf(described)
	if err := b.weighTypes(ctx, described, weights); err != nil {
		return failedReading(name, err)
	}
	g := cloud.Group{
		ID: name, UID: aws.ToString(described.AutoScalingGroupARN), Now: now,
		// Without the shield, AWS could end any machine for a launch that crosses a lowering.
		Protection: b.protection(described), Shrinkable: true, OnlyShrinksEmpty: !b.protects,
		Tags:     shape.DecodeTags(described.Tags),
		Findings: append(settingFindings(described, weights), unknownStates(described)...),
	}
	g.Blueprint = shape.NewBlueprint(described, g.Tags)
	g.Machines, g.Departed = machines(described.Instances, weights)
	weights.setSizes(&g, described)
	// Auto Scaling itself ends whatever is above the desired size, if it may.
	g.ScaleInHeld = isSuspended(described, "Terminate")
	g.Surging, g.Filling = !g.ScaleInHeld, max(gap(&g), 0)
	if spec >= 0 {
		narrowBounds(&g, b.named[spec])
	}
	if isSuspended(described, "Launch") {
		g.Frozen = "its Launch process is suspended"
	}
	for _, tag := range described.Tags {
		g.ReadPause(aws.ToString(tag.Key), aws.ToString(tag.Value))
		groupspec.ReadOwnership(&g, aws.ToString(tag.Key), aws.ToString(tag.Value))
	}
	return cloud.Reading{Group: g}
}

func checkServable(described *types.AutoScalingGroup) error {
	switch {
	case strings.Contains(strings.ToLower(aws.ToString(described.Status)), "delet"):
		return fmt.Errorf("%w: it is being deleted", cloud.ErrNotFound)
	case described.Operator != nil && aws.ToString(described.Operator.Principal) != "":
		return fmt.Errorf("%w: only %s may change it; take it out of the flags", cloud.ErrUnsupported, *described.Operator.Principal)
	case described.DesiredCapacity == nil || described.MinSize == nil || described.MaxSize == nil:
		return fmt.Errorf("%s: the reply leaves out its sizes", awsapi.DescribeGroups)
	}
	return nil
}

// narrowBounds applies --nodes. It cannot widen the group's own bounds: AWS would
// refuse the write only after the autoscaler had drained a node for it.
func narrowBounds(g *cloud.Group, spec groupspec.Spec) {
	if spec.Min < g.Min || spec.Max > g.Max {
		g.Findings = append(g.Findings, cloud.Finding{
			Severity: cloud.Warning,
			Problem:  fmt.Sprintf("--nodes allows %d to %d machines, but the group itself only %d to %d", spec.Min, spec.Max, g.Min, g.Max),
			Remedy:   "change the flag, or the group's minimum and maximum size",
		})
	}
	g.Min, g.Max = min(max(spec.Min, g.Min), g.Max), min(max(spec.Max, g.Min), g.Max)
}

func isSuspended(described *types.AutoScalingGroup, process string) bool {
	return slices.ContainsFunc(described.SuspendedProcesses, func(p types.SuspendedProcess) bool {
		return aws.ToString(p.ProcessName) == process
	})
}
