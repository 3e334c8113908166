package camodel

import (
	"context"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/scaleshim/scaleshim/internal/drive/mirror"
)

const (
	// PoolLabel is the label that holds a Node's Pool. A group's template needs it too, or no pod of that pool fits.
	PoolLabel = "pool"
	// GPU is the resource that a Node with a GPU offers.
	GPU = "nvidia.com/gpu"
)

// View is the Cluster as scaleshim watches it. It has no delay.
func (c *Cluster) View() mirror.Source { return view{c} }

type view struct{ *Cluster }

// watcher is one mirror, and what it has been told.
type watcher struct {
	mirror *mirror.Mirror
	nodes  map[string]Node
	pods   map[int]bool
}

func (v view) Watch(ctx context.Context, m *mirror.Mirror) {
	w := &watcher{mirror: m}
	v.change(func() { v.watchers = append(v.watchers, w) })
	m.SetLoaded()
	<-ctx.Done()
	v.change(func() { v.watchers = slices.DeleteFunc(v.watchers, func(other *watcher) bool { return other == w }) })
}

// follow tells the mirror what has changed. It runs under the Cluster's lock.
func (w *watcher) follow(c *Cluster) {
	nodes := make(map[string]Node, len(c.nodes))
	for _, node := range c.nodes {
		nodes[node.Name] = node
		if w.nodes[node.Name] != node {
			w.mirror.SetNode(mirror.TrimNode(node.object()))
		}
	}
	for name := range w.nodes {
		if _, exists := nodes[name]; !exists {
			w.mirror.DeleteNode(name)
		}
	}
	pods := make(map[int]bool)
	for _, p := range c.pods {
		if p.node != "" {
			continue
		}
		pods[p.serial] = true
		if !w.pods[p.serial] {
			w.mirror.SetPod(mirror.TrimPod(p.object()))
		}
	}
	for serial := range w.pods {
		if !pods[serial] {
			w.mirror.DeletePod(metav1.NamespaceDefault, podName(serial))
		}
	}
	w.nodes = nodes
	w.pods = pods
	w.mirror.SetAutoscalerStatus(c.status)
}

func (n Node) object() *corev1.Node {
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionFalse}
	if n.Ready {
		ready.Status = corev1.ConditionTrue
	}
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: n.Name, UID: types.UID(strconv.Itoa(n.uid)), CreationTimestamp: metav1.NewTime(n.Created),
			Labels: map[string]string{PoolLabel: n.Pool},
		},
		Spec:   corev1.NodeSpec{ProviderID: n.ProviderID},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{ready}},
	}
	if n.Tainted {
		object.Spec.Taints = []corev1.Taint{{Key: mirror.DeletionTaint, Effect: corev1.TaintEffectNoSchedule}}
	}
	if n.HasGPU {
		object.Status.Allocatable = corev1.ResourceList{GPU: resource.MustParse("1")}
	}
	return object
}

// PoolOf returns the pool that a pod selects, by the pod's name in the View.
func (c *Cluster) PoolOf(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pods {
		if podName(p.serial) == name {
			return p.pool
		}
	}
	return ""
}

func podName(serial int) string { return "work-" + strconv.Itoa(serial) }

func (p pod) object() *corev1.Pod {
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1500m")}
	if p.needsGPU {
		requests[GPU] = resource.MustParse("1")
	}
	object := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: podName(p.serial), UID: types.UID(strconv.Itoa(p.serial))},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}},
	}
	if p.pool != "" {
		object.Spec.NodeSelector = map[string]string{PoolLabel: p.pool}
	}
	return object
}

// writeStatus stands for the status ConfigMap.
func (a *Autoscaler) writeStatus(now time.Time, groups []*group, health mirror.Health) {
	status := &mirror.AutoscalerStatus{At: now, Health: health, Groups: make(map[string]mirror.GroupStatus, len(groups))}
	for _, g := range groups {
		switch {
		case a.scalingUp(g):
			status.Groups[g.id] = mirror.GroupStatus{State: mirror.Growing}
		case !g.healthy():
			status.Groups[g.id] = mirror.GroupStatus{State: mirror.Unhealthy}
		case g.backoff.holds(now):
			status.Groups[g.id] = mirror.GroupStatus{State: mirror.BackedOff, Code: g.backoff.code}
		default:
			status.Groups[g.id] = mirror.GroupStatus{State: mirror.Idle}
		}
	}
	c := a.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status = status
	for _, w := range c.watchers {
		w.mirror.SetAutoscalerStatus(status)
	}
}
