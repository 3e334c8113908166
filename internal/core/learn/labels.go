package learn

import (
	"maps"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
)

var (
	// discovered matches the labels by which an add-on describes the hardware, some time after the Node is Ready.
	discovered = regexp.MustCompile(`^(feature\.node\.kubernetes\.io/.+|nvidia\.com/gpu\.(present|product|family|memory|count|replicas|compute\..+))$`)
	// aboutMachine, aboutZone and aboutType match the keys of labels that follow those. A group with one Node cannot show that they differ.
	aboutMachine = regexp.MustCompile(`(?i)hostname|instance-?id|^topology\.k8s\.aws/network-node`)
	aboutZone    = regexp.MustCompile(`(?i)zone|eniConfig|subnet`)
	aboutType    = regexp.MustCompile(`(?i)instance-(type|family|size|cpu|memory)|/sku-|/arch$`)
)

// labelRules say which of a Node's labels the group's next Node will have too.
type labelRules struct {
	predicted         map[string]string
	spansZones, mixed bool
}

func newLabelRules(shape cloud.Shape) labelRules {
	return labelRules{predicted: nodetemplate.PredictedLabels(shape), spansZones: len(shape.OtherZones) > 0, mixed: shape.Mixed}
}

// of returns the Node's labels that can be learned.
func (r labelRules) of(node *corev1.Node) map[string]string {
	labels := map[string]string{}
	for key, value := range node.Labels {
		if _, isPredicted := r.predicted[key]; !isPredicted && !r.differs(node, key, value) {
			labels[key] = value
		}
	}
	return labels
}

// differs reports whether a label follows something that differs between the group's Nodes.
func (r labelRules) differs(node *corev1.Node, key, value string) bool {
	repeats := func(label string) bool { return value != "" && value == node.Labels[label] }
	// A provider ID ends in the machine's name. In a scale set that is a small number, which any label may have by chance.
	const shortestName = 8
	namesMachine := value == node.Name || (len(value) >= shortestName && strings.HasSuffix(node.Spec.ProviderID, "/"+value))
	switch {
	case aboutMachine.MatchString(key), namesMachine:
		return true
	case r.spansZones && (aboutZone.MatchString(key) || repeats(corev1.LabelTopologyZone)):
		return true
	case r.mixed:
		return aboutType.MatchString(key) || discovered.MatchString(key) || repeats(corev1.LabelInstanceTypeStable)
	}
	return false
}

// sharedBy takes at least one Node.
func (r labelRules) sharedBy(nodes []*sighting) map[string]string {
	shared := r.of(nodes[0].State.Object())
	for _, s := range nodes[1:] {
		keepShared(shared, s.State.Object().Labels)
	}
	return shared
}

// keepShared removes the labels that the other Node lacks, but for those that it has yet to get.
func keepShared(labels, other map[string]string) {
	maps.DeleteFunc(labels, func(key, value string) bool {
		otherValue, has := other[key]
		if !has {
			return !discovered.MatchString(key)
		}
		return otherValue != value
	})
}

func addDiscovered(labels, from map[string]string) {
	for key, value := range from {
		if _, has := labels[key]; !has && discovered.MatchString(key) {
			labels[key] = value
		}
	}
}
