package nodetemplate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
)

// inEachZone returns a Node for each zone in which the machine may start. A tag that names
// a zone rules out the others.
func inEachZone(first *draft) (nodes []*corev1.Node) {
	for _, zone := range first.shape.OtherZones {
		moved := first.shape
		moved.Zone = zone.Name
		moved.Labels = slices.Concat(moved.Labels, zone.Labels)
		other, _ := newDraft(first.group, moved, first.evidence) // It has the size of the first, so it cannot fail.
		if isIn(other.node, zone) {
			nodes = append(nodes, other.node)
		}
	}
	if len(nodes) == 0 || isIn(first.node, firstZone(first.shape)) {
		nodes = slices.Insert(nodes, 0, first.node)
	}
	return nodes
}

// firstZone has those of the shape's labels that another zone replaces.
func firstZone(shape cloud.Shape) cloud.Zone {
	zone := cloud.Zone{Name: shape.Zone}
	for _, label := range shape.Labels {
		if slices.ContainsFunc(shape.OtherZones[0].Labels, func(other cloud.Label) bool { return other.Key == label.Key }) {
			zone.Labels = append(zone.Labels, label)
		}
	}
	return zone
}

func isIn(node *corev1.Node, zone cloud.Zone) bool {
	overridden := func(label cloud.Label) bool { return node.Labels[label.Key] != label.Value }
	return node.Labels[corev1.LabelTopologyZone] == zone.Name && !slices.ContainsFunc(zone.Labels, overridden)
}
