// Package kubeview watches a cluster for a mirror.Mirror: the Nodes, the pods that have none, the devices
// of DRA drivers, the CSI drivers, and the autoscaler's status ConfigMap. It only reads, and needs no permission that the
// autoscaler's own role lacks.
package kubeview

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/scaleshim/scaleshim/internal/drive/mirror"
)

// unscheduled selects the pods that wait for a Node.
const unscheduled = "spec.nodeName=,status.phase!=Succeeded,status.phase!=Failed"

// Cluster is a mirror.Source. It opens no connection until it is watched.
type Cluster struct {
	core, devices, storage *rest.RESTClient
	// statuses are the places in which the autoscaler's status may be, the likeliest first.
	statuses []types.NamespacedName
}

// New takes what ParseStatusName has returned.
func New(config *rest.Config, statuses []types.NamespacedName) (*Cluster, error) {
	core, err := newClient(config, "/api", corev1.SchemeGroupVersion, corev1.AddToScheme)
	if err != nil {
		return nil, err
	}
	devices, err := newClient(config, "/apis", resourcev1.SchemeGroupVersion, resourcev1.AddToScheme)
	if err != nil {
		return nil, err
	}
	storage, err := newClient(config, "/apis", storagev1.SchemeGroupVersion, storagev1.AddToScheme)
	if err != nil {
		return nil, err
	}
	return &Cluster{core: core, devices: devices, storage: storage, statuses: statuses}, nil
}

func newClient(config *rest.Config, path string, version schema.GroupVersion, addTypes func(*runtime.Scheme) error) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	if err := addTypes(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath = path
	config.GroupVersion = &version
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.Timeout = 0 // It would end each watch.
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("making a client for the cluster: %w", err)
	}
	return client, nil
}

// Watch implements mirror.Source.
func (c *Cluster) Watch(ctx context.Context, m *mirror.Mirror) {
	nodes := feed[*corev1.Node, *mirror.Node]{
		client: c.core, resource: "nodes", example: &corev1.Node{},
		trim: mirror.TrimNode, set: m.SetNode,
		remove: func(node *mirror.Node) { m.DeleteNode(node.Name) },
		report: func(err error) { m.SetErr(mirror.Nodes, err) },
	}.informer()
	pods := feed[*corev1.Pod, *mirror.Pod]{
		client: c.core, resource: "pods", fields: unscheduled, example: &corev1.Pod{},
		trim: mirror.TrimPod, set: m.SetPod,
		remove: func(pod *mirror.Pod) { m.DeletePod(pod.Namespace, pod.Name) },
		report: func(err error) { m.SetErr(mirror.Pods, err) },
	}.informer()

	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { nodes.RunWithContext(ctx) })
	running.Go(func() { pods.RunWithContext(ctx) })
	running.Go(func() { c.watchDevices(ctx, m) })
	running.Go(func() { c.watchVolumeDrivers(ctx, m) })
	running.Go(func() { c.followStatus(ctx, m) })
	if cache.WaitForCacheSync(ctx.Done(), nodes.HasSynced, pods.HasSynced) {
		m.SetLoaded()
	}
}

// watchDevices gives up in a cluster that has no DRA, or whose autoscaler may not use it.
func (c *Cluster) watchDevices(ctx context.Context, m *mirror.Mirror) {
	feed[*resourcev1.ResourceSlice, mirror.Slice]{
		client: c.devices, resource: "resourceslices", example: &resourcev1.ResourceSlice{},
		trim: trimSlice, set: m.SetSlice, remove: m.DeleteSlice,
	}.runIfPresent(ctx)
}

// runIfPresent gives up if the cluster has no such objects, or does not show them to us.
func (f feed[O, T]) runIfPresent(ctx context.Context) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	f.report = func(err error) {
		if isAbsent(err) {
			giveUp()
		}
	}
	f.informer().RunWithContext(ctx)
}

func trimSlice(object *resourcev1.ResourceSlice) mirror.Slice {
	slice := mirror.Slice{Name: object.Name, Driver: object.Spec.Driver}
	if object.Spec.NodeName != nil {
		slice.Node = *object.Spec.NodeName
	}
	return slice
}
