// Package price holds what pricing needs on every cloud: the price tag, the rates
// for pods, and the estimate for a group that has no price.
package price

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// The hourly rates are near the clouds' on-demand prices in US dollars. The autoscaler
// divides a Node's price by its pods', so a full Node comes out at about 1.
const (
	perCPU = 0.032
	perGiB = 0.004
	perGPU = 0.7
)

// Resources are the parts of a Node or of a pod's requests that cost money.
type Resources struct{ CPUs, GiB, GPUs float64 }

// Of picks them out of a Node's capacity.
func Of(list corev1.ResourceList) (r Resources) {
	for name, quantity := range list {
		r = r.Max(OfOne(string(name), quantity))
	}
	return r
}

// OfOne is zero for a resource that costs nothing.
func OfOne(name string, quantity resource.Quantity) Resources {
	amount := quantity.AsApproximateFloat64()
	switch {
	case name == string(corev1.ResourceCPU):
		return Resources{CPUs: amount}
	case name == string(corev1.ResourceMemory):
		return Resources{GiB: amount / (1 << 30)}
	}
	return Resources{GPUs: amount * gpuShare(name)}
}

// gpuShare is how much of an accelerator one unit of a resource is.
func gpuShare(name string) float64 {
	switch {
	case strings.HasSuffix(name, "/gpu"), strings.HasPrefix(name, "xilinx.com/fpga"),
		name == "habana.ai/gaudi", name == "aws.amazon.com/neuron", name == "aws.amazon.com/neurondevice":
		return 1
	case name == "aws.amazon.com/neuroncore":
		return 1.0 / 2
	case strings.HasPrefix(name, "nvidia.com/mig-"), name == "nvidia.com/gpu.shared":
		return 1.0 / 7 // The smallest slice of a GPU.
	case strings.HasPrefix(name, "amd.com/") && strings.Contains(name, "px_nps"):
		return map[byte]float64{'s': 1, 'd': 1.0 / 2, 't': 1.0 / 3, 'q': 1.0 / 4, 'c': 1.0 / 8}[name[len("amd.com/")]]
	}
	return 0
}

// Plus adds each resource.
func (r Resources) Plus(other Resources) Resources {
	return Resources{r.CPUs + other.CPUs, r.GiB + other.GiB, r.GPUs + other.GPUs}
}

// Max has the greater of each resource.
func (r Resources) Max(other Resources) Resources {
	return Resources{max(r.CPUs, other.CPUs), max(r.GiB, other.GiB), max(r.GPUs, other.GPUs)}
}

// Hourly is their worth at the fixed rates.
func (r Resources) Hourly() float64 { return r.CPUs*perCPU + r.GiB*perGiB + r.GPUs*perGPU }
