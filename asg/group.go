package asg

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/asg/internal/shape"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/groupspec"
	"github.com/scaleshim/scaleshim/internal/text"
)

// convert turns AWS's description of a group into a reading, less what only the
// group's activities can tell.
func (b *backend) convert(described *types.AutoScalingGroup, now time.Time) cloud.Reading {
	name := aws.ToString(described.AutoScalingGroupName)
	if err := checkServable(described); err != nil {
		return failedReading(name, err)
	}
	weight, err := uniformWeight(described)
	if err != nil {
		return failedReading(name, err)
	}
	g := cloud.Group{
		ID:         name,
		Now:        now,
		Weight:     weight,
		Protection: b.protection(described),
		Tags:       shape.DecodeTags(described.Tags),
		Findings:   append(settingFindings(described, weight), unknownStates(described)...),
	}
	g.Blueprint = shape.NewBlueprint(described, g.Tags)
	g.Machines, g.Departed = machines(described.Instances)
	setSizes(&g, described, weight)
	// Auto Scaling itself ends whatever is above the desired size, if it may.
	g.ScaleInHeld = isSuspended(described, "Terminate")
	g.Surging = !g.ScaleInHeld && protectedCount(&g) <= g.Desired
	if i := slices.IndexFunc(b.named, func(spec groupspec.Spec) bool { return spec.Name == name }); i >= 0 {
		narrowBounds(&g, b.named[i])
	}
	if isSuspended(described, "Launch") {
		g.Frozen = "its Launch process is suspended"
	} else {
		g.Filling = gap(&g)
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

// uniformWeight returns how many units of capacity each instance counts for. If
// they differ, no size that we wrote would stand for a known number of machines.
func uniformWeight(described *types.AutoScalingGroup) (int, error) {
	if unit := aws.ToString(described.DesiredCapacityType); unit != "" && unit != "units" {
		return 0, fmt.Errorf("%w: its capacity counts %s, not instances; set its DesiredCapacityType to units", cloud.ErrUnsupported, unit)
	}
	var weights []string
	for _, override := range policyOverrides(described) {
		weights = append(weights, cmp.Or(aws.ToString(override.WeightedCapacity), "1"))
	}
	if len(weights) == 0 {
		weights = []string{"1"}
	}
	// An instance keeps its weight when the policy changes.
	for _, instance := range described.Instances {
		state, member := machineState(instance.LifecycleState)
		if weight := aws.ToString(instance.WeightedCapacity); weight != "" && member && state != cloud.Leaving {
			weights = append(weights, weight)
		}
	}
	slices.Sort(weights)
	weights = slices.Compact(weights)
	weight, err := strconv.Atoi(weights[0])
	if len(weights) > 1 || err != nil || weight < 1 {
		return 0, fmt.Errorf("%w: its instances have the weights %s; give them all one weight, or split the group",
			cloud.ErrUnsupported, text.Clip(strings.Join(weights, ", "), awsapi.MaxText))
	}
	return weight, nil
}

func policyOverrides(described *types.AutoScalingGroup) []types.LaunchTemplateOverrides {
	if policy := described.MixedInstancesPolicy; policy != nil && policy.LaunchTemplate != nil {
		return policy.LaunchTemplate.Overrides
	}
	return nil
}

// setSizes turns units into machines. AWS launches until the desired units are
// covered, and each termination takes off a whole weight.
func setSizes(g *cloud.Group, described *types.AutoScalingGroup, weight int) {
	desired, least, most := int(*described.DesiredCapacity), int(*described.MinSize), int(*described.MaxSize)
	g.Desired = (desired + weight - 1) / weight
	g.CloudMin = max(g.Desired-max(desired-least, 0)/weight, (least+weight-1)/weight)
	g.Min, g.Max = g.CloudMin, max(most/weight, g.CloudMin)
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

// gap is how many machines the group is short of.
func gap(g *cloud.Group) int {
	missing := g.Desired
	for i := range g.Machines {
		if g.Machines[i].State != cloud.Leaving {
			missing--
		}
	}
	return max(missing, 0)
}

func isShort(g *cloud.Group) bool { return gap(g) > 0 }
