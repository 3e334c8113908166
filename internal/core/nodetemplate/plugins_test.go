package nodetemplate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/cloud"
)

var plainNamer TagNamer = func(_ cloud.TagKind, key string) string { return "TAG/" + key }

// tagsOf reads "label:KEY=VALUE", "taint:KEY=VALUE" and "KEY=VALUE" for a resource.
func tagsOf(words string) (tags []cloud.Tag) {
	for word := range strings.FieldsSeq(words) {
		key, value, _ := strings.Cut(word, "=")
		tag := cloud.Tag{Kind: cloud.ResourceTag, Key: key, Value: value}
		if kind, name, found := strings.Cut(key, ":"); found {
			tag.Kind, tag.Key = map[string]cloud.TagKind{"label": cloud.LabelTag, "taint": cloud.TaintTag}[kind], name
		}
		tags = append(tags, tag)
	}
	return tags
}

func checkAdvice(t *testing.T, findings []cloud.Finding, want []string) {
	t.Helper()
	if len(findings) != len(want) {
		t.Fatalf("got %v, want findings that say %q", findings, want)
	}
	for _, text := range want {
		if !strings.Contains(fmt.Sprint(findings), text) {
			t.Errorf("%q is not in %v", text, findings)
		}
	}
}

func TestTheTemplateFollowsTheDevicePluginsSetUp(t *testing.T) {
	const nvidia, amd, label = "nvidia.com/gpu", "amd.com/gpu", "label:gpu=yes "
	for _, c := range []struct {
		hardware, tags, want string
		advice               []string
	}{
		{nvidia, "", "nvidia.com/gpu=2", []string{"TAG/gpu"}},
		{nvidia, label, "nvidia.com/gpu=2", nil},
		{nvidia, label + "nvidia.com/gpu=14", "nvidia.com/gpu=14", nil},
		{nvidia, "nvidia.com/mig-1g.5gb=14", "nvidia.com/mig-1g.5gb=14", []string{"TAG/nvidia.com/gpu"}},
		{nvidia, "nvidia.com/mig-1g.5gb=14 nvidia.com/gpu=0", "nvidia.com/mig-1g.5gb=14", nil},
		{nvidia, label + "nvidia.com/mig-1g.5gb=7 nvidia.com/gpu=1", "nvidia.com/gpu=1 nvidia.com/mig-1g.5gb=7", nil},
		{nvidia, label + "nvidia.com/mig-1g.5gb=0", "nvidia.com/gpu=2", nil},
		{nvidia, "nvidia.com/gpu.shared=8 nvidia.com/gpu=0", "nvidia.com/gpu.shared=8", nil},
		{nvidia, label + "nvidia.com/gpu.shared=8", "nvidia.com/gpu.shared=8", []string{"TAG/nvidia.com/gpu", "unready"}},
		{nvidia, label + "microsoft.com/directx=2 nvidia.com/gpu=0", "microsoft.com/directx=2", nil},
		{nvidia, label + "label:nvidia.com/gpu.replicas=4", "nvidia.com/gpu=8", nil},
		{nvidia, label + "label:nvidia.com/gpu.replicas=many", "nvidia.com/gpu=2", nil},
		{nvidia, label + "label:nvidia.com/gpu.count=14 label:nvidia.com/mig.strategy=single label:nvidia.com/mig.config=all-1g.5gb", "nvidia.com/gpu=14", nil},
		{nvidia, "label:nvidia.com/mig-3g.20gb.count=4", "nvidia.com/mig-3g.20gb=4", []string{"TAG/nvidia.com/gpu"}},
		{nvidia, label + "label:nvidia.com/mig.config=all-1g.5gb", "nvidia.com/gpu=2", []string{"nvidia.com/mig.config"}},
		{nvidia, "label:nvidia.com/mig.config=all-1g.5gb label:nvidia.com/mig.strategy=mixed", "", []string{"nvidia.com/mig.config"}},
		{nvidia, label + "label:nvidia.com/mig.config=all-disabled label:nvidia.com/mig.strategy=mixed", "nvidia.com/gpu=2", nil},
		{nvidia, label + "label:nvidia.com/device-plugin.config=sliced", "nvidia.com/gpu=2", []string{"nvidia.com/device-plugin.config"}},
		{nvidia, label + "label:nvidia.com/device-plugin.config=sliced nvidia.com/gpu=8", "nvidia.com/gpu=8", nil},
		{nvidia, label + "label:nvidia.com/gpu.sharing-strategy=mps", "nvidia.com/gpu=2", []string{"nvidia.com/gpu.sharing-strategy"}},
		{nvidia, label + "label:nvidia.com/gpu.sharing-strategy=none", "nvidia.com/gpu=2", nil},
		{amd, label, "amd.com/gpu=2", nil},
		{amd, "amd.com/cpx_nps4=16", "amd.com/cpx_nps4=16", []string{"TAG/amd.com/gpu"}},
		{amd, label + "label:nvidia.com/gpu.replicas=4 label:nvidia.com/device-plugin.config=a", "amd.com/gpu=2", nil},
		{"habana.ai/gaudi", label, "habana.ai/gaudi=2", nil},
		{"aws.amazon.com/neuron", label, "aws.amazon.com/neuron=2", []string{"unready"}},
	} {
		t.Run(c.hardware+" "+c.tags, func(t *testing.T) {
			shape := cloud.Shape{
				CPUs: 1, MemoryBytes: 1, Devices: []cloud.Device{{Resource: c.hardware, Count: 2}},
				GPULabel: "gpu", TagName: plainNamer, Guesses: []cloud.Guess{plainNamer.GPULabel("gpu", nvidia), plainNamer.GPULabel("gpu", amd)},
			}
			node, findings, err := Build(cloud.Group{Tags: tagsOf(c.tags)}, shape)
			if err != nil {
				t.Fatal(err)
			}
			var offered []string
			for _, name := range slices.Sorted(maps.Keys(node.Status.Allocatable)) {
				if amount := node.Status.Allocatable[name]; strings.Contains(string(name), "/") && !amount.IsZero() {
					offered = append(offered, fmt.Sprintf("%s=%s", name, &amount))
				}
			}
			if got := strings.Join(offered, " "); got != c.want {
				t.Errorf("it offers %q, want %q", got, c.want)
			}
			checkAdvice(t, findings, c.advice)
		})
	}
}

