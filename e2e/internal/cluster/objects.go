package cluster

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	nodesPath      = "/api/v1/nodes"
	csiNodesPath   = "/apis/storage.k8s.io/v1/csinodes"
	eventsPath     = "/api/v1/namespaces/default/events"
	podsPath       = "/api/v1/namespaces/default/pods"
	configMapsPath = "/api/v1/namespaces/kube-system/configmaps"
	gpu            = "nvidia.com/gpu"
	// atOnce deletes pods without waiting for a kubelet to confirm.
	atOnce = "?gracePeriodSeconds=0"
)

var notReady = corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}

// Node is a simulated machine's Node: 2 CPUs and 8 GiB.
type Node struct {
	Name, ProviderID string
	Labels           map[string]string
	Ready, HasGPU    bool
}

// AddNode registers a Node, as its kubelet would.
func (c *Cluster) AddNode(t testing.TB, node Node) {
	t.Helper()
	check(t, c.TryAddNode(node))
}

// TryAddNode is AddNode for any goroutine.
func (c *Cluster) TryAddNode(node Node) error {
	return c.register(node.object())
}

// register makes the CSINode first, as a kubelet does before its Node is Ready. An autoscaler with
// --enable-csi-node-aware-scheduling needs one for each Node.
func (c *Cluster) register(node *corev1.Node) error {
	csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
	if err := c.Do(http.MethodPost, csiNodesPath, csiNode, nil); err != nil && !strings.Contains(err.Error(), string(metav1.StatusReasonAlreadyExists)) {
		return err
	}
	return c.Do(http.MethodPost, nodesPath, node, nil)
}

// OfferGPU does what a device plugin would.
func (c *Cluster) OfferGPU(t testing.TB, name string) {
	t.Helper()
	patch := fmt.Appendf(nil, `{"status":{"capacity":{%[1]q:"1"},"allocatable":{%[1]q:"1"}}}`, gpu)
	_, err := c.send(http.MethodPatch, nodesPath+"/"+name+"/status", "application/merge-patch+json", patch)
	check(t, err)
}

func (n Node) object() *corev1.Node {
	labels := map[string]string{corev1.LabelHostname: n.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	maps.Copy(labels, n.Labels)
	size := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("2"),
		corev1.ResourceMemory: resource.MustParse("8Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	if n.HasGPU {
		size[gpu] = resource.MustParse("1")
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
		object.Spec.Taints = []corev1.Taint{notReady}
	}
	return object
}

func (c *Cluster) addControlPlaneNode(t testing.TB) {
	t.Helper()
	node := Node{Name: "control-plane", Ready: true}.object()
	node.Spec.Taints = []corev1.Taint{{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}}
	check(t, c.register(node))
}

// SetReady makes a NotReady Node ready, and then takes the not-ready taint off.
func (c *Cluster) SetReady(t testing.TB, name string) {
	t.Helper()
	check(t, c.setReadyCondition(name, corev1.ConditionTrue))
	check(t, c.setNotReadyTaint(name, false))
}

// SetNotReady does the opposite. The taint comes first, since the shim may delete a Node
// as soon as it is NotReady.
func (c *Cluster) SetNotReady(t testing.TB, name string) {
	t.Helper()
	check(t, c.setNotReadyTaint(name, true))
	check(t, c.setReadyCondition(name, corev1.ConditionFalse))
}

func (c *Cluster) setReadyCondition(name string, status corev1.ConditionStatus) error {
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":%q}]}}`, status)
	_, err := c.send(http.MethodPatch, nodesPath+"/"+name+"/status", "application/merge-patch+json", patch)
	return err
}

// setNotReadyTaint tries again if it fails, since the autoscaler edits the same list.
func (c *Cluster) setNotReadyTaint(name string, on bool) (err error) {
	for range 5 {
		var node corev1.Node
		if err := c.Do(http.MethodGet, nodesPath+"/"+name, nil, &node); err != nil {
			return err
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == notReady.Key })
		if on {
			node.Spec.Taints = append(node.Spec.Taints, notReady)
		}
		if err = c.Do(http.MethodPut, nodesPath+"/"+name, &node, nil); err == nil {
			break
		}
	}
	return err
}

// NodeNames lists the Nodes.
func (c *Cluster) NodeNames(t testing.TB) (names []string) {
	t.Helper()
	var nodes corev1.NodeList
	check(t, c.Do(http.MethodGet, nodesPath, nil, &nodes))
	for _, node := range nodes.Items {
		names = append(names, node.Name)
	}
	return names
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
	c.addPods(t, n, selector, nil)
}

// AddGPUPods is AddPods for pods that need a GPU.
func (c *Cluster) AddGPUPods(t testing.TB, n int, selector map[string]string) {
	t.Helper()
	c.addPods(t, n, selector, corev1.ResourceList{gpu: resource.MustParse("1")})
}

func (c *Cluster) addPods(t testing.TB, n int, selector map[string]string, limits corev1.ResourceList) {
	t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "work-"},
		Spec: corev1.PodSpec{NodeSelector: selector, Containers: []corev1.Container{{
			Name:      "work",
			Image:     "never-pulled",
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1500m")}, Limits: limits},
		}}},
	}
	for range n {
		check(t, c.Do(http.MethodPost, podsPath, pod, nil))
	}
}

// PodEvent is an event, with the node selector of its pod.
type PodEvent struct {
	Selector map[string]string
	Message  string
}

// PodEvents returns the events that a component has put on the pods of the default namespace.
func (c *Cluster) PodEvents(t testing.TB, component string) (found []PodEvent) {
	t.Helper()
	var events corev1.EventList
	check(t, c.Do(http.MethodGet, eventsPath+"?fieldSelector=source%3D"+component, nil, &events))
	for _, event := range events.Items {
		var pod corev1.Pod
		check(t, c.Do(http.MethodGet, podsPath+"/"+event.InvolvedObject.Name, nil, &pod))
		found = append(found, PodEvent{Selector: pod.Spec.NodeSelector, Message: event.Message})
	}
	return found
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
		eventsPath + "?fieldSelector=source%3Dscaleshim",
		nodesPath + "?fieldSelector=metadata.name!%3Dcontrol-plane",
		configMapsPath + "?fieldSelector=metadata.name%3Dcluster-autoscaler-priority-expander",
		configMapsPath + "?fieldSelector=metadata.name%3Dcluster-autoscaler-status",
		leasesPath + "?fieldSelector=metadata.name%3D" + leaseName,
	} {
		check(t, c.Do(http.MethodDelete, collection, nil, nil))
	}
}
