package shape

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
)

const (
	// windowsAddresses is a resource that EKS adds to every Windows pod's requests.
	windowsAddresses = "vpc.amazonaws.com/PrivateIPv4Address"

	// EKS caps a managed group's pods at smallNodePods, or from largeNodeCPUs at largeNodePods.
	smallNodePods, largeNodePods, largeNodeCPUs = 110, 250, 30

	// efaHugePagesMiB is what the EFA driver sets aside, by EKS's guide: 5,128 pages of 2 MiB.
	efaHugePagesMiB = 5128 * 2
)

var windowsRelease = regexp.MustCompile(`(?i)^windows\D*(20\d\d)`)

// kubelet is what can be told of how a group's machines join the cluster.
type kubelet struct {
	machine
	// managed says that the group belongs to EKS.
	managed bool
	// amiType and version are empty unless EKS has answered.
	amiType, version string
	// givenPods is the pod limit in the group's tags or its user data, or zero.
	givenPods int64
}

func newKubelet(p Blueprint, m machine, ng *ekstypes.Nodegroup) kubelet {
	k := kubelet{machine: m, managed: p.Nodegroup != "", givenPods: cmp.Or(p.Pods, nodetemplate.TaggedPods(m.userData.Settings))}
	if ng != nil {
		k.amiType, k.version = string(ng.AmiType), aws.ToString(ng.Version)
	}
	return k
}

func (k kubelet) windows() bool { return k.image.windows || strings.HasPrefix(k.amiType, "WINDOWS") }

func (k kubelet) custom() bool { return k.amiType == string(ekstypes.AMITypesCustom) }

// stock reports whether the image is one that AWS publishes for EKS.
func (k kubelet) stock() bool { return k.amiType != "" && !k.custom() || k.image.fromEKS() }

func (k kubelet) bottlerocket() bool {
	return k.image.bottlerocket() || strings.HasPrefix(k.amiType, "BOTTLEROCKET")
}

// reservesByDefault reports whether the image's own formulas are known to be in force.
func (k kubelet) reservesByDefault() bool {
	return k.stock() && !k.windows() && (k.managed || k.userData.RunsEKSSetup) && !k.userData.SetsReservations
}

// mostPods holds with prefix delegation too, which only the cluster knows about.
func (k kubelet) mostPods() int64 {
	switch {
	case k.windows() || !k.stock():
		return smallNodePods
	case !k.managed || k.custom():
		return max(smallNodePods, k.addressPods())
	case k.cpus >= largeNodeCPUs:
		return largeNodePods
	}
	return smallNodePods
}

// apply adds what the kubelet and EKS's controllers make of the machine.
func (k kubelet) apply(shape *cloud.Shape) {
	shape.Pods = k.mostPods()
	shape.Reserved = nodetemplate.KubeletReserved(shape.EphemeralBytes, nodetemplate.LeastFileSystemOverhead)
	if k.reservesByDefault() {
		k.applyReservations(shape)
	} else {
		shape.Guesses = append(shape.Guesses, tagNamer.OwnKubelet())
	}
	if k.windows() {
		k.applyWindows(shape)
	}
	shape.Expected = k.sharedSettings()
	if k.setsHugePagesAside() {
		shape.Expected = append(shape.Expected, cloud.Tag{
			Kind: cloud.ResourceTag, Key: corev1.ResourceHugePagesPrefix + "2Mi", Value: fmt.Sprintf("%dMi", efaHugePagesMiB), Source: "the EFA driver",
		})
	}
	if k.labelsItsGPU() {
		shape.Labels = append(shape.Labels, cloud.Label{Key: "nvidia.com/gpu.present", Value: "true"})
	}
}

// sharedSettings are those that the user data gives every kind of machine in the group.
func (k kubelet) sharedSettings() []cloud.Tag {
	return slices.DeleteFunc(slices.Clone(k.userData.Settings), func(setting cloud.Tag) bool {
		return slices.ContainsFunc(k.specs, func(spec launchSpec) bool { return !slices.Contains(spec.userData.Settings, setting) })
	})
}

// setsHugePagesAside is false for the systems that lack the driver's installer, and for a machine that would have little left.
func (k kubelet) setsHugePagesAside() bool {
	return k.deviceIndex(efa) >= 0 && !k.bottlerocket() && !k.windows() && k.memoryMiB > 2*efaHugePagesMiB
}

// applyReservations follows the formulas that EKS's Linux images use.
func (k kubelet) applyReservations(shape *cloud.Shape) {
	usualPods := min(k.addressPods(), shape.Pods)
	// 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
	shape.Reserved.MilliCPUs += 60*min(k.cpus, 1) + 10*min(max(k.cpus-1, 0), 1) + 5*min(max(k.cpus-2, 0), 2) + 25*max(k.cpus-4, 0)/10
	shape.Reserved.MemoryBytes += k.reservedMiB(shape.Pods) << 20
	shape.Reserved.EphemeralBytes += 1 << 30
	if k.interfaces > 0 && usualPods < shape.Pods {
		shape.Guesses = append(shape.Guesses, tagNamer.TooMuch(corev1.ResourcePods,
			fmt.Sprintf("the node template allows %d pods, but without prefix delegation a Node allows %d", shape.Pods, usualPods),
			"a real Node's allocatable pods"))
	}
}

// reservedMiB takes the machine's memory down to the least that any of its types leaves to pods.
func (k kubelet) reservedMiB(podLimit int64) (most int64) {
	for _, t := range k.each() {
		// Amazon Linux reserves by the addresses, whatever limit it is given.
		pods := t.addressPods()
		if k.bottlerocket() {
			pods = cmp.Or(k.givenPods, min(pods, podLimit))
		}
		most = max(most, 255+11*pods-(t.memoryMiB-k.memoryMiB))
	}
	return most
}

func (k kubelet) applyWindows(shape *cloud.Shape) {
	shape.OS = "windows"
	if match := windowsRelease.FindStringSubmatch(k.amiType); match != nil {
		shape.Labels = appendLabel(shape.Labels, corev1.LabelWindowsBuild, nodetemplate.WindowsBuild(match[1]))
	} else if match := windowsRelease.FindStringSubmatch(k.image.name); match != nil {
		shape.Labels = appendLabel(shape.Labels, corev1.LabelWindowsBuild, nodetemplate.WindowsBuild(match[1]))
	}
	severity, problem := cloud.Warning, "on EKS every Windows pod requests an address, and the node template offers none"
	if (k.managed || k.stock()) && k.addresses > 1 {
		// Windows uses one interface, whose first address is the Node's own.
		shape.Devices = append(shape.Devices, cloud.Device{Resource: windowsAddresses, Count: k.addresses - 1})
		severity = cloud.Info
		problem = fmt.Sprintf("the node template has addresses for %d Windows pods, and with prefix delegation a Node has more", k.addresses-1)
	}
	shape.Guesses = append(shape.Guesses, tagNamer.Resource(severity, windowsAddresses, problem, "what a real Node offers"))
}

// labelsItsGPU reports whether the image sets nvidia.com/gpu.present.
func (k kubelet) labelsItsGPU() bool {
	release, err := version.ParseGeneric(k.version)
	return err == nil && release.AtLeast(version.MajorMinor(1, 35)) && strings.HasPrefix(k.amiType, "AL2023") && k.deviceIndex(nvidiaGPU) >= 0
}
