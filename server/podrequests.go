package server

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/core/price"
	"github.com/scaleshim/scaleshim/proto/pod"
)

// podRequests is what the scheduler would reserve for an encoded Pod.
func podRequests(encoded []byte) (price.Resources, error) {
	if len(encoded) > maxPodBytes {
		return price.Resources{}, fmt.Errorf("it has %d bytes, which is more than Kubernetes stores", len(encoded))
	}
	var decoded pod.Pod
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(encoded, &decoded); err != nil {
		return price.Resources{}, err
	}
	var (
		read                           quantityReader
		containers, sidecars, initPeak price.Resources
	)
	spec := decoded.GetSpec()
	for _, container := range spec.GetContainers() {
		containers = containers.Plus(read.container(container))
	}
	for _, container := range spec.GetInitContainers() {
		running := sidecars.Plus(read.container(container))
		initPeak = initPeak.Max(running)
		if container.GetRestartPolicy() == string(corev1.ContainerRestartPolicyAlways) {
			sidecars = running
		}
	}
	whole, overhead := read.list(spec.GetResources().GetRequests()), read.list(spec.GetOverhead())
	return firstSet(whole, containers.Plus(sidecars).Max(initPeak)).Plus(overhead), read.err
}

// quantityReader keeps the first error that it meets.
type quantityReader struct{ err error }

// container takes a limit for a missing request, as the API server does.
func (r *quantityReader) container(c *pod.Container) price.Resources {
	return firstSet(r.list(c.GetResources().GetRequests()), r.list(c.GetResources().GetLimits()))
}

func (r *quantityReader) list(amounts map[string]*pod.Quantity) (sum price.Resources) {
	for name, amount := range amounts {
		quantity, err := nodetemplate.ParseQuantity(cmp.Or(amount.GetText(), "0"))
		sum, r.err = sum.Plus(price.OfOne(name, quantity)), cmp.Or(r.err, err)
	}
	return sum
}

func firstSet(a, b price.Resources) price.Resources {
	return price.Resources{CPUs: cmp.Or(a.CPUs, b.CPUs), GiB: cmp.Or(a.GiB, b.GiB), GPUs: cmp.Or(a.GPUs, b.GPUs)}
}
