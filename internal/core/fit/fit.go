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
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// Essence returns the parts of a pod that are judged: where it may run, and its requests, added up as the
// scheduler adds them. The replicas of one workload have the same of both.
func Essence(pod *corev1.Pod) (placement corev1.PodSpec, requests corev1.ResourceList) {
	placement = corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		placement.Affinity = requiring(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	return placement, podresource.PodRequests(pod, podresource.PodResourcesOptions{})
}

func requiring(selector *corev1.NodeSelector) *corev1.Affinity {
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: selector}}
}

// Placement is where a pod may run. Pods of any size can share one.
type Placement struct {
	selector    map[string]string
	affinity    *corev1.Affinity
	tolerations []corev1.Toleration
	// labels is the selector and the affinity, parsed.
	labels nodeaffinity.RequiredNodeAffinity
}

// PlacementOf takes what Essence has returned.
func PlacementOf(spec corev1.PodSpec) *Placement {
	return &Placement{
		selector: spec.NodeSelector, affinity: spec.Affinity, tolerations: spec.Tolerations,
		labels: nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity),
	}
}

// Needs are what a pod asks of a Node. They do not change, and are safe for concurrent use.
type Needs struct {
	*Placement
	// requests are in order of name, and none is zero.
	requests []request
}

type request struct {
	name   corev1.ResourceName
	amount resource.Quantity
}

// NeedsOf takes the requests that Essence has returned.
func NeedsOf(placement *Placement, requests corev1.ResourceList) *Needs {
	n := &Needs{Placement: placement, requests: make([]request, 0, len(requests))}
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if amount := requests[name]; !amount.IsZero() {
			n.requests = append(n.requests, request{name, amount})
		}
	}
	return n
}

// AsksFor reports whether the pod requests some of a resource.
func (n *Needs) AsksFor(name corev1.ResourceName) bool {
	return slices.ContainsFunc(n.requests, func(r request) bool { return r.name == name })
}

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
	return scheduling.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, n.tolerations, repels, comparisons)
}

// short returns the requests of which the Node has too little.
func (n *Needs) short(node *corev1.Node) (unmet []request) {
	for _, r := range n.requests {
		if offered := node.Status.Allocatable[r.name]; offered.Cmp(r.amount) < 0 {
			unmet = append(unmet, r)
		}
	}
	return unmet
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
