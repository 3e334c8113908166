package shape

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/cloud"
)

var nodegroupUnread = cloud.Finding{
	Severity: cloud.Warning,
	Problem:  "the EKS node group cannot be read, so the node template has only those of its labels and taints that the group's tags repeat",
	Remedy: "allow " + awsapi.DescribeNodegroup.String() + " and give the pod a route to EKS, such as a VPC endpoint; or set the tags " +
		tagNamer(cloud.LabelTag, "KEY") + " and " + tagNamer(cloud.TaintTag, "KEY"),
}

// Nodegroup returns nil for a group that EKS does not manage.
func (c *Catalogue) Nodegroup(ctx context.Context, p Blueprint) (*ekstypes.Nodegroup, error) {
	if p.Nodegroup == "" {
		return nil, nil
	}
	input := &eks.DescribeNodegroupInput{ClusterName: &p.Cluster, NodegroupName: &p.Nodegroup}
	output, err := awsapi.LookUp(ctx, c.api, awsapi.DescribeNodegroup, c.api.EKS.DescribeNodegroup, input)
	if err != nil {
		return nil, fmt.Errorf("the labels and taints of EKS node group %s in cluster %s: %w", p.Nodegroup, p.Cluster, err)
	}
	return output.Nodegroup, nil
}

// applyManagedLabels adds those labels of a managed group that need no answer from EKS.
func applyManagedLabels(shape *cloud.Shape, p Blueprint, m machine) {
	add := func(key, value string) { shape.Labels = appendLabel(shape.Labels, key, value) }
	if len(validation.IsValidLabelValue(p.Nodegroup)) == 0 {
		add("eks.amazonaws.com/nodegroup", p.Nodegroup)
	}
	if strings.HasPrefix(m.imageID, "ami-") {
		add("eks.amazonaws.com/nodegroup-image", m.imageID)
	}
	// EKS's Nodes still carry the deprecated forms, and old volumes select on them.
	add("beta.kubernetes.io/arch", cmp.Or(shape.Arch, "amd64"))
	add("beta.kubernetes.io/os", cmp.Or(shape.OS, "linux"))
	add(corev1.LabelInstanceType, shape.InstanceType)
	add(corev1.LabelFailureDomainBetaRegion, shape.Region)
}

// applyNodegroup adds what EKS gives the group's nodes. It outranks the group's
// tags, which never reach a real Node.
func applyNodegroup(shape *cloud.Shape, ng *ekstypes.Nodegroup) {
	override := func(kind cloud.TagKind, key, value string) {
		shape.Overrides = append(shape.Overrides, cloud.Tag{Kind: kind, Key: key, Value: value, Source: key + " of the EKS node group"})
	}
	applyNodegroupTags(shape, ng.Tags)
	labels := []cloud.Label{
		{Key: "eks.amazonaws.com/nodegroup", Value: aws.ToString(ng.NodegroupName)},
		{Key: "eks.amazonaws.com/capacityType", Value: string(ng.CapacityType)},
		// No real Node has these, nor diskSize. They are kept because the in-tree provider sets them.
		{Key: "amiType", Value: string(ng.AmiType)},
		{Key: "k8sVersion", Value: aws.ToString(ng.Version)},
	}
	if source := ng.LaunchTemplate; source != nil {
		labels = appendLabel(labels, "eks.amazonaws.com/sourceLaunchTemplateId", aws.ToString(source.Id))
		labels = appendLabel(labels, "eks.amazonaws.com/sourceLaunchTemplateVersion", aws.ToString(source.Version))
	}
	if ng.DiskSize != nil {
		labels = append(labels, cloud.Label{Key: "diskSize", Value: strconv.Itoa(int(*ng.DiskSize))})
	}
	for _, label := range labels {
		if label.Value != "" {
			override(cloud.LabelTag, label.Key, label.Value)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(ng.Labels)) {
		override(cloud.LabelTag, key, ng.Labels[key])
	}
	for _, taint := range ng.Taints {
		override(cloud.TaintTag, aws.ToString(taint.Key), aws.ToString(taint.Value)+":"+string(taint.Effect))
	}

	// EKS reports a disk size only where it is the one that decides it.
	if gib := aws.ToInt32(ng.DiskSize); gib > 0 {
		shape.EphemeralBytes = int64(gib) << 30
	}
}

// applyNodegroupTags reads the template tags on the node group itself, which EKS does not copy to its Auto Scaling group.
func applyNodegroupTags(shape *cloud.Shape, tags map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		tag, _ := decodeTag(key, tags[key])
		switch {
		case tag.Kind == cloud.OptionTag:
			shape.Findings = append(shape.Findings, cloud.Finding{
				Severity: cloud.Info,
				Problem:  fmt.Sprintf("the tag %q of the EKS node group is not read there", key),
				Remedy:   "unless the Auto Scaling group has it too, set it on that",
			})
		case tag.Kind == cloud.PriceTag, strings.Contains(key, templatePrefix):
			shape.Overrides = append(shape.Overrides, tag)
		}
	}
}
