package shape

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
)

// Blueprint is all that a group's description says about its next machine.
type Blueprint struct {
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
	// Windows says that the tags name that system.
	Windows bool
	// CapacityUnit is "vcpu" or "memory-mib" for a group that counts those.
	CapacityUnit string
	Installer    installer

	// Cluster and Nodegroup are both set for an EKS managed node group.
	Cluster   string
	Nodegroup string
}

// variant is an override of a mixed instances policy. It replaces what it sets.
type variant struct {
	InstanceType string
	Requirements *Requirements
	Image        string
	Template     templateRef
}

// templateRef has an ID or a name: EC2 refuses a request with both.
type templateRef struct {
	ID      string
	Name    string
	Version string
}

// Requirements choose instance types by their attributes.
type Requirements = ec2types.InstanceRequirementsRequest

// NewBlueprint takes the group's decoded tags.
func NewBlueprint(described *types.AutoScalingGroup, tags []cloud.Tag) Blueprint {
	p := Blueprint{
		Configuration: aws.ToString(described.LaunchConfigurationName),
		Template:      newTemplateRef(described.LaunchTemplate),
		Zones:         described.AvailabilityZones,
		CapacityUnit:  aws.ToString(described.DesiredCapacityType),
		Installer:     newInstaller(described.Tags),
		Pods:          nodetemplate.TaggedPods(tags),
		Windows:       labelValue(tags, corev1.LabelOSStable) == "windows",
	}
	// AWS does not say that the two lists are in the same order.
	if len(described.AvailabilityZones) == 1 && len(described.AvailabilityZoneIds) == 1 {
		p.ZoneID = described.AvailabilityZoneIds[0]
	}
	p.Cluster, p.Nodegroup = ManagedBy(tags)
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
func toRequirements[T types.InstanceRequirements | ec2types.InstanceRequirements](from *T) *Requirements {
	var to *Requirements
	if text, err := json.Marshal(from); err != nil || json.Unmarshal(text, &to) != nil {
		return nil
	}
	return to
}

// Key implements cloud.Blueprint, with a digest of every field.
func (p Blueprint) Key() string {
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(p) // It fails only on a NaN, which AWS does not accept.
	return hex.EncodeToString(digest.Sum(nil))
}
