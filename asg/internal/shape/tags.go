package shape

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/core/price"
)

const templatePrefix = "k8s.io/cluster-autoscaler/node-template/"

var tagKinds = map[string]cloud.TagKind{
	"label":               cloud.LabelTag,
	"taint":               cloud.TaintTag,
	"resources":           cloud.ResourceTag,
	"autoscaling-options": cloud.OptionTag,
	"csi-driver":          cloud.CSIDriverTag,
}

var tagNamer nodetemplate.TagNamer = func(kind cloud.TagKind, key string) string {
	for word, k := range tagKinds {
		if k == kind {
			return templatePrefix + word + "/" + key
		}
	}
	return templatePrefix + key
}

// DecodeTags returns the tags that describe nodes, in an order that does not
// depend on AWS's. Later ones win, so the user's follow those of EKS.
func DecodeTags(all []types.TagDescription) []cloud.Tag {
	var tags []cloud.Tag
	for _, raw := range all {
		if tag, ok := decodeTag(aws.ToString(raw.Key), aws.ToString(raw.Value)); ok {
			tags = append(tags, tag)
		}
	}
	slices.SortFunc(tags, func(a, b cloud.Tag) int {
		return cmp.Or(strings.Count(a.Source, templatePrefix)-strings.Count(b.Source, templatePrefix), cmp.Compare(a.Source, b.Source))
	})
	return tags
}

// decodeTag finds its prefixes anywhere in the key, as the in-tree provider does.
func decodeTag(key, value string) (tag cloud.Tag, relevant bool) {
	tag = cloud.Tag{Value: value, Source: key}
	if _, rest, ok := strings.Cut(key, templatePrefix); ok {
		kind, name, _ := strings.Cut(rest, "/")
		tag.Kind, tag.Key = tagKinds[kind], name
		return tag, true
	}
	if priceTag, ok := price.DecodeTag(key, value); ok {
		return priceTag, true
	}
	if _, name, _ := strings.Cut(key, "eks:"); name != "" {
		tag.Kind, tag.Key = cloud.LabelTag, name
		return tag, true
	}
	// A near miss is passed on as unknown, so that it is reported.
	return tag, strings.Contains(strings.ToLower(key), "cluster-autoscaler/node-template")
}

// ManagedBy returns the EKS cluster and node group that the tags name, or neither.
func ManagedBy(tags []cloud.Tag) (cluster, nodegroup string) {
	cluster, nodegroup = labelValue(tags, "cluster-name"), labelValue(tags, "nodegroup-name")
	if cluster == "" || nodegroup == "" {
		return "", ""
	}
	return cluster, nodegroup
}

// labelValue returns what the tags set a label to, or "".
func labelValue(tags []cloud.Tag, name string) string {
	for _, tag := range slices.Backward(tags) {
		if tag.Kind == cloud.LabelTag && strings.TrimSpace(tag.Key) == name {
			return strings.TrimSpace(tag.Value)
		}
	}
	return ""
}
