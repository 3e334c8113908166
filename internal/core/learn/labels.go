package learn

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
)

var (
	// aboutMachine, aboutZone and aboutType match the keys of labels that follow those. A group with one Node cannot show that they differ.
	aboutMachine = regexp.MustCompile(`(?i)hostname|instance-?id|^topology\.k8s\.aws/network-node`)
	aboutZone    = regexp.MustCompile(`(?i)zone|eniConfig|subnet`)
	aboutType    = regexp.MustCompile(`(?i)instance-(type|family|size|cpu|memory)|/sku-|/arch$`)
)

// isDiscovered is true of the labels by which an add-on describes the hardware, some time after the Node is Ready.
func isDiscovered(key string) bool {
	if fact, isAboutGPU := strings.CutPrefix(key, "nvidia.com/gpu."); isAboutGPU {
		return slices.Contains([]string{"present", "product", "family", "memory", "count", "replicas", "compute.major", "compute.minor"}, fact)
	}
	return strings.HasPrefix(key, "feature.node.kubernetes.io/")
}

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
		if r.allows(node, key, value) {
			labels[key] = value
		}
	}
	return labels
}

func (r labelRules) allows(node *corev1.Node, key, value string) bool {
	_, isPredicted := r.predicted[key]
	return !isPredicted && !r.differs(node, key, value)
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
		return aboutType.MatchString(key) || isDiscovered(key) || repeats(corev1.LabelInstanceTypeStable)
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
			return !isDiscovered(key)
		}
		return otherValue != value
	})
}

// addDiscovered adds those of the Node's discovered labels that are not known yet.
func (r labelRules) addDiscovered(labels map[string]string, node *corev1.Node) {
	for key, value := range node.Labels {
		if _, has := labels[key]; !has && isDiscovered(key) && r.allows(node, key, value) {
			labels[key] = value
		}
	}
}
