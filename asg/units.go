package asg

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/cloud"
)

// weights are how many units of a group's size its instances count for.
type weights struct {
	// least and most bound what the group may launch. most is a guess for instance requirements.
	least, most int
	// ceiling is a weight that no launch passes, even under instance requirements.
	ceiling int
	byType  map[string]int
}

func weightsOf(described *types.AutoScalingGroup) weights {
	w := weights{byType: map[string]int{}}
	unit := aws.ToString(described.DesiredCapacityType)
	var all []int
	for _, override := range policyOverrides(described) {
		weight := parseWeight(override.WeightedCapacity)
		w.byType[aws.ToString(override.InstanceType)] = weight
		all = append(all, cmp.Or(weight, leastMatch(override.InstanceRequirements, unit), 1))
		w.ceiling = max(w.ceiling, cmp.Or(weight, largestMatch(override.InstanceRequirements, unit)))
	}
	if len(all) == 0 {
		all = []int{1}
		w.ceiling = largestMatch(nil, unit)
	}
	w.least, w.most = slices.Min(all), slices.Max(all)
	return w
}

// weighTypes looks up the instances that lack a weight in a group which counts CPUs or memory. A guess
// would show a gap that is not there.
func (b *backend) weighTypes(ctx context.Context, described *types.AutoScalingGroup, w weights) (err error) {
	unit := aws.ToString(described.DesiredCapacityType)
	if unit != "vcpu" && unit != "memory-mib" {
		return nil
	}
	for _, instance := range described.Instances {
		if name := aws.ToString(instance.InstanceType); err == nil && parseWeight(instance.WeightedCapacity) == 0 && w.byType[name] == 0 {
			w.byType[name], err = b.catalogue.Units(ctx, name, unit)
		}
	}
	if err != nil {
		return fmt.Errorf("its size counts %s, and an instance's cannot be looked up: %s", unit, err.Error())
	}
	return nil
}

// leastMatch is the least that an instance counts for in a group whose size counts CPUs or memory.
func leastMatch(requirements *types.InstanceRequirements, unit string) int {
	switch {
	case requirements == nil:
	case unit == "vcpu" && requirements.VCpuCount != nil:
		return int(aws.ToInt32(requirements.VCpuCount.Min))
	case unit == "memory-mib" && requirements.MemoryMiB != nil:
		return int(aws.ToInt32(requirements.MemoryMiB.Min))
	}
	return 0
}

// largestMatch is the most that it counts for.
func largestMatch(requirements *types.InstanceRequirements, unit string) int {
	var limit *int32
	switch {
	case unit != "vcpu" && unit != "memory-mib":
		return 1
	case requirements == nil:
	case unit == "vcpu" && requirements.VCpuCount != nil:
		limit = requirements.VCpuCount.Max
	case unit == "memory-mib" && requirements.MemoryMiB != nil:
		limit = requirements.MemoryMiB.Max
	}
	return int(cmp.Or(aws.ToInt32(limit), math.MaxInt32))
}

// parseWeight is zero for no weight.
func parseWeight(weight *string) int {
	n, _ := strconv.Atoi(aws.ToString(weight))
	return max(n, 0)
}

// of prefers the instance's own weight, which it keeps when the policy changes.
func (w weights) of(instance types.Instance) int {
	return cmp.Or(parseWeight(instance.WeightedCapacity), w.byType[aws.ToString(instance.InstanceType)], w.least)
}

func policyOverrides(described *types.AutoScalingGroup) []types.LaunchTemplateOverrides {
	if policy := described.MixedInstancesPolicy; policy != nil && policy.LaunchTemplate != nil {
		return policy.LaunchTemplate.Overrides
	}
	return nil
}

// setSizes gives the widest bounds, in machines, that the group's own can stand for.
func (w weights) setSizes(g *cloud.Group, described *types.AutoScalingGroup) {
	g.Desired, g.CloudMin, g.CloudMax = int(*described.DesiredCapacity), int(*described.MinSize), int(*described.MaxSize)
	lightest, heaviest := w.least, w.most
	for _, m := range g.Machines {
		lightest, heaviest = min(lightest, m.Units), max(heaviest, m.Units)
	}
	g.SlotUnits, g.Min = w.least, (g.CloudMin+heaviest-1)/heaviest
	g.LargestUnits = w.ceiling
	g.Max = max(g.CloudMax/lightest, g.Min)
}

// gap is how many units the group is short of. It is negative for a surplus.
func gap(g *cloud.Group) int {
	missing := g.Desired
	for _, m := range g.Machines {
		if m.State != cloud.Leaving {
			missing -= m.Units
		}
	}
	return missing
}

func isShort(g *cloud.Group) bool { return gap(g) > 0 }
