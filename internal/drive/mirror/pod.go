package mirror

import (
	"unique"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/fit"
)

// expendableBelow is the default of the autoscaler's --expendable-pods-priority-cutoff.
const expendableBelow = -10

// Pod is what is kept of a pod that has no Node. It does not change.
type Pod struct {
	cloud.PodID
	// Ignored is why the autoscaler buys nothing for the pod, or empty. Only then is it pending.
	Ignored string
	// Unjudged is that of the package fit.
	Unjudged []string

	essence essence
}

// essence is fit.Essence in Kubernetes' protobuf encoding, which is the same for pods that are alike.
type essence struct{ placement, requests unique.Handle[string] }

// TrimPod keeps no reference to the object.
func TrimPod(object *corev1.Pod) *Pod {
	placement, requests := fit.Essence(object)
	return &Pod{
		PodID:   cloud.PodID{Namespace: object.Namespace, Name: object.Name, UID: string(object.UID)},
		Ignored: whyIgnored(object), Unjudged: fit.Unjudged(object),
		essence: essence{placement: encode(&placement), requests: encode(&corev1.ResourceRequirements{Requests: requests})},
	}
}

func encode(part interface{ Marshal() ([]byte, error) }) unique.Handle[string] {
	encoded, _ := part.Marshal() // The generated code has no way to fail.
	return unique.Make(string(encoded))
}

func whyIgnored(pod *corev1.Pod) string {
	switch {
	case pod.DeletionTimestamp != nil:
		return "it is being deleted"
	case len(pod.Spec.SchedulingGates) > 0:
		return "it has a scheduling gate"
	case pod.Status.NominatedNodeName != "":
		return "the scheduler is making room for it on a Node"
	case scheduling.PodPriority(pod) < expendableBelow:
		return "its priority is below the default of --expendable-pods-priority-cutoff"
	}
	for _, condition := range pod.Status.Conditions {
		unscheduled := condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse
		if unscheduled && condition.Reason == corev1.PodReasonUnschedulable {
			return ""
		}
	}
	return "no scheduler has marked it as unschedulable"
}

// Needs returns what the pod asks of a Node.
func (p *Pod) Needs() *fit.Needs {
	return fit.NeedsOf(p.essence.decodePlacement(), p.essence.decodeRequests())
}

func (e essence) decodePlacement() *fit.Placement {
	var spec corev1.PodSpec
	_ = spec.Unmarshal([]byte(e.placement.Value())) // TrimPod has encoded it.
	return fit.PlacementOf(spec)
}

func (e essence) decodeRequests() corev1.ResourceList {
	var resources corev1.ResourceRequirements
	_ = resources.Unmarshal([]byte(e.requests.Value())) // TrimPod has encoded it.
	return resources.Requests
}
