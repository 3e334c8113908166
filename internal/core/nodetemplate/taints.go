package nodetemplate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
)

var (
	// startupTaint matches the taints that a well-known agent lifts once it runs: those of the
	// CSI drivers, Cilium, Istio, Datadog and the node readiness controller.
	startupTaint = regexp.MustCompile(`^((.*\.)?csi\..*/agent-not-ready|node\.cilium\.io/agent-not-ready|` +
		`cni\.istio\.io/not-ready|agent\.datadoghq\.com/not-ready|readiness\.k8s\.io/.*)$`)
	// autoscalerTaint matches those that the autoscaler takes off a template by itself.
	autoscalerTaint = regexp.MustCompile(`^((startup|status|ignore)-taint\.cluster-autoscaler|node|node\.cloudprovider)\.kubernetes\.io/`)
	// passingTaint matches those that mark a Node as starting, draining or about to end, by their owner or by their name.
	passingTaint = regexp.MustCompile(`(?i)ClusterAutoscaler$|^(aws-node-termination-handler|karpenter\.sh)/|` +
		`ready|start-?up|starting|initiali[sz]|unregistered|bootstrap|booting|pending|maintenance|drain|cordon|reboot|upgrad|terminat`)
	// inTreeTaintTag matches the tag values that the in-tree providers read as a taint.
	inTreeTaintTag = regexp.MustCompile(`:(NoSchedule|NoExecute|PreferNoSchedule)`)
)

// MayBeTemporary reports whether a Node may have the taint for only a part of its life. Only a tag puts such a taint on a template.
func MayBeTemporary(key string) bool {
	return startupTaint.MatchString(key) || autoscalerTaint.MatchString(key) || passingTaint.MatchString(key)
}

// leaveOffStartupTaints removes the taints that a Node has only while it starts. No pod
// tolerates them, so with one on its template an empty group would never grow.
func leaveOffStartupTaints(node *corev1.Node, tags, overrides []cloud.Tag) (findings []cloud.Finding) {
	for _, taint := range node.Spec.Taints {
		flag := "pass --startup-taint=" + taint.Key + " to the autoscaler"
		switch {
		case startupTaint.MatchString(taint.Key):
			findings = append(findings, cloud.Finding{
				Problem: fmt.Sprintf("the taint %s is lifted once a Node has started, so the node template leaves it off", taint.Key),
				Remedy:  flag + ", so that it waits for a new Node and does not buy another meanwhile",
			})
		case taint.Effect == corev1.TaintEffectPreferNoSchedule, autoscalerTaint.MatchString(taint.Key):
		case !inTreeKeeps(taint, tags, overrides):
			findings = append(findings, cloud.Finding{
				Problem: fmt.Sprintf("the node template has the taint %s, which the in-tree provider would drop, "+
					"so only pods that tolerate it can grow the group from zero", taint.Key),
				Remedy: "if something lifts it once a Node has started, " + flag,
			})
		}
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return startupTaint.MatchString(t.Key) })
	return findings
}

// inTreeKeeps is false for a tag whose effect is spelt loosely, and for an EKS taint with no value.
func inTreeKeeps(taint corev1.Taint, tags, overrides []cloud.Tag) bool {
	sets := func(tag cloud.Tag) bool { return tag.Kind == cloud.TaintTag && strings.TrimSpace(tag.Key) == taint.Key }
	return slices.ContainsFunc(tags, func(tag cloud.Tag) bool { return sets(tag) && inTreeTaintTag.MatchString(tag.Value) }) ||
		taint.Value != "" && slices.ContainsFunc(overrides, sets)
}
