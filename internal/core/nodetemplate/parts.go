package nodetemplate

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
)

// Origin is where a part of a template came from.
type Origin string

// The origins, from weakest to strongest.
const (
	Predicted Origin = "predicted"
	FromNodes Origin = "learned"
	Tagged    Origin = "tagged"
)

// Part is one label, taint or allocatable resource of a template.
type Part struct {
	// Kind is a label, a taint or a resource.
	Kind cloud.TagKind
	// Key and Value are spelt as in a cloud.Tag.
	Key, Value string
	Origin     Origin
}

// KindName is the word for the Kind.
func (p Part) KindName() string {
	return map[cloud.TagKind]string{cloud.LabelTag: "label", cloud.TaintTag: "taint", cloud.ResourceTag: "resource"}[p.Kind]
}

// isTemplateTag tells what a user wrote for the template from what the cloud says, such as an EKS node group's labels.
func isTemplateTag(tag cloud.Tag) bool {
	return strings.Contains(strings.ToLower(tag.Source), "node-template")
}

// parts lists the resources, the taints and the labels. It leaves out the invented host name, and what the Node has none of.
func (d *draft) parts() (parts []Part) {
	deciding := d.decidingTags()
	add := func(kind cloud.TagKind, key, value string) {
		part := Part{Kind: kind, Key: key, Value: value, Origin: Predicted}
		about := setting{kind, key}
		if tag, isTagged := deciding[about]; isTagged && isTemplateTag(tag) {
			part.Origin = Tagged
		} else if d.learned[about] && !isTagged && !d.expected[about] {
			part.Origin = FromNodes
		}
		parts = append(parts, part)
	}
	for _, name := range slices.Sorted(maps.Keys(d.node.Status.Allocatable)) {
		if amount := d.node.Status.Allocatable[name]; !amount.IsZero() {
			add(cloud.ResourceTag, string(name), amount.String())
		}
	}
	for _, taint := range d.node.Spec.Taints {
		add(cloud.TaintTag, taint.Key, taint.Value+":"+string(taint.Effect))
	}
	for _, key := range slices.Sorted(maps.Keys(d.node.Labels)) {
		if key != corev1.LabelHostname {
			add(cloud.LabelTag, key, d.node.Labels[key])
		}
	}
	return parts
}

// decidingTags has the last tag or override for each thing that one has set.
func (d *draft) decidingTags() map[setting]cloud.Tag {
	deciding := map[setting]cloud.Tag{}
	for _, tag := range d.tags() {
		if about := (setting{tag.Kind, strings.TrimSpace(tag.Key)}); d.tagged[about] {
			deciding[about] = tag
		}
	}
	return deciding
}