func TestStartupTaints(t *testing.T) {
	for _, c := range []struct {
		tags, overrides string
		kept            bool
		advice          []string
	}{
		{"taint:efs.csi.aws.com/agent-not-ready=:NoExecute", "", false, []string{"--startup-taint=efs.csi.aws.com/agent-not-ready"}},
		{"taint:azurelustre.csi.azure.com/agent-not-ready=:NoSchedule", "", false, []string{"--startup-taint"}},
		{"", "taint:node.cilium.io/agent-not-ready=true:NO_EXECUTE", false, []string{"--startup-taint"}},
		{"", "taint:cni.istio.io/not-ready=:NO_SCHEDULE", false, []string{"--startup-taint"}},
		{"", "taint:readiness.k8s.io/network=pending:NO_SCHEDULE", false, []string{"--startup-taint"}},
		// The autoscaler knows these by itself.
		{"", "taint:startup-taint.cluster-autoscaler.kubernetes.io/a=:NO_SCHEDULE", true, nil},
		{"", "taint:node.cloudprovider.kubernetes.io/uninitialized=:NO_SCHEDULE", true, nil},
		// The in-tree providers drop these.
		{"", "taint:own=:NO_SCHEDULE", true, []string{"--startup-taint=own"}},
		{"taint:own=a:noschedule", "", true, []string{"--startup-taint=own"}},
		// They keep these, or no pod minds them.
		{"taint:own=:NoSchedule", "taint:own=:NO_SCHEDULE", true, nil},
		{"", "taint:own=a:NO_SCHEDULE", true, nil},
		{"", "taint:own=:PREFER_NO_SCHEDULE", true, nil},
	} {
		t.Run(c.tags+c.overrides, func(t *testing.T) {
			node, findings, err := Build(cloud.Group{Tags: tagsOf(c.tags)}, cloud.Shape{CPUs: 1, MemoryBytes: 1, Overrides: tagsOf(c.overrides)})
			if err != nil {
				t.Fatal(err)
			}
			if kept := len(node.Spec.Taints) > 0; kept != c.kept {
				t.Errorf("the taints are %v", node.Spec.Taints)
			}
			checkAdvice(t, findings, c.advice)
		})
	}
}
