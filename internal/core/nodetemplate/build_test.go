package nodetemplate_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
)

var small = cloud.Shape{InstanceType: "small", Region: "r", Zone: "r-1", CPUs: 2, MemoryBytes: 8 << 30}

func tag(kind cloud.TagKind, key, value string) cloud.Tag {
	return cloud.Tag{Kind: kind, Key: key, Value: value, Source: "the-source"}
}

func build(t *testing.T, shape cloud.Shape, tags ...cloud.Tag) (*corev1.Node, []cloud.Finding) {
	t.Helper()
	node, findings, err := nodetemplate.Build(cloud.Group{ID: "a group/with odd characters", Tags: tags}, shape)
	if err != nil {
		t.Fatal(err)
	}
	return node, findings
}

func TestTheShapeGivesTheWellKnownLabelsAndTheCapacity(t *testing.T) {
	shape := small
	shape.Arch, shape.EphemeralBytes, shape.Devices = "arm64", 20<<30, []cloud.Device{{Resource: "amd.com/gpu", Count: 4}}
	node, _ := build(t, shape)
	if problems := validation.IsValidLabelValue(node.Name); len(problems) > 0 {
		t.Errorf("the name %q cannot be a hostname label: %v", node.Name, problems)
	}
	if diff := cmp.Diff(map[string]string{
		"kubernetes.io/hostname": node.Name, "kubernetes.io/arch": "arm64", "kubernetes.io/os": "linux",
		"node.kubernetes.io/instance-type": "small", "topology.kubernetes.io/region": "r", "topology.kubernetes.io/zone": "r-1",
	}, node.Labels); diff != "" {
		t.Error(diff)
	}
	allocatable := make(map[corev1.ResourceName]string)
	for name, quantity := range node.Status.Allocatable {
		allocatable[name] = quantity.String()
	}
	if diff := cmp.Diff(map[corev1.ResourceName]string{
		"cpu": "2", "memory": "8Gi", "pods": "110", "ephemeral-storage": "20Gi", "amd.com/gpu": "4", "nvidia.com/gpu": "0",
	}, allocatable); diff != "" {
		t.Error(diff)
	}
}

func TestTagsOverrideTheShapeAndOverridesTheTags(t *testing.T) {
	shape := small
	shape.Labels = []cloud.Label{{Key: "a", Value: "shape"}, {Key: "b", Value: "shape"}, {Key: "c", Value: "shape"}}
	shape.Overrides = []cloud.Tag{tag(cloud.LabelTag, "c", "override"), tag(cloud.TaintTag, "t", "override:NO_SCHEDULE")}
	node, _ := build(t, shape, tag(cloud.LabelTag, "b", "tag"), tag(cloud.LabelTag, "c", "tag"), tag(cloud.TaintTag, "t", "tag:NoSchedule"))
	if got := node.Labels["a"] + " " + node.Labels["b"] + " " + node.Labels["c"]; got != "shape tag override" {
		t.Errorf("labels from %s", got)
	}
	if diff := cmp.Diff([]corev1.Taint{{Key: "t", Value: "override", Effect: corev1.TaintEffectNoSchedule}}, node.Spec.Taints); diff != "" {
		t.Error(diff)
	}
}

func TestUntidyTagsGiveTheCleanNode(t *testing.T) {
	want, _ := build(t, small, tag(cloud.LabelTag, "team", "a"), tag(cloud.TaintTag, "gpu", ":NoExecute"), tag(cloud.ResourceTag, "pods", "58"))
	got, findings := build(t, small,
		tag(cloud.LabelTag, " team", "a "), tag(cloud.TaintTag, "gpu ", " : noexecute\r"), tag(cloud.ResourceTag, "pods", "\u00a058"))
	// The in-tree providers drop a taint that is spelt so, which is worth a note.
	if diff := cmp.Diff(want, got); diff != "" || len(findings) != 1 || !strings.Contains(findings[0].Remedy, "--startup-taint=gpu") {
		t.Error(diff, findings)
	}
}

func TestABadTagIsLeftOutWithAFindingThatNamesIt(t *testing.T) {
	want, _ := build(t, small)
	for cause, bad := range map[string]cloud.Tag{
		"sets no label":     tag(cloud.UnknownTag, "lable/a", "b"),
		"not a valid":       tag(cloud.LabelTag, "two words", "b"),
		"no Node can have":  tag(cloud.LabelTag, "a", "b,c"),
		"not of the form":   tag(cloud.TaintTag, "a", "NoSchedule"),
		`effect "Never"`:    tag(cloud.TaintTag, "a", "b:Never"),
		`"16 GB" is not`:    tag(cloud.ResourceTag, "memory", "16 GB"),
		`"-1" is not`:       tag(cloud.ResourceTag, "cpu", "-1"),
		`"1e-999999999" is`: tag(cloud.ResourceTag, "cpu", "1e-999999999"),
	} {
		got, findings := build(t, small, bad)
		if len(findings) != 1 || !strings.Contains(findings[0].Problem, cause) || !strings.Contains(findings[0].Problem, bad.Source) {
			t.Errorf("%+v gives %+v, want one finding with %q", bad, findings, cause)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%+v changes the Node: %s", bad, diff)
		}
	}
}

