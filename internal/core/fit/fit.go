// Package fit answers one question: could this pod run on a new Node of that group? It judges the node
// selector, the required node affinity, the taints and the requests, with Kubernetes' own helpers.
//
// The answer goes into words, events, metrics and waits. It never decides a write.
package fit

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// Essence returns the part of a pod that is judged, with its requests added up as the scheduler adds them.
// The replicas of one workload have the same essence.
func Essence(pod *corev1.Pod) corev1.PodSpec {
	essence := corev1.PodSpec{
		NodeSelector: pod.Spec.NodeSelector,
		Tolerations:  pod.Spec.Tolerations,
		Resources:    &corev1.ResourceRequirements{Requests: resource.PodRequests(pod, resource.PodResourcesOptions{})},
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		essence.Affinity = requiring(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	return essence
}

func requiring(selector *corev1.NodeSelector) *corev1.Affinity {
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: selector}}
}

// Needs are what a pod asks of a Node. They do not change, and are safe for concurrent use.
type Needs struct {
	essence corev1.PodSpec
	// labels is the selector and the affinity, parsed.
	labels nodeaffinity.RequiredNodeAffinity
	// requested names the resources that are asked for, in order.
	requested []corev1.ResourceName
}

// NeedsOf takes what Essence has returned.
func NeedsOf(essence corev1.PodSpec) *Needs {
	n := &Needs{essence: essence, labels: nodeaffinity.NewRequiredNodeAffinity(essence.NodeSelector, essence.Affinity)}
	for name, amount := range essence.Resources.Requests {
		if !amount.IsZero() {
			n.requested = append(n.requested, name)
		}
	}
	slices.Sort(n.requested)
	return n
}

// AsksFor reports whether the pod requests some of a resource.
func (n *Needs) AsksFor(name corev1.ResourceName) bool { return slices.Contains(n.requested, name) }

// Fits reports whether the pod could run on one of a group's templates. There is one for each zone.
func (n *Needs) Fits(templates []*corev1.Node) bool {
	return slices.ContainsFunc(templates, func(node *corev1.Node) bool {
		_, tainted := n.untolerated(node)
		return !tainted && len(n.short(node)) == 0 && matches(n.labels, node)
	})
}

// matches takes a term that cannot be parsed for one that matches nothing, as the scheduler does.
func matches(labels nodeaffinity.RequiredNodeAffinity, node *corev1.Node) bool {
	match, _ := labels.Match(node)
	return match
}

func (n *Needs) untolerated(node *corev1.Node) (taint corev1.Taint, found bool) {
	repels := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	// An API server that does not know the operators Lt and Gt admits no pod that has them.
	const comparisons = true
	return scheduling.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, n.essence.Tolerations, repels, comparisons)
}

// short names the resources of which the Node has less than the pod requests.
func (n *Needs) short(node *corev1.Node) (names []corev1.ResourceName) {
	for _, name := range n.requested {
		if offered := node.Status.Allocatable[name]; offered.Cmp(n.essence.Resources.Requests[name]) < 0 {
			names = append(names, name)
		}
	}
	return names
}

// Devices names the extended resources of which a Node offers any, in order. A kubelet does not count
// those itself, so they appear only once a plugin runs.
func Devices(allocatable corev1.ResourceList) (names []corev1.ResourceName) {
	for _, name := range slices.Sorted(maps.Keys(allocatable)) {
		extended := strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
		if amount := allocatable[name]; extended && !amount.IsZero() {
			names = append(names, name)
		}
	}
	return names
}
