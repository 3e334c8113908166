package learn

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
)

type amount = resource.Quantity

// isDevice is true of what a plugin offers: it comes late, and goes when the plugin breaks.
func isDevice(name corev1.ResourceName) bool { return nodetemplate.IsDevice(name) }

// isFixed is true of what the kubelet counts as it starts.
func isFixed(name corev1.ResourceName) bool { return !isDevice(name) }

// offered returns the resources of one kind of which the Node offers any.
func offered(node *corev1.Node, isOfKind func(corev1.ResourceName) bool) corev1.ResourceList {
	resources := corev1.ResourceList{}
	for name, has := range node.Status.Allocatable {
		if isOfKind(name) && has.Sign() > 0 {
			resources[name] = has
		}
	}
	return resources
}

func least(a, b amount) amount {
	if b.Cmp(a) < 0 {
		return b
	}
	return a
}

func most(a, b amount) amount {
	if b.Cmp(a) > 0 {
		return b
	}
	return a
}

// merge adds resources to a list, and picks an amount for each that it has already.
func merge(into, from corev1.ResourceList, pick func(a, b amount) amount) {
	for name, has := range from {
		if known, isKnown := into[name]; isKnown {
			has = pick(known, has)
		}
		into[name] = has
	}
}

// keepLeast limits the fixed resources to those of one more Node.
func keepLeast(known, fixed corev1.ResourceList) {
	for name := range known {
		if has, offers := fixed[name]; offers {
			known[name] = least(known[name], has)
		}
	}
	maps.DeleteFunc(known, func(name corev1.ResourceName, _ amount) bool {
		_, offers := fixed[name]
		return !offers && strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
	})
}

// followDevices learns from each rise in what a Node offers. A fall says only that a plugin or a device is broken.
func (l lesson) followDevices(s *sighting, node *corev1.Node) {
	isOfLargerType := l.shape.Mixed && node.Status.Allocatable.Cpu().Cmp(*l.record.Resources.Cpu()) > 0
	for name, has := range offered(node, isDevice) {
		known, isKnown := l.record.Resources[name]
		switch {
		case !isKnown:
			known = has
		case isOfLargerType:
		case slices.Contains(s.mayHaveFewer, name):
			known = least(known, has)
			s.mayHaveFewer = slices.DeleteFunc(s.mayHaveFewer, func(other corev1.ResourceName) bool { return other == name })
		default:
			known = most(known, has)
		}
		l.record.Resources[name] = known
	}
}
