package cluster

import (
	"fmt"
	"maps"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	nodesPath      = "/api/v1/nodes"
	podsPath       = "/api/v1/namespaces/default/pods"
	configMapsPath = "/api/v1/namespaces/kube-system/configmaps"
	// atOnce deletes pods without waiting for a kubelet to confirm.
	atOnce = "?gracePeriodSeconds=0"
)

// Node is a simulated machine's Node: 2 CPUs and 8 GiB.
type Node struct {
	Name, ProviderID string
	Labels           map[string]string
	Ready            bool
}

// AddNode registers a Node, as its kubelet would.
func (c *Cluster) AddNode(t testing.TB, node Node) {
	t.Helper()
	check(t, c.TryAddNode(node))
}

// TryAddNode is AddNode for any goroutine.
func (c *Cluster) TryAddNode(node Node) error {
	return c.Do(http.MethodPost, nodesPath, node.object(), nil)
}

func (n Node) object() *corev1.Node {
	labels := map[string]string{corev1.LabelHostname: n.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	maps.Copy(labels, n.Labels)
	size := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("2"),
		corev1.ResourceMemory: resource.MustParse("8Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: n.ProviderID},
		Status: corev1.NodeStatus{Capacity: size, Allocatable: size, Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()},
		}},
	}
	if !n.Ready {
		object.Status.Conditions[0].Status = corev1.ConditionFalse
		object.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}}
	}
	return object
}

func (c *Cluster) addControlPlaneNode(t testing.TB) {
	t.Helper()
	node := Node{Name: "control-plane", Ready: true}.object()
	node.Spec.Taints = []corev1.Taint{{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}}
	check(t, c.Do(http.MethodPost, nodesPath, node, nil))
}

// SetReady makes a NotReady Node ready, and then takes its taints off.
func (c *Cluster) SetReady(t testing.TB, name string) {
	t.Helper()
	const mergePatch = "application/merge-patch+json"
	_, err := c.send(http.MethodPatch, nodesPath+"/"+name+"/status", mergePatch, []byte(`{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`))
	check(t, err)
	_, err = c.send(http.MethodPatch, nodesPath+"/"+name, mergePatch, []byte(`{"spec":{"taints":null}}`))
	check(t, err)
}

// RemoveNode deletes a Node and replaces its pods, as the controllers would.
func (c *Cluster) RemoveNode(t testing.TB, name string) {
	t.Helper()
	check(t, c.Do(http.MethodDelete, nodesPath+"/"+name, nil, nil))
	var evicted corev1.PodList
	check(t, c.Do(http.MethodDelete, podsPath+atOnce+"&fieldSelector=spec.nodeName%3D"+name, nil, &evicted))
	for _, pod := range evicted.Items {
		c.AddPods(t, 1, pod.Spec.NodeSelector)
	}
}

// AddPods creates pods that each fill a Node. The selector may be nil.
func (c *Cluster) AddPods(t testing.TB, n int, selector map[string]string) {
	t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "work-"},
		Spec: corev1.PodSpec{NodeSelector: selector, Containers: []corev1.Container{{
			Name:      "work",
			Image:     "never-pulled",
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1500m")}},
		}}},
	}
	for range n {
		check(t, c.Do(http.MethodPost, podsPath, pod, nil))
	}
}

// Pending counts the pods of the default namespace that have no Node.
func (c *Cluster) Pending(t testing.TB) int {
	t.Helper()
	var pods corev1.PodList
	check(t, c.Do(http.MethodGet, podsPath+"?fieldSelector=spec.nodeName%3D", nil, &pods))
	return len(pods.Items)
}

// Prefer configures the priority expander: the first group named is tried first.
func (c *Cluster) Prefer(t testing.TB, groups ...string) {
	t.Helper()
	priorities := ""
	for i, group := range groups {
		priorities += fmt.Sprintf("%d: [%q]\n", len(groups)-i, "^"+group+"$")
	}
	check(t, c.Do(http.MethodPost, configMapsPath, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "cluster-autoscaler-priority-expander"},
		Data:       map[string]string{"priorities": priorities},
	}, nil))
}

// Reset removes what a test and its autoscaler leave behind, so that the next
// one can use the cluster. The autoscaler must have been killed.
func (c *Cluster) Reset(t testing.TB) {
	t.Helper()
	for _, collection := range []string{
		podsPath + atOnce,
		nodesPath + "?fieldSelector=metadata.name!%3Dcontrol-plane",
		configMapsPath + "?fieldSelector=metadata.name%3Dcluster-autoscaler-priority-expander",
		configMapsPath + "?fieldSelector=metadata.name%3Dcluster-autoscaler-status",
		leasesPath + "?fieldSelector=metadata.name%3D" + leaseName,
	} {
		check(t, c.Do(http.MethodDelete, collection, nil, nil))
	}
}
