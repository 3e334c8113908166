package mirror

import (
	"slices"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/scaleshim/scaleshim/internal/core/fit"
)

// DeletionTaint is the key of the taint that the autoscaler puts on a Node before it removes it.
const DeletionTaint = "ToBeDeletedByClusterAutoscaler"

// Node is what is kept of a Kubernetes Node. It does not change.
type Node struct {
	Name, UID, ProviderID string
	Cordoned              bool
	// Created is on the API server's clock.
	Created time.Time
	// NotReady is why the autoscaler would not count the Node as ready, or empty.
	NotReady string
	Taints   []corev1.Taint
	// Devices are the extended resources that it offers.
	Devices []corev1.ResourceName

	// Thousands of Nodes have nearly the same of these, and share them. A label is a key and its value,
	// and resources is a NodeStatus with the capacity and the allocatable, encoded.
	labels    []unique.Handle[[2]string]
	resources unique.Handle[string]
}

// TrimNode keeps no reference to the object.
func TrimNode(object *corev1.Node) *Node {
	node := &Node{
		Name: object.Name, UID: string(object.UID), Cordoned: object.Spec.Unschedulable,
		ProviderID: object.Spec.ProviderID, Created: object.CreationTimestamp.Time,
		NotReady: whyNotReady(object), Taints: slices.Clone(object.Spec.Taints), Devices: fit.Devices(object.Status.Allocatable),
		resources: encode(&corev1.NodeStatus{Capacity: object.Status.Capacity, Allocatable: object.Status.Allocatable}),
		labels:    make([]unique.Handle[[2]string], 0, len(object.Labels)),
	}
	for key, value := range object.Labels {
		// No two Nodes share that one, and no template can use it.
		if key != corev1.LabelHostname {
			node.labels = append(node.labels, unique.Make([2]string{key, value}))
		}
	}
	return node
}

// whyNotReady follows the autoscaler, which also goes by two other conditions and by taints.
func whyNotReady(node *corev1.Node) string {
	reported := false
	for _, condition := range node.Status.Conditions {
		isTrue := condition.Status == corev1.ConditionTrue
		switch condition.Type {
		case corev1.NodeReady:
			if !isTrue {
				return "is NotReady"
			}
			reported = true
		case corev1.NodeDiskPressure, corev1.NodeNetworkUnavailable:
			if isTrue {
				return "has the condition " + string(condition.Type)
			}
		}
	}
	if !reported {
		return "is NotReady"
	}
	for _, taint := range node.Spec.Taints {
		if meansNotReady(taint.Key) {
			return "has the taint " + taint.Key
		}
	}
	return ""
}

func meansNotReady(taint string) bool {
	switch taint {
	case corev1.TaintNodeNotReady, corev1.TaintNodeDiskPressure, corev1.TaintNodeNetworkUnavailable:
		return true
	}
	domain, _, _ := strings.Cut(taint, "/")
	return domain == "startup-taint.cluster-autoscaler.kubernetes.io" || domain == "ignore-taint.cluster-autoscaler.kubernetes.io"
}

// IsBeingDeleted reports whether the Node has DeletionTaint.
func (n *Node) IsBeingDeleted() bool {
	return slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return taint.Key == DeletionTaint })
}

// Object returns a new Kubernetes Node with the name, the creation time, the provider ID, the labels,
// the cordon, the taints and the resources.
func (n *Node) Object() *corev1.Node {
	labels := make(map[string]string, len(n.labels))
	for _, label := range n.labels {
		labels[label.Value()[0]] = label.Value()[1]
	}
	var status corev1.NodeStatus
	if n.resources != (unique.Handle[string]{}) {
		_ = status.Unmarshal([]byte(n.resources.Value())) // TrimNode has encoded it.
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, CreationTimestamp: metav1.NewTime(n.Created), Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: n.ProviderID, Unschedulable: n.Cordoned, Taints: slices.Clone(n.Taints)},
		Status:     status,
	}
}
