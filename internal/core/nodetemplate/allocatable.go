package nodetemplate

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	// These are the kubelet's default hard eviction thresholds.
	evictionMemory      = 100 << 20
	evictionDiskPercent = 10

	// LeastFileSystemOverhead is what any volume loses to its partition table and its
	// file system. XFS on Amazon Linux, which loses least, takes 12 MiB.
	LeastFileSystemOverhead = 10 << 20
)

// KubeletReserved is what a kubelet with default settings keeps from pods, on a
// volume of which the file system takes overhead bytes.
func KubeletReserved(volume, overhead int64) cloud.Reserved {
	overhead = min(overhead, volume)
	return cloud.Reserved{MemoryBytes: evictionMemory, EphemeralBytes: overhead + (volume-overhead)*evictionDiskPercent/100}
}

// TaggedPods is the pod limit that the tags give, or zero.
func TaggedPods(tags []cloud.Tag) int64 {
	for _, tag := range slices.Backward(tags) {
		if tag.Kind == cloud.ResourceTag && strings.TrimSpace(tag.Key) == string(corev1.ResourcePods) {
			if pods, err := ParseQuantity(strings.TrimSpace(tag.Value)); err == nil {
				return pods.Value()
			}
		}
	}
	return 0
}

// allocatable leaves a tagged resource as it is: the user has said what pods get.
func allocatable(capacity corev1.ResourceList, reserved cloud.Reserved, set settings) corev1.ResourceList {
	free := maps.Clone(capacity)
	// Memory that is offered as huge pages is not ordinary memory too.
	for name, amount := range capacity {
		if isHugePages(name) {
			reserved.MemoryBytes += min(amount.Value(), capacity.Memory().Value())
		}
	}
	for name, kept := range map[corev1.ResourceName]*resource.Quantity{
		corev1.ResourceCPU:              resource.NewMilliQuantity(reserved.MilliCPUs, resource.DecimalSI),
		corev1.ResourceMemory:           resource.NewQuantity(reserved.MemoryBytes, resource.BinarySI),
		corev1.ResourceEphemeralStorage: resource.NewQuantity(reserved.EphemeralBytes, resource.BinarySI),
	} {
		left, offered := free[name]
		if !offered || set[setting{cloud.ResourceTag, string(name)}] {
			continue
		}
		left.Sub(*kept)
		if left.Sign() < 0 {
			left.Set(0)
		}
		free[name] = left
	}
	return free
}

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// IsDevice reports whether a plugin or a controller offers the resource, and not the kubelet itself.
func IsDevice(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") }
