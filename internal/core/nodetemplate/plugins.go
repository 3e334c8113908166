package nodetemplate

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/scaleshim/scaleshim/cloud"
)

// A shape's devices are what each maker's device plugin offers by default. This file
// corrects them where the user's tags show that a plugin is set up otherwise.

const amdGPU = "amd.com/gpu"

var (
	// renamedGPUs match the names under which a plugin offers GPUs instead of its usual one.
	renamedGPUs = map[corev1.ResourceName]*regexp.Regexp{
		nvidiaGPU: regexp.MustCompile(`^(nvidia\.com/(mig-.+|gpu\.shared)|microsoft\.com/directx)$`),
		amdGPU:    regexp.MustCompile(`^amd\.com/[a-z]px_nps\d+$`),
	}
	// autoscalerGPUs are the resources for which the autoscaler waits on a Node that has the GPU label.
	autoscalerGPUs = regexp.MustCompile(`^((nvidia|amd)\.com/gpu|habana\.ai/gaudi|gpu\.intel\.com/xe|microsoft\.com/directx)$`)
	// accelerators match every resource of the makers of such devices.
	accelerators = regexp.MustCompile(`^((nvidia|amd|xilinx)\.com/|aws\.amazon\.com/neuron)`)
	// migCountLabel is set by NVIDIA's feature discovery, for each kind of slice that it offers by name.
	migCountLabel = regexp.MustCompile(`^(nvidia\.com/mig-.+)\.count$`)
)

// plugins is a Node whose devices are being corrected.
type plugins struct {
	node     *corev1.Node
	shape    cloud.Shape
	set      settings
	findings []cloud.Finding
}

func (d *draft) followDevicePlugins() []cloud.Finding {
	shape := d.shape
	p := &plugins{node: d.node, shape: shape, set: d.tagged}
	// Those labels only hint at what a real Node offers.
	if !d.evidence.Learned.IsCurrent() {
		p.followNVIDIALabels()
	}
	for _, usual := range slices.Sorted(maps.Keys(renamedGPUs)) {
		if other := p.offered(renamedGPUs[usual]); other != "" && p.predicted(usual) > 0 {
			p.offer(usual, 0)
			p.advise(cloud.Info, fmt.Sprintf("the Node offers its GPUs as %s, so the node template has no %s", other, usual),
				"set the tag %s to the number that a real Node also offers under that name, which may be 0", cloud.ResourceTag, string(usual))
		}
	}
	label := setting{cloud.LabelTag, shape.GPULabel}
	isLabelled := d.tagged[label] || d.expected[label] || d.learned[label] || shape.LabelsGPUs
	if other := p.offered(accelerators); isLabelled && other != "" && p.offered(autoscalerGPUs) == "" {
		p.advise(cloud.Warning, fmt.Sprintf("the Node has the label %s and offers %s, which the autoscaler does not know as a GPU, "+
			"so it counts the Node as unready for good", shape.GPULabel, other),
			"take the label off the real Nodes and remove any tag %s; or have the device plugin use its default resource name", cloud.LabelTag, shape.GPULabel)
	}
	return p.findings
}

// followNVIDIALabels reads the labels that configure NVIDIA's plugin, and those that describe what it offers.
func (p *plugins) followNVIDIALabels() {
	gpus, labels := p.predicted(nvidiaGPU), p.node.Labels
	if gpus == 0 {
		return
	}
	count := func(label string) int64 {
		n, _ := strconv.ParseUint(labels[label], 10, 16) // What is no number counts as absent.
		return int64(n)
	}
	for label := range labels {
		if match := migCountLabel.FindStringSubmatch(label); match != nil && !p.set[setting{cloud.ResourceTag, match[1]}] {
			p.offer(corev1.ResourceName(match[1]), count(label)*cmp.Or(count(match[1]+".replicas"), 1))
		}
	}
	devices, replicas := count("nvidia.com/gpu.count"), count("nvidia.com/gpu.replicas")
	p.offer(nvidiaGPU, cmp.Or(devices, gpus)*cmp.Or(replicas, 1))
	if p.offered(renamedGPUs[nvidiaGPU]) != "" {
		return
	}
	var unknownSetUp string
	switch mig, sharing := labels["nvidia.com/mig.config"], labels["nvidia.com/gpu.sharing-strategy"]; {
	case mig != "" && mig != "all-disabled" && (devices == 0 || labels["nvidia.com/mig.strategy"] == "mixed"):
		unknownSetUp = "nvidia.com/mig.config"
		if strings.HasPrefix(mig, "all-") && labels["nvidia.com/mig.strategy"] == "mixed" {
			p.offer(nvidiaGPU, 0)
		}
	case replicas > 0:
		return
	case sharing != "" && sharing != "none":
		unknownSetUp = "nvidia.com/gpu.sharing-strategy"
	case labels["nvidia.com/device-plugin.config"] != "":
		unknownSetUp = "nvidia.com/device-plugin.config"
	default:
		return
	}
	p.advise(cloud.Warning, "the label "+unknownSetUp+" shows that GPUs may be split or shared, and the node template cannot tell into how many",
		"let the group have one Node, or set the tag %s to what a real Node offers, and likewise for each of its other nvidia.com resources", cloud.ResourceTag, nvidiaGPU)
}

// predicted is how many of a device the template has, or zero if a tag has set that.
func (p *plugins) predicted(name corev1.ResourceName) int64 {
	if p.set[setting{cloud.ResourceTag, string(name)}] {
		return 0
	}
	return p.node.Status.Capacity.Name(name, resource.DecimalSI).Value()
}

func (p *plugins) offer(name corev1.ResourceName, count int64) {
	p.node.Status.Capacity[name] = *resource.NewQuantity(count, resource.DecimalSI)
}

// offered returns the first matching resource of which the Node has any, or "".
func (p *plugins) offered(pattern *regexp.Regexp) corev1.ResourceName {
	for _, name := range slices.Sorted(maps.Keys(p.node.Status.Capacity)) {
		if amount := p.node.Status.Capacity[name]; !amount.IsZero() && pattern.MatchString(string(name)) {
			return name
		}
	}
	return ""
}

// advise adds a finding. The remedy is a format for the name of a tag.
func (p *plugins) advise(severity cloud.Severity, problem, remedy string, kind cloud.TagKind, key string) {
	if p.shape.TagName != nil {
		key = p.shape.TagName(kind, key)
	}
	p.findings = append(p.findings, cloud.Finding{Severity: severity, Problem: problem, Remedy: fmt.Sprintf(remedy, key)})
}
