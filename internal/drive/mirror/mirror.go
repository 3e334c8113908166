// Package mirror keeps the view of the cluster in memory: its Nodes, the pods that have none, and the
// autoscaler's own status. A Source writes to it, and the fleet reads it, so no call of the autoscaler's
// ever waits for Kubernetes.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/fit"
	"github.com/scaleshim/scaleshim/internal/core/supply"
)

// ErrLoading means that the Nodes and the pods have not all been read yet.
var ErrLoading = errors.New("the Nodes and the pods have not been read yet")

// Source is a cluster that can be watched.
type Source interface {
	// Watch keeps the Mirror up to date until ctx ends.
	Watch(ctx context.Context, mirror *Mirror)
}

// Part is a part of the view that can fail by itself.
type Part int

// The parts. Server is whether the API server answers at all, since a watch that hangs gives no error.
const (
	Server Part = iota
	Nodes
	Pods
	parts
)

// Mirror is safe for concurrent use. It calls nothing while it holds its lock.
type Mirror struct {
	status atomic.Pointer[AutoscalerStatus]

	mu     sync.RWMutex
	loaded bool
	errs   [parts]error
	nodes  map[string]*Node
	// lives has the same Nodes by the key of their provider ID. nodeChanges counts the changes to either.
	lives       map[string]Life
	nodeChanges uint64
	// oddIDs has the key of a Node that SetMachine has placed, by that of its machine.
	oddIDs map[string]string
	// strictDrivers has the names of the CSI drivers that keep pods off a Node without a CSINode.
	strictDrivers map[string]bool
	// drivers has the DRA drivers that publish devices, by the Node's name and then the ResourceSlice's.
	drivers map[string]map[string]string
	pods    map[podName]*Pod
	// crowds has the pods that are pending, and pendingAt is when one last became so.
	crowds    crowds
	pendingAt time.Time
}

type podName struct{ namespace, name string }

// New returns a Mirror that is empty, and says so with ErrLoading.
func New() *Mirror {
	return &Mirror{
		nodes: make(map[string]*Node), drivers: make(map[string]map[string]string),
		pods: make(map[podName]*Pod), crowds: make(crowds),
		lives: make(map[string]Life), oddIDs: make(map[string]string), strictDrivers: make(map[string]bool),
	}
}

// SetLoaded says that the first listings are in.
func (m *Mirror) SetLoaded() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.loaded = true
}

// SetErr takes the outcome of the latest attempt to read a part.
func (m *Mirror) SetErr(part Part, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.errs[part] = err
}

// Err is why the Mirror may be behind the cluster, or nil.
func (m *Mirror) Err() error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	err := cmp.Or(m.errs[:]...)
	if err == nil && !m.loaded {
		return ErrLoading
	}
	return err
}

// SetNode adds a Node, or replaces the one of its name.
func (m *Mirror) SetNode(node *Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.followLife(m.nodes[node.Name], node)
	m.nodes[node.Name] = node
}

// DeleteNode does nothing if there is no such Node.
func (m *Mirror) DeleteNode(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if life := m.endLife(m.nodes[name]); life.Latest != nil {
		key := supply.Key(life.Latest.ProviderID)
		maps.DeleteFunc(m.oddIDs, func(_, node string) bool { return node == key })
	}
	delete(m.nodes, name)
}

// Node returns the Node that has both the name and the provider ID, or nil.
func (m *Mirror) Node(name, providerID string) *Node {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if node := m.nodes[name]; node != nil && node.ProviderID == providerID {
		return node
	}
	return nil
}

// Slice is a ResourceSlice: a DRA driver's word that it offers devices on a Node.
type Slice struct{ Name, Node, Driver string }

// SetSlice adds a Slice.
func (m *Mirror) SetSlice(slice Slice) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.drivers[slice.Node] == nil {
		m.drivers[slice.Node] = make(map[string]string)
	}
	m.drivers[slice.Node][slice.Name] = slice.Driver
}

// DeleteSlice does nothing if there is no such Slice.
func (m *Mirror) DeleteSlice(slice Slice) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.drivers[slice.Node], slice.Name)
	if len(m.drivers[slice.Node]) == 0 {
		delete(m.drivers, slice.Node)
	}
}

// Offers reports whether a Node offers a device, through a device plugin or a DRA driver. A driver can serve
// a request for nvidia.com/gpu, and the Node then never lists that resource.
func (m *Mirror) Offers(node *Node, device corev1.ResourceName) bool {
	if slices.Contains(node.Devices, device) {
		return true
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	maker, kind, _ := strings.Cut(string(device), "/")
	for _, driver := range m.drivers[node.Name] {
		// Drivers are named after the maker or the device: gpu.nvidia.com, neuron.aws.com.
		if strings.HasSuffix(driver, "."+maker) || strings.HasPrefix(driver, kind+".") {
			return true
		}
	}
	return false
}

// SetPod adds a pod, or replaces the one of its name.
func (m *Mirror) SetPod(pod *Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := podName{pod.Namespace, pod.Name}
	old := m.pods[name]
	m.pods[name] = pod
	if pod.Ignored == "" {
		m.crowds.join(pod)
		if wasPending := old != nil && old.UID == pod.UID && old.Ignored == ""; !wasPending {
			m.pendingAt = time.Now()
		}
	}
	m.crowds.leave(old)
}

// DeletePod is for a pod that has gone, or has a Node.
func (m *Mirror) DeletePod(namespace, name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.crowds.leave(m.pods[podName{namespace, name}])
	delete(m.pods, podName{namespace, name})
}

// Pending returns the pods that the autoscaler would buy for, in no order.
func (m *Mirror) Pending() []Crowd {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.crowds.all()
}

// PendingAt is when a pod last became pending, or zero.
func (m *Mirror) PendingAt() time.Time {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.pendingAt
}

// PendingFor returns the pending pods that fit a group's templates, in no order.
func (m *Mirror) PendingFor(templates []*corev1.Node) (pods []cloud.PodID) {
	fits := make(map[*fit.Needs]bool)
	for _, crowd := range m.Pending() {
		fits[crowd.Needs] = crowd.Fits(templates)
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, pod := range m.pods {
		if pod.Ignored == "" && fits[m.crowds.of(pod).Needs] {
			pods = append(pods, pod.PodID)
		}
	}
	return pods
}

// PodsNamed returns the pods that have the name and no Node, by namespace.
func (m *Mirror) PodsNamed(name string) (pods []*Pod) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, pod := range m.pods {
		if pod.Name == name {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *Pod) int { return cmp.Compare(a.Namespace, b.Namespace) })
	return pods
}
