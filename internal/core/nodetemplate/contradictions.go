package nodetemplate

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
)

// roundingShare is how far a tagged amount may be from the real one, since people write round figures.
const roundingShare = 0.01

// contradictedTags returns a finding for each tag that says otherwise than the group's real Nodes.
func (d *draft) contradictedTags() (findings []cloud.Finding) {
	if !d.evidence.Learned.IsCurrent() {
		return nil
	}
	bySource := func(a, b cloud.Tag) int { return strings.Compare(a.Source, b.Source) }
	for _, tag := range slices.SortedFunc(maps.Values(d.decidingTags()), bySource) {
		if !isTemplateTag(tag) {
			continue
		}
		if severity, truth := d.contradiction(tag.Kind, strings.TrimSpace(tag.Key)); truth != "" {
			findings = append(findings, cloud.Finding{
				Severity: severity,
				Problem:  fmt.Sprintf("the tag %q says %q, and the group's Nodes %s", tag.Source, tag.Value, truth),
				Remedy:   "remove the tag, unless you mean it: the node template then follows the Nodes",
			})
		}
	}
	return findings
}

// contradiction says what the Nodes have instead of what is tagged, or nothing if they agree.
// That they lack something is only a hint, since an add-on may supply it later.
func (d *draft) contradiction(kind cloud.TagKind, key string) (severity cloud.Severity, truth string) {
	learned := d.evidence.Learned
	switch kind {
	case cloud.LabelTag:
		value, isLearned := learned.Labels[key]
		if isLearned && value != d.node.Labels[key] {
			return cloud.Warning, fmt.Sprintf("have the value %q", value)
		}
		if _, isPredicted := PredictedLabels(d.shape)[key]; !isLearned && !isPredicted {
			return cloud.Info, "do not all have that label when they start"
		}
	case cloud.TaintTag:
		for _, tagged := range d.node.Spec.Taints {
			if tagged.Key == key && !MayBeTemporary(key) && !slices.Contains(learned.Taints, tagged) {
				return cloud.Info, "do not all have that taint when they start"
			}
		}
	case cloud.ResourceTag:
		tagged := d.node.Status.Allocatable[corev1.ResourceName(key)]
		offered, isLearned := learned.Resources[corev1.ResourceName(key)]
		if !isLearned {
			// A device that is missing says only that its plugin is late or broken.
			if tagged.IsZero() || IsDevice(corev1.ResourceName(key)) {
				return cloud.Info, ""
			}
			return cloud.Info, "offer none"
		}
		// A mixed group is tagged for its smallest type, which may not have been seen yet.
		isForSmallerType := d.shape.Mixed && tagged.Cmp(offered) < 0
		distance := math.Abs(tagged.AsApproximateFloat64() - offered.AsApproximateFloat64())
		if distance > roundingShare*offered.AsApproximateFloat64() && !isForSmallerType {
			return cloud.Warning, "offer " + offered.String()
		}
	}
	return cloud.Info, ""
}
