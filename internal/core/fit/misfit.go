package fit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Misfits says in words what keeps the pod off a group's templates, or nothing if it fits. Of several
// zones, it describes the one that comes nearest.
func (n *Needs) Misfits(templates []*corev1.Node) (nearest []string) {
	for i, node := range templates {
		reasons := slices.Concat(n.labelMisfits(node), n.taintMisfits(node), n.resourceMisfits(node))
		if i == 0 || len(reasons) < len(nearest) {
			nearest = reasons
		}
	}
	return nearest
}

func (n *Needs) labelMisfits(node *corev1.Node) (reasons []string) {
	for _, key := range slices.Sorted(maps.Keys(n.selector)) {
		wanted := n.selector[key]
		if value, labelled := node.Labels[key]; !labelled || value != wanted {
			reasons = append(reasons, fmt.Sprintf("label: the pod needs %s=%s, and %s", key, wanted, describeLabel(node, key)))
		}
	}
	if !matches(nodeaffinity.NewRequiredNodeAffinity(nil, n.affinity), node) {
		reasons = append(reasons, "node affinity: "+n.affinityMisfit(node))
	}
	return reasons
}

// affinityMisfit gives a reason for each term, since the Node would have to meet only one of them.
func (n *Needs) affinityMisfit(node *corev1.Node) string {
	var reasons []string
	for _, term := range n.affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		reasons = append(reasons, termMisfit(term, node))
	}
	return strings.Join(reasons, "; or ")
}

func termMisfit(term corev1.NodeSelectorTerm, node *corev1.Node) string {
	for _, rule := range term.MatchExpressions {
		alone := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{rule}}
		selector := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{alone}}
		if matches(nodeaffinity.NewRequiredNodeAffinity(nil, requiring(selector)), node) {
			continue
		}
		wanted := rule.Key + " " + string(rule.Operator)
		if len(rule.Values) > 0 {
			wanted += " (" + strings.Join(rule.Values, ", ") + ")"
		}
		return fmt.Sprintf("the pod needs %s, and %s", wanted, describeLabel(node, rule.Key))
	}
	if len(term.MatchFields) > 0 {
		return "the pod needs a Node of a certain name"
	}
	return "the pod has an empty term, which no Node meets"
}

func describeLabel(node *corev1.Node, key string) string {
	if value, labelled := node.Labels[key]; labelled {
		return fmt.Sprintf("the group has %s=%s", key, value)
	}
	return "the group has no such label"
}

func (n *Needs) taintMisfits(node *corev1.Node) []string {
	if taint, found := n.untolerated(node); found {
		return []string{"taint: the pod does not tolerate " + taint.ToString()}
	}
	return nil
}

func (n *Needs) resourceMisfits(node *corev1.Node) (reasons []string) {
	for _, r := range n.short(node) {
		offered := node.Status.Allocatable[r.name]
		reasons = append(reasons, fmt.Sprintf("resource: the pod needs %s %s, and a Node offers %s", &r.amount, r.name, &offered))
	}
	return reasons
}

// These two of the things that Unjudged names can keep an empty group from growing at all.
const (
	Volumes        = "volumes"
	ResourceClaims = "resource claims"
)

// Unjudged names what the pod uses, of the things that the scheduler judges and this package does not.
func Unjudged(pod *corev1.Pod) (uses []string) {
	spec := pod.Spec
	persistent := func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }
	if slices.ContainsFunc(spec.Volumes, persistent) {
		uses = append(uses, Volumes)
	}
	if len(spec.TopologySpreadConstraints) > 0 {
		uses = append(uses, "topology spread")
	}
	if a := spec.Affinity; a != nil && (a.PodAffinity != nil || a.PodAntiAffinity != nil) {
		uses = append(uses, "pod affinity")
	}
	if slices.ContainsFunc(spec.Containers, hasHostPort) {
		uses = append(uses, "host ports")
	}
	if len(spec.ResourceClaims) > 0 {
		uses = append(uses, ResourceClaims)
	}
	return uses
}

func hasHostPort(container corev1.Container) bool {
	return slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 })
}

// NotJudged is all that Unjudged can name, and what no pod shows.
var NotJudged = []string{Volumes, "topology spread", "pod affinity", "host ports", ResourceClaims, "the room that DaemonSets take", "the autoscaler's own limits"}