func TestResourceTagsCanStandInForAShape(t *testing.T) {
	cpu, memory := tag(cloud.ResourceTag, "cpu", "4"), tag(cloud.ResourceTag, "memory", "16Gi")
	if _, _, err := nodetemplate.Build(cloud.Group{Tags: []cloud.Tag{cpu}}, cloud.Shape{}); !errors.Is(err, nodetemplate.ErrNoSize) {
		t.Errorf("a Node without memory gives %v", err)
	}
	if node, _ := build(t, cloud.Shape{}, cpu, memory); node.Status.Allocatable.Memory().Value() != 16<<30 {
		t.Errorf("allocatable %v", node.Status.Allocatable)
	}
}

func FuzzTag(f *testing.F) {
	f.Add(uint8(cloud.LabelTag), "example.com/team", "a")
	f.Add(uint8(cloud.TaintTag), "gpu", "true:NoSchedule")
	f.Add(uint8(cloud.ResourceTag), "ephemeral-storage", "1.5e2Gi")
	f.Add(uint8(cloud.OptionTag), "maxnodeprovisiontime", "10m")
	f.Fuzz(func(t *testing.T, kind uint8, key, value string) {
		tags := []cloud.Tag{tag(cloud.TagKind(kind)%(cloud.OptionTag+1), key, value)}
		if options, findings := nodetemplate.ParseOptions(tags); tags[0].Kind == cloud.OptionTag && (options == nodetemplate.Options{}) == (len(findings) == 0) {
			t.Errorf("an option tag must be used or reported: %+v, %v", options, findings)
		}
		node, _, err := nodetemplate.Build(cloud.Group{Tags: tags}, small)
		if errors.Is(err, nodetemplate.ErrNoSize) {
			return
		}
		encoded, err := node.Marshal()
		if err = errors.Join(err, new(corev1.Node).Unmarshal(encoded)); err != nil {
			t.Errorf("the autoscaler could not decode the Node: %v", err)
		}
		for key, value := range node.Labels {
			if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
				t.Errorf("no Node can have the label %q=%q", key, value)
			}
		}
	})
}

func TestReservationsComeOffAllocatableAlone(t *testing.T) {
	shape := small
	shape.Reserved = cloud.Reserved{MilliCPUs: 70, MemoryBytes: 9 << 30, EphemeralBytes: 1}
	node, _ := build(t, shape)
	capacity, free := node.Status.Capacity, node.Status.Allocatable
	if got := fmt.Sprint(capacity.Cpu(), free.Cpu(), capacity.Memory(), free.Memory()); got != "2 1930m 8Gi 0" {
		t.Errorf("got %s", got)
	}
	if _, invented := free[corev1.ResourceEphemeralStorage]; invented {
		t.Error("a Node without a disk offers ephemeral storage")
	}
}

func TestABadTagSettlesNothing(t *testing.T) {
	shape := small
	shape.Reserved.MemoryBytes, shape.Guesses = 1<<30, []cloud.Guess{{Kind: cloud.ResourceTag, Key: "memory"}}
	node, findings := build(t, shape, tag(cloud.ResourceTag, "memory", "lots"))
	if free := node.Status.Allocatable.Memory().String(); free != "7Gi" || len(findings) != 2 {
		t.Errorf("got %s and %v", free, findings)
	}
}

func TestATagThatNamesAZoneRulesOutTheOthers(t *testing.T) {
	disk := func(zone string) []cloud.Label { return []cloud.Label{{Key: "disk", Value: zone}} }
	shape := small
	shape.Labels, shape.OtherZones = disk("r-1"), []cloud.Zone{{Name: "r-2", Labels: disk("r-2")}, {Name: "r-3", Labels: disk("r-3")}}
	for want, pin := range map[string]cloud.Tag{
		"r-1/r-1 r-2/r-2 r-3/r-3 ": tag(cloud.LabelTag, "team", "a"),
		"r-1/r-1 ":                 tag(cloud.LabelTag, corev1.LabelTopologyZone, "r-1"),
		"r-2/r-2 ":                 tag(cloud.LabelTag, corev1.LabelTopologyZone, "r-2"),
		"r-3/r-3 ":                 tag(cloud.LabelTag, "disk", "r-3"),
		"other/r-1 ":               tag(cloud.LabelTag, corev1.LabelTopologyZone, "other"),
	} {
		template, err := nodetemplate.Compose(cloud.Group{Tags: []cloud.Tag{pin}}, shape, nodetemplate.Evidence{})
		nodes := template.Nodes
		got := ""
		for _, node := range nodes {
			got += node.Labels[corev1.LabelTopologyZone] + "/" + node.Labels["disk"] + " "
		}
		if got != want || err != nil {
			t.Errorf("%+v gives %q and %v, want %q", pin, got, err, want)
		}
	}
}
