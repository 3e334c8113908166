package nodetemplate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/scaleshim/scaleshim/cloud"
)

// Learned is what a group's real Nodes have in common. Package learn has the rules by which it comes about.
type Learned struct {
	// Labels may be those of earlier launch settings. Taints and Resources never are.
	Labels map[string]string
	Taints []corev1.Taint
	// Resources are allocatable, and none is zero.
	Resources corev1.ResourceList
}

// IsCurrent reports whether a Node of the current launch settings has been seen.
func (l Learned) IsCurrent() bool { return len(l.Resources) > 0 }

// applyLearnedLabels runs first, so that the Node has only the predicted labels.
func (d *draft) applyLearnedLabels() {
	for key, value := range d.evidence.Learned.Labels {
		if _, isPredicted := d.node.Labels[key]; !isPredicted {
			d.node.Labels[key] = value
			d.learned[setting{cloud.LabelTag, key}] = true
		}
	}
}

func (d *draft) applyLearnedTaints() {
	for _, taint := range d.evidence.Learned.Taints {
		if !slices.ContainsFunc(d.node.Spec.Taints, func(tagged corev1.Taint) bool { return tagged.MatchTaint(&taint) }) {
			d.node.Spec.Taints = append(d.node.Spec.Taints, taint)
			d.learned[setting{cloud.TaintTag, taint.Key}] = true
		}
	}
}

func (d *draft) applyLearnedResources() {
	status := &d.node.Status
	for name, amount := range d.evidence.Learned.Resources {
		about := setting{cloud.ResourceTag, string(name)}
		if d.tagged[about] || !d.outranksPrediction(name, amount) {
			continue
		}
		d.learned[about] = true
		status.Allocatable[name] = amount
		// The capacity of what has reservations stays the machine's size, by which it is priced.
		hasReservations := name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage
		if !hasReservations || amount.Cmp(status.Capacity[name]) > 0 {
			status.Capacity[name] = amount
		}
	}
}

// outranksPrediction reports whether an amount that real Nodes offer holds for the next one too.
func (d *draft) outranksPrediction(name corev1.ResourceName, amount resource.Quantity) bool {
	predicted := d.node.Status.Allocatable[name]
	switch {
	case IsDevice(name) && amount.Cmp(predicted) < 0:
		// The plugin is broken, or has not finished. The hardware is there.
		return false
	case accelerators.MatchString(string(name)), autoscalerGPUs.MatchString(string(name)):
		// The Nodes so far may be of the types that have more.
		return !d.shape.MixedDevices
	case name == corev1.ResourceCPU, name == corev1.ResourceMemory:
		// The prediction is for the smallest type, which may not have been seen yet.
		return !d.shape.Mixed || predicted.IsZero() || amount.Cmp(predicted) <= 0
	}
	return true
}
