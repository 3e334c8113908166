package nodetemplate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
)

// BuildZones is Build for each zone in which the machine may start. A tag that names
// a zone rules out the others.
func BuildZones(group cloud.Group, shape cloud.Shape) ([]*corev1.Node, []cloud.Finding, error) {
	first, findings, err := Build(group, shape)
	if err != nil {
		return nil, findings, err
	}
	var nodes []*corev1.Node
	for _, zone := range shape.OtherZones {
		moved := shape
		moved.Zone, moved.Labels = zone.Name, slices.Concat(shape.Labels, zone.Labels)
		node, _, err := Build(group, moved)
		if err != nil {
			return nil, findings, err
		}
		if isIn(node, zone) {
			nodes = append(nodes, node)
		}
	}
	if len(nodes) == 0 || isIn(first, firstZone(shape)) {
		nodes = slices.Insert(nodes, 0, first)
	}
	return nodes, findings, nil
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
