package shape

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

const (
	aksPoolTag   = "aks-managed-poolName"
	aksSpotLabel = aksPrefix + "scalesetpriority"

	// AKS lets a pool's pod limit be anything between these, and the set does not show it.
	aksLeastPods, aksMostPods = 10, 250
)

// aksImage matches the ID of one of AKS's images, with its OS, name and version.
var aksImage = regexp.MustCompile(`(?i)/galleries/AKS(Ubuntu|AzureLinux|Windows)/images/(?:windows-)?([^/]+)/versions/([^/]+)$`)

func managedByAKS(s *armapi.ScaleSet) bool {
	for name := range s.Tags {
		if strings.EqualFold(name, aksPoolTag) {
			return true
		}
	}
	return false
}

// applyAKS adds the reservations and the taint that AKS gives a pool's Nodes.
func applyAKS(shape *cloud.Shape, set *armapi.ScaleSet) {
	tags := TemplateTags(set.Tags)
	shape.Pods = aksMostPods
	shape.Reserved = aksReserved(*shape, cmp.Or(nodetemplate.TaggedPods(tags), aksLeastPods))
	shape.Guesses = append(shape.Guesses, tagNamer.TooMuch(corev1.ResourcePods,
		"the pool's maxPods is unknown, and AKS reserves memory by it, so the node template may offer more pods and memory than a real Node",
		"the pool's maxPods"))
	if !slices.ContainsFunc(tags, func(tag cloud.Tag) bool { return tag.Kind == cloud.LabelTag || tag.Kind == cloud.TaintTag }) {
		shape.Guesses = append(shape.Guesses, cloud.Guess{Finding: cloud.Finding{
			Severity: cloud.Info,
			Problem:  "the scale set does not show the labels and taints that you gave the AKS pool, so the node template lacks them until the pool has had a Node",
			Remedy: "if pods select its labels, scale the pool to 1 once, or repeat them in the tags " +
				tagNamer(cloud.LabelTag, "KEY") + " and " + tagNamer(cloud.TaintTag, "KEY"),
		}})
	}
	if set.Spot() {
		shape.Overrides = append(shape.Overrides, cloud.Tag{
			Kind: cloud.TaintTag, Key: aksSpotLabel, Value: "spot:NoSchedule", Source: "the taint of an AKS spot pool",
		})
	}
}

// aksReserved follows what AKS publishes for 1.29 and later.
func aksReserved(shape cloud.Shape, pods int64) cloud.Reserved {
	// The Linux images use ext4, whose inode tables alone take one byte in 64.
	reserved := nodetemplate.KubeletReserved(shape.EphemeralBytes, shape.EphemeralBytes/64)
	if shape.OS == "windows" {
		// AKS sets no eviction thresholds on Windows, and keeps memory for the system instead.
		reserved = cloud.Reserved{MemoryBytes: 2 * gibibyte, EphemeralBytes: nodetemplate.LeastFileSystemOverhead}
	}
	// The published table ends at 64 cores.
	cpus := min(shape.CPUs, 64)
	reserved.MilliCPUs = 60*min(cpus, 1) + 40*min(max(cpus-1, 0), 1) + 20*min(max(cpus-2, 0), 2) + 10*max(cpus-4, 0)
	reserved.MemoryBytes += min((50+20*min(pods, aksMostPods))<<20, shape.MemoryBytes/4)
	return reserved
}

// poolLabels are those that only a pool of AKS has.
func poolLabels(set *armapi.ScaleSet, shape cloud.Shape, resourceGroup string, canBeEmpty bool) []cloud.Label {
	labels := map[string]string{
		aksPrefix + "cluster":       resourceGroup,
		aksPrefix + "role":          "agent",
		aksPrefix + "nodepool-type": "VirtualMachineScaleSets",
		aksPrefix + "priority":      "regular",
	}
	if set.Spot() {
		labels[aksPrefix+"priority"], labels[aksSpotLabel] = "spot", "spot"
	}
	// A system pool always has a Node.
	if canBeEmpty {
		labels[aksPrefix+"mode"] = "user"
	}
	if len(set.SizeNames()) == 1 && shape.CPUs > 0 {
		labels[aksPrefix+"sku-cpu"] = strconv.FormatInt(shape.CPUs, 10)
		labels[aksPrefix+"sku-memory"] = strconv.FormatInt(shape.MemoryBytes>>20, 10)
	}
	if match := aksImage.FindStringSubmatch(set.Properties.Profile.StorageProfile.ImageReference.ID); match != nil {
		system, name, version := match[1], match[2], match[3]
		labels[aksPrefix+"node-image-version"] = "AKS" + system + "-" + name + "-" + version
		release, _, _ := strings.Cut(name, "-")
		if shape.OS != "windows" {
			labels[aksPrefix+"os-sku"] = system
		} else if build := nodetemplate.WindowsBuild(release); build != "" {
			labels[aksPrefix+"os-sku"], labels[corev1.LabelWindowsBuild] = system+release, build
		}
	}
	// The name of a resource group, for one, can be too long for a label.
	maps.DeleteFunc(labels, func(_, value string) bool { return len(validation.IsValidLabelValue(value)) > 0 })
	return inOrder(labels)
}

// IsAKSPool reports whether AKS manages the set.
func IsAKSPool(set *armapi.ScaleSet) bool { return set.Tags[aksPoolTag] != "" }
