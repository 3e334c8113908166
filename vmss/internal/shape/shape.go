// Package shape predicts the VM that a scale set would launch next.
package shape

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// noZone is the zone label of a VM outside the zones, in its first fault domain.
const noZone = "0"

// GPULabel marks the Nodes whose GPU the autoscaler waits for.
const GPULabel = aksPrefix + acceleratorLabel

// Predict describes the next VM of a scale set, whose lower bound may be zero. With an
// error it still returns what it learned.
func (c *Catalogue) Predict(ctx context.Context, set *armapi.ScaleSet, canBeEmpty bool) (cloud.Shape, error) {
	shape, names := shapeOfModel(set), set.SizeNames()
	if len(names) == 1 {
		shape.InstanceType = names[0]
	}
	err := c.measure(ctx, &shape, set)
	if err != nil {
		err = fmt.Errorf("sizing scale set %q: %w", set.Name, err)
		if errors.Is(err, cloud.ErrDenied) || errors.Is(err, cloud.ErrNotFound) {
			err = fmt.Errorf("%w; resource tags for cpu and memory can stand in", err)
		}
	}
	applyLaunch(&shape, set)
	shape.Labels = labelsOf(set, shape, c.predictsLabels)
	shape.GPULabel, shape.LabelsGPUs, shape.TagName = GPULabel, managedByAKS(set) && deviceOfSet(set) == nvidiaGPU, tagNamer
	if managedByAKS(set) {
		applyAKS(&shape, set)
		if c.predictsLabels {
			shape.Labels = append(shape.Labels, poolLabels(set, shape, c.client.ResourceGroup, canBeEmpty)...)
		}
	} else {
		shape.Reserved = nodetemplate.KubeletReserved(shape.EphemeralBytes, nodetemplate.LeastFileSystemOverhead)
		shape.Guesses = append(shape.Guesses, tagNamer.OwnKubelet())
	}
	shape.Guesses = append(shape.Guesses, machineGuesses(shape, set)...)
	return shape, err
}

func machineGuesses(shape cloud.Shape, set *armapi.ScaleSet) []cloud.Guess {
	guesses := []cloud.Guess{tagNamer.GPULabel(GPULabel, amdGPU)}
	// AKS labels its NVIDIA Nodes itself. Elsewhere the template's label is only a guess.
	if !managedByAKS(set) {
		guesses = append(guesses, tagNamer.GPULabel(GPULabel, nvidiaGPU))
	}
	if device := deviceOfSet(set); device != "" && len(shape.Devices) == 0 {
		guesses = append(guesses, tagNamer.Resource(cloud.Warning, corev1.ResourceName(device),
			fmt.Sprintf("Azure does not say how many %s a VM of this size has, so a pod that requests one cannot grow the set from zero", device),
			"what a real Node offers"))
	}
	if shape.EphemeralBytes == 0 {
		guesses = append(guesses, tagNamer.NoDisk())
	}
	return guesses
}

// shapeOfModel is what the set says of itself.
func shapeOfModel(set *armapi.ScaleSet) cloud.Shape {
	profile := set.Properties.Profile
	shape := cloud.Shape{OS: "linux", Region: set.Region(), Zone: noZone}
	disk := cmp.Or(profile.StorageProfile.OSDisk, &armapi.OSDisk{})
	if set.Windows() {
		shape.OS = "windows"
	}
	shape.EphemeralBytes = int64(disk.DiskSizeGB) * gibibyte
	for i, number := range slices.Sorted(slices.Values(set.Zones)) {
		if name := shape.Region + "-" + number; i == 0 {
			shape.Zone = name
		} else {
			shape.OtherZones = append(shape.OtherZones, cloud.Zone{Name: name, Labels: []cloud.Label{
				{Key: diskZoneLabel, Value: name}, {Key: corev1.LabelFailureDomainBetaZone, Value: name},
			}})
		}
	}
	if len(set.Zones) > 1 {
		shape.Findings = append(shape.Findings, cloud.Finding{
			Severity: cloud.Info,
			Problem:  fmt.Sprintf("Azure picks among %d zones, so a VM that is bought for one zone may start in another", len(set.Zones)),
			Remedy:   "if pods or their disks need a certain zone, use one scale set for each zone",
		})
	}
	return shape
}

// measure gives a mix the least of each resource, so that a pod that fits the
// template fits whichever size Azure picks.
func (c *Catalogue) measure(ctx context.Context, shape *cloud.Shape, set *armapi.ScaleSet) error {
	var sizes []size
	for _, name := range set.SizeNames() {
		z, err := c.lookUp(ctx, shape.Region, name)
		if err != nil {
			return err
		}
		z.name = name
		sizes = append(sizes, z)
	}
	least := slices.MinFunc(sizes, func(a, b size) int {
		return cmp.Or(cmp.Compare(a.cpus, b.cpus), cmp.Compare(a.memory, b.memory))
	})
	for _, z := range sizes {
		shape.MixedDevices = shape.MixedDevices || z.accelerators != sizes[0].accelerators || deviceOf(z.name) != deviceOf(sizes[0].name)
		least.memory, least.accelerators = min(least.memory, z.memory), min(least.accelerators, z.accelerators)
	}
	if available := set.Properties.Profile.HardwareProfile.VMSizeProperties.VCPUsAvailable; available > 0 {
		least.cpus = min(least.cpus, available)
	}
	shape.InstanceType, shape.Arch, shape.CPUs, shape.MemoryBytes = least.name, least.arch, least.cpus, least.memory
	if device := deviceOfSet(set); device != "" && least.accelerators > 0 {
		shape.Devices = []cloud.Device{{Resource: device, Count: least.accelerators}}
	}
	if len(sizes) > 1 {
		shape.Findings = append(shape.Findings, cloud.Finding{
			Severity: cloud.Info,
			Problem:  fmt.Sprintf("Azure picks among %s, so the node template has the least of each resource", strings.Join(set.SizeNames(), ", ")),
			Remedy:   "mix only sizes with the same CPUs and memory, or larger pods will not scale the set from zero",
		})
	}
	return nil
}

// deviceOfSet is the kind of accelerator that every VM of the set has, or "".
func deviceOfSet(s *armapi.ScaleSet) string {
	names := s.SizeNames()
	device := deviceOf(names[0])
	if slices.ContainsFunc(names, func(name string) bool { return deviceOf(name) != device }) {
		return ""
	}
	return device
}

// Blueprint is what a reading says about a scale set's next VM.
type Blueprint struct{ Set *armapi.ScaleSet }

// Key implements cloud.Blueprint, with a digest of all that Shape and Price read.
func (p Blueprint) Key() string {
	set := p.Set
	digest := fnv.New64a()
	// Neither a hash nor these types can fail, and a map's keys come out in order.
	_ = json.NewEncoder(digest).Encode(struct {
		Location     string
		Sizes, Zones []string
		Tags         map[string]string
		Profile      armapi.VMProfile
		Mix          cloud.Mix
	}{set.Location, set.SizeNames(), set.Zones, set.Tags, set.Properties.Profile, set.Mix()})
	return strconv.FormatUint(digest.Sum64(), 16)
}
