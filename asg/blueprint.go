package asg

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/nodetemplate"
)

// blueprint is all that a group's description says about its next machine.
type blueprint struct {
	Zones []string
	// ZoneID is set only for a group in one zone.
	ZoneID string

	Configuration string
	Template      templateRef
	// Overrides come from a mixed instances policy.
	Overrides []variant
	// Mix is that policy's, with its base in units of capacity.
	Mix cloud.Mix
	// Pods is the limit in the group's tags, or zero.
	Pods int64

	// Cluster and Nodegroup are both set for an EKS managed node group.
	Cluster   string
	Nodegroup string
}

// variant is an override of a mixed instances policy. It replaces what it sets.
type variant struct {
	InstanceType string
	Requirements *requirements
	Image        string
	Template     templateRef
}

// templateRef has an ID or a name: EC2 refuses a request with both.
type templateRef struct {
	ID      string
	Name    string
	Version string
}

type requirements = ec2types.InstanceRequirementsRequest

func newBlueprint(described *types.AutoScalingGroup, tags []cloud.Tag) blueprint {
	p := blueprint{
		Configuration: aws.ToString(described.LaunchConfigurationName),
		Template:      newTemplateRef(described.LaunchTemplate),
		Zones:         described.AvailabilityZones,
		Pods:          nodetemplate.TaggedPods(tags),
	}
	// AWS does not say that the two lists are in the same order.
	if len(described.AvailabilityZones) == 1 && len(described.AvailabilityZoneIds) == 1 {
		p.ZoneID = described.AvailabilityZoneIds[0]
	}
	p.Cluster, p.Nodegroup = managedBy(tags)
	if policy := described.MixedInstancesPolicy; policy != nil && policy.LaunchTemplate != nil {
		p.Template = newTemplateRef(policy.LaunchTemplate.LaunchTemplateSpecification)
		p.Overrides = newOverrides(policy.LaunchTemplate.Overrides)
		if d := policy.InstancesDistribution; d != nil && d.OnDemandPercentageAboveBaseCapacity != nil {
			p.Mix.OnDemandBase = int(aws.ToInt32(d.OnDemandBaseCapacity))
			p.Mix.SpotPercent = 100 - int(min(max(*d.OnDemandPercentageAboveBaseCapacity, 0), 100))
		}
	}
	return p
}

func newOverrides(described []types.LaunchTemplateOverrides) []variant {
	var overrides []variant
	for _, o := range described {
		if aws.ToString(o.InstanceType) != "" || o.InstanceRequirements != nil {
			overrides = append(overrides, variant{
				InstanceType: aws.ToString(o.InstanceType),
				Requirements: toRequirements(o.InstanceRequirements),
				Image:        aws.ToString(o.ImageId),
				Template:     newTemplateRef(o.LaunchTemplateSpecification),
			})
		}
	}
	return overrides
}

func newTemplateRef(spec *types.LaunchTemplateSpecification) templateRef {
	if spec == nil {
		return templateRef{}
	}
	ref := templateRef{ID: aws.ToString(spec.LaunchTemplateId), Version: cmp.Or(aws.ToString(spec.Version), "$Default")}
	if ref.ID == "" {
		ref.Name = aws.ToString(spec.LaunchTemplateName)
	}
	return ref
}

// toRequirements converts by field name. The SDK has three types for the same
// two dozen fields, and a copy by hand would miss each one that AWS adds.
func toRequirements[T types.InstanceRequirements | ec2types.InstanceRequirements](from *T) *requirements {
	var to *requirements
	if text, err := json.Marshal(from); err != nil || json.Unmarshal(text, &to) != nil {
		return nil
	}
	return to
}

// Key implements cloud.Blueprint, with a digest of every field.
func (p blueprint) Key() string {
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(p) // It fails only on a NaN, which AWS does not accept.
	return hex.EncodeToString(digest.Sum(nil))
}
