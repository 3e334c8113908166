package learn

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
)

// lastingTaints leaves out those that the Node may have for only a part of its life.
func lastingTaints(node *corev1.Node) (taints []corev1.Taint) {
	for _, taint := range node.Spec.Taints {
		if !nodetemplate.MayBeTemporary(taint.Key) {
			taints = append(taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	return taints
}

// keepOn removes the taints that the Node lacks.
func keepOn(taints []corev1.Taint, node *corev1.Node) []corev1.Taint {
	return slices.DeleteFunc(taints, func(taint corev1.Taint) bool {
		return !slices.ContainsFunc(node.Spec.Taints, func(own corev1.Taint) bool { return own.MatchTaint(&taint) && own.Value == taint.Value })
	})
}

// sharedTaints removes the taints that any of the Nodes lacks.
func sharedTaints(taints []corev1.Taint, nodes []*sighting) []corev1.Taint {
	for _, s := range nodes {
		if len(taints) > 0 {
			taints = keepOn(taints, s.State.Object())
		}
	}
	return taints
}

func namesTaint(tags []cloud.Tag, taint corev1.Taint) bool {
	return slices.ContainsFunc(tags, func(tag cloud.Tag) bool {
		return tag.Kind == cloud.TaintTag && strings.TrimSpace(tag.Key) == taint.Key
	})
}
