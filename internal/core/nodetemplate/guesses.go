package nodetemplate

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
)

// TagNamer spells a tag as a cloud's user has to write it.
type TagNamer func(kind cloud.TagKind, key string) string

// Resource is a guess about one resource. want says what to put in its tag.
func (name TagNamer) Resource(severity cloud.Severity, resource corev1.ResourceName, problem, want string) cloud.Guess {
	return cloud.Guess{Kind: cloud.ResourceTag, Key: string(resource), Finding: cloud.Finding{
		Severity: severity,
		Problem:  problem,
		Remedy:   fmt.Sprintf("let the group have one Node, from which scaleshim learns it, or set the tag %s to %s", name(cloud.ResourceTag, string(resource)), want),
	}}
}

// TooMuch is a guess that errs on the high side, so that the group grows and its first Node corrects it.
func (name TagNamer) TooMuch(resource corev1.ResourceName, problem, want string) cloud.Guess {
	guess := name.Resource(cloud.Info, resource, problem, want)
	guess.OnlyUnwatched = true
	guess.Finding.Remedy = fmt.Sprintf("let scaleshim see the cluster's Nodes, or set the tag %s to %s", name(cloud.ResourceTag, string(resource)), want)
	return guess
}

// OwnKubelet is for a group whose kubelet the user configures.
func (name TagNamer) OwnKubelet() cloud.Guess {
	return name.TooMuch(corev1.ResourceMemory,
		"the kubelet's reservations are unknown, so the node template may offer more CPU and memory than a real Node",
		"a real Node's allocatable memory, and likewise for cpu, pods and ephemeral-storage")
}

// NoDisk is for a group whose volume has no known size.
func (name TagNamer) NoDisk() cloud.Guess {
	return name.Resource(cloud.Warning, corev1.ResourceEphemeralStorage,
		"the size of the disk is unknown, so a pod that requests ephemeral storage cannot grow the group from zero",
		"a real Node's allocatable ephemeral-storage")
}

// GPULabel asks for the label by which the autoscaler knows to wait for a Node's
// GPU, if the Node offers that resource.
func (name TagNamer) GPULabel(label, resource string) cloud.Guess {
	guess := cloud.Guess{Kind: cloud.LabelTag, Key: label, OnlyWith: resource, OnlyUnwatched: true, Finding: cloud.Finding{
		Severity: cloud.Warning,
		Problem: fmt.Sprintf("a Node is Ready before it offers %s, and unless it has the label %s the autoscaler buys another meanwhile",
			resource, label),
		Remedy: "give the real Nodes that label, with any value, and set the tag " + name(cloud.LabelTag, label) + " to the same",
	}}
	if resource != nvidiaGPU {
		guess.Finding.Remedy += "; do so only on Cluster Autoscaler 1.35 or later, since an older one may never count this GPU as ready"
	}
	return guess
}

// openGuesses returns the findings of those that nothing has settled.
func (d *draft) openGuesses() []cloud.Finding {
	var findings []cloud.Finding
	for _, guess := range d.shape.Guesses {
		offered := d.node.Status.Capacity[corev1.ResourceName(guess.OnlyWith)]
		switch about := (setting{guess.Kind, guess.Key}); {
		case d.tagged[about], d.expected[about], d.evidence.Learned.IsCurrent():
		case guess.OnlyUnwatched && d.evidence.Watched:
		case guess.OnlyWith != "" && offered.IsZero():
		default:
			findings = append(findings, guess.Finding)
		}
	}
	return findings
}
