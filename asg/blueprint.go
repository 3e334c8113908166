package asg

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/scaleshim/scaleshim/cloud"
)

// blueprint is all that a group's description says about its next machine.
type blueprint struct {
	Zone   string
	ZoneID string

	Configuration string
	Template      templateRef
	// These come from a mixed instances policy, and override the template.
	InstanceType string
	Requirements *requirements
	Image        string

	// Cluster and Nodegroup are both set for an EKS managed node group.
	Cluster   string
	Nodegroup string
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
	}
	if len(described.AvailabilityZones) > 0 {
		p.Zone = described.AvailabilityZones[0]
	}
	// AWS does not say that the two lists are in the same order.
	if len(described.AvailabilityZones) == 1 && len(described.AvailabilityZoneIds) == 1 {
		p.ZoneID = described.AvailabilityZoneIds[0]
	}
	if cluster, nodegroup := labelValue(tags, "cluster-name"), labelValue(tags, "nodegroup-name"); cluster != "" && nodegroup != "" {
		p.Cluster, p.Nodegroup = cluster, nodegroup
	}
	if policy := described.MixedInstancesPolicy; policy != nil && policy.LaunchTemplate != nil {
		p.Template = newTemplateRef(policy.LaunchTemplate.LaunchTemplateSpecification)
		p.applyFirst(policy.LaunchTemplate.Overrides)
	}
	return p
}

// applyFirst takes the override that AWS prefers, as the in-tree provider does.
func (p *blueprint) applyFirst(overrides []types.LaunchTemplateOverrides) {
	i := slices.IndexFunc(overrides, func(o types.LaunchTemplateOverrides) bool {
		return aws.ToString(o.InstanceType) != "" || o.InstanceRequirements != nil
	})
	if i < 0 {
		return
	}
	first := overrides[i]
	p.InstanceType, p.Image = aws.ToString(first.InstanceType), aws.ToString(first.ImageId)
	p.Requirements = toRequirements(first.InstanceRequirements)
	p.Template = cmp.Or(newTemplateRef(first.LaunchTemplateSpecification), p.Template)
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
