package asg

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/scaleshim/scaleshim/cloud"
)

// nodegroup returns nil for a group that EKS does not manage.
func (c *catalogue) nodegroup(ctx context.Context, p blueprint) (*ekstypes.Nodegroup, error) {
	if p.Nodegroup == "" {
		return nil, nil
	}
	input := &eks.DescribeNodegroupInput{ClusterName: &p.Cluster, NodegroupName: &p.Nodegroup}
	output, err := lookUp(ctx, c, describeNodegroup, c.api.eks.describeNodegroup, input)
	if err != nil {
		return nil, fmt.Errorf("the labels and taints of EKS node group %s in cluster %s: %w", p.Nodegroup, p.Cluster, err)
	}
	return output.Nodegroup, nil
}

// applyNodegroup adds what EKS gives the group's nodes. It outranks the group's
// tags, which never reach a real Node.
func applyNodegroup(shape *cloud.Shape, ng *ekstypes.Nodegroup) {
	override := func(kind cloud.TagKind, key, value string) {
		shape.Overrides = append(shape.Overrides, cloud.Tag{Kind: kind, Key: key, Value: value, Source: key + " of the EKS node group"})
	}
	labels := []cloud.Label{
		{Key: "eks.amazonaws.com/nodegroup", Value: aws.ToString(ng.NodegroupName)},
		{Key: "eks.amazonaws.com/capacityType", Value: string(ng.CapacityType)},
		// No real Node has the rest. They are kept because the in-tree provider sets them.
		{Key: "amiType", Value: string(ng.AmiType)},
		{Key: "k8sVersion", Value: aws.ToString(ng.Version)},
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
	for _, key := range slices.Sorted(maps.Keys(ng.Tags)) {
		if tag, _ := decodeTag(key, ng.Tags[key]); tag.Kind == cloud.ResourceTag {
			override(tag.Kind, tag.Key, tag.Value)
		}
	}

	if strings.HasPrefix(string(ng.AmiType), "WINDOWS") {
		shape.OS = "windows"
	}
	// EKS reports a disk size only where it is the one that decides it.
	if gib := aws.ToInt32(ng.DiskSize); gib > 0 {
		shape.EphemeralBytes = int64(gib) << 30
	}
}
