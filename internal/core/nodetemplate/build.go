// Package nodetemplate describes the Node that a group's next machine would
// become, and reads the group's option tags. It serves every cloud.
package nodetemplate

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	// defaultPods is the kubelet's default, which a "pods" resource tag replaces.
	defaultPods = 110
	nvidiaGPU   = "nvidia.com/gpu"
)

// ErrNoSize means that neither the shape nor the tags give the machine's size.
var ErrNoSize = errors.New("the machine's cpu and memory are unknown")

// Evidence is what the cluster has told of a group.
type Evidence struct {
	// Watched says that scaleshim sees the Nodes, so that it learns from them and waits for their devices.
	Watched bool
	Learned Learned
}

// Template is what a group offers to pods.
type Template struct {
	// Nodes has one for each zone in which the machine may start.
	Nodes []*corev1.Node
	// Parts describe the first of those.
	Parts []Part
	// Findings name each tag that cannot be used or that real Nodes contradict, and each guess that nothing settles.
	Findings []cloud.Finding
}

// Compose returns a group's template. From weakest to strongest, its sources are the well-known labels,
// the shape, what real Nodes have shown, the group's tags and the shape's overrides. The same input always
// gives the same Nodes. With an error it still returns the findings.
func Compose(group cloud.Group, shape cloud.Shape, evidence Evidence) (Template, error) {
	first, err := newDraft(group, shape, evidence)
	if err != nil {
		return Template{Findings: first.findings}, err
	}
	return Template{Nodes: inEachZone(first), Parts: first.parts(), Findings: first.findings}, nil
}

// Build is Compose for the first zone of a group whose Nodes are not watched.
func Build(group cloud.Group, shape cloud.Shape) (*corev1.Node, []cloud.Finding, error) {
	d, err := newDraft(group, shape, Evidence{})
	if err != nil {
		return nil, d.findings, err
	}
	return d.node, d.findings, nil
}

// draft is the Node of one zone, with what it was made from.
type draft struct {
	group    cloud.Group
	shape    cloud.Shape
	evidence Evidence

	node *corev1.Node
	// expected, learned and tagged say what each source has set. tagged includes the shape's overrides.
	expected, learned, tagged settings
	findings                  []cloud.Finding
}

func newDraft(group cloud.Group, shape cloud.Shape, evidence Evidence) (*draft, error) {
	d := &draft{group: group, shape: shape, evidence: evidence, node: baseNode(group.ID, shape), learned: settings{}}
	d.applyLearnedLabels()
	d.applyExpected()
	d.tagged, d.findings = applyAll(d.node, d.tags())
	d.advise(leaveOffStartupTaints(d.node, group.Tags, shape.Overrides))
	d.applyLearnedTaints()

	d.advise(d.followDevicePlugins())
	d.node.Status.Allocatable = allocatable(d.node.Status.Capacity, shape.Reserved, d.tagged)
	d.applyLearnedResources()
	if capacity := d.node.Status.Capacity; capacity.Cpu().IsZero() || capacity.Memory().IsZero() {
		return d, ErrNoSize
	}
	d.advise(d.contradictedTags())
	d.advise(d.openGuesses())
	return d, nil
}

func (d *draft) tags() []cloud.Tag { return slices.Concat(d.group.Tags, d.shape.Overrides) }

func (d *draft) advise(findings []cloud.Finding) { d.findings = append(d.findings, findings...) }

// applyExpected adds what the launch settings suggest, unless a Node of those settings has shown better.
func (d *draft) applyExpected() {
	if d.evidence.Learned.IsCurrent() {
		return
	}
	// A guess must not keep the group from growing. A well-known start-up taint is taken off later, with advice.
	expected := slices.DeleteFunc(slices.Clone(d.shape.Expected), func(tag cloud.Tag) bool {
		return tag.Kind == cloud.TaintTag && MayBeTemporary(tag.Key) && !startupTaint.MatchString(tag.Key)
	})
	d.expected, _ = applyAll(d.node, expected) // They are no tags, so there is nothing for the user to correct.
}

// PredictedLabels are those that the shape sets. They are never learned.
func PredictedLabels(shape cloud.Shape) map[string]string { return baseNode("", shape).Labels }

// Name is the name and the hostname of a group's Node.
func Name(groupID string) string {
	// A group's name need not be a valid label value, and the hostname has to be.
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(groupID))
	return fmt.Sprintf("template-%016x", hash.Sum64())
}

func baseNode(groupID string, shape cloud.Shape) *corev1.Node {
	name := Name(groupID)
	labels := map[string]string{
		corev1.LabelHostname:   name,
		corev1.LabelArchStable: "amd64",
		corev1.LabelOSStable:   "linux",
	}
	for key, value := range map[string]string{
		corev1.LabelArchStable:         shape.Arch,
		corev1.LabelOSStable:           shape.OS,
		corev1.LabelInstanceTypeStable: shape.InstanceType,
		corev1.LabelTopologyRegion:     shape.Region,
		corev1.LabelTopologyZone:       shape.Zone,
	} {
		if value != "" {
			labels[key] = value
		}
	}
	for _, label := range shape.Labels {
		labels[label.Key] = label.Value
	}

	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Status: corev1.NodeStatus{
			Capacity:   baseCapacity(shape),
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

func baseCapacity(shape cloud.Shape) corev1.ResourceList {
	capacity := corev1.ResourceList{
		corev1.ResourcePods:   *resource.NewQuantity(cmp.Or(shape.Pods, defaultPods), resource.DecimalSI),
		corev1.ResourceCPU:    *resource.NewQuantity(shape.CPUs, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(shape.MemoryBytes, resource.BinarySI),
		nvidiaGPU:             *resource.NewQuantity(0, resource.DecimalSI),
	}
	if shape.EphemeralBytes > 0 {
		capacity[corev1.ResourceEphemeralStorage] = *resource.NewQuantity(shape.EphemeralBytes, resource.BinarySI)
	}
	for _, device := range shape.Devices {
		capacity[corev1.ResourceName(device.Resource)] = *resource.NewQuantity(device.Count, resource.DecimalSI)
	}
	return capacity
}
