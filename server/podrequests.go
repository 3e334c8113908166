package server

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/internal/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/price"
)

// Field numbers of Kubernetes' core/v1 messages.
const (
	podSpecField = 2

	containersField     = 2
	initContainersField = 20
	overheadField       = 32
	podResourcesField   = 40

	resourcesField     = 8
	restartPolicyField = 24

	limitsField   = 1
	requestsField = 2

	// maxQuantity is far longer than a real quantity. Very long ones are slow to parse.
	maxQuantity = 64
)

// podRequests is what the scheduler would reserve for an encoded Pod. It unpacks no
// Pod, since megabytes of empty containers would take more than a gigabyte.
func podRequests(pod []byte) (price.Resources, error) {
	var containers, sidecars, initPeak, overhead, whole price.Resources
	err := readFields(pod, only(podSpecField, func(spec []byte) error {
		return readFields(spec, func(number protowire.Number, value []byte) (err error) {
			var one price.Resources
			switch number {
			case containersField:
				one, _, err = readContainer(value)
				containers = containers.Plus(one)
			case initContainersField:
				var isSidecar bool
				one, isSidecar, err = readContainer(value)
				if initPeak = initPeak.Max(sidecars.Plus(one)); isSidecar {
					sidecars = sidecars.Plus(one)
				}
			case overheadField:
				err = addResource(&overhead, value)
			case podResourcesField:
				err = readFields(value, only(requestsField, func(entry []byte) error { return addResource(&whole, entry) }))
			}
			return err
		})
	}))
	return firstSet(whole, containers.Plus(sidecars).Max(initPeak)).Plus(overhead), err
}

// readContainer takes a limit for a missing request, as the API server does.
func readContainer(container []byte) (requests price.Resources, isSidecar bool, err error) {
	var limits price.Resources
	err = readFields(container, func(number protowire.Number, value []byte) error {
		if number == restartPolicyField {
			isSidecar = string(value) == string(corev1.ContainerRestartPolicyAlways)
		}
		if number != resourcesField {
			return nil
		}
		return readFields(value, func(number protowire.Number, entry []byte) error {
			switch number {
			case limitsField:
				return addResource(&limits, entry)
			case requestsField:
				return addResource(&requests, entry)
			}
			return nil
		})
	})
	return firstSet(requests, limits), isSidecar, err
}

func firstSet(a, b price.Resources) price.Resources {
	return price.Resources{CPUs: cmp.Or(a.CPUs, b.CPUs), GiB: cmp.Or(a.GiB, b.GiB), GPUs: cmp.Or(a.GPUs, b.GPUs)}
}

// addResource reads one entry of a ResourceList.
func addResource(sum *price.Resources, entry []byte) error {
	var name, amount string
	err := readFields(entry, func(number protowire.Number, value []byte) error {
		switch number {
		case 1:
			return readString(&name, value)
		case 2:
			return readFields(value, only(1, func(text []byte) error { return readString(&amount, text) }))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(amount) > maxQuantity {
		return fmt.Errorf("a quantity has %d characters", len(amount))
	}
	quantity, err := nodetemplate.ParseQuantity(cmp.Or(amount, "0"))
	*sum = sum.Plus(price.OfOne(name, quantity))
	return err
}

// only reads one field of a message.
func only(wanted protowire.Number, read func(value []byte) error) fieldReader {
	return func(number protowire.Number, value []byte) error {
		if number != wanted {
			return nil
		}
		return read(value)
	}
}
