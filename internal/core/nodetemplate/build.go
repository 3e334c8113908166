// Package nodetemplate predicts the Node that a group's next machine would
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

// Build returns the Node for a group, and a finding for each tag that it could
// not use and each guess that no tag settles. From weakest to strongest, its sources
// are the well-known labels, the shape, the group's tags and the shape's overrides.
// The same input always gives the same Node.
func Build(group cloud.Group, shape cloud.Shape) (*corev1.Node, []cloud.Finding, error) {
	node := baseNode(group.ID, shape)
	set, findings := applyAll(node, slices.Concat(group.Tags, shape.Overrides))
	if capacity := node.Status.Capacity; capacity.Cpu().IsZero() || capacity.Memory().IsZero() {
		return nil, findings, ErrNoSize
	}
	aboutTaints := leaveOffStartupTaints(node, group.Tags, shape.Overrides)
	aboutDevices := followDevicePlugins(node, shape, set)
	node.Status.Allocatable = allocatable(node.Status.Capacity, shape.Reserved, set)
	return node, slices.Concat(findings, aboutTaints, aboutDevices, openGuesses(node, shape.Guesses, set)), nil
}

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
