package vmss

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
	"github.com/scaleshim/scaleshim/internal/nodetemplate"
)

// noZone is the zone label of a VM outside the zones, in its first fault domain.
const noZone = "0"

// Shape implements cloud.Backend.
func (b *backend) Shape(ctx context.Context, group cloud.Group) (cloud.Shape, error) {
	served, err := b.served(group.ID)
	if err != nil {
		return cloud.Shape{}, err
	}
	set := served.snapshot().resource
	if set == nil {
		return cloud.Shape{}, fmt.Errorf("scale set %q has not been read yet", group.ID)
	}
	shape, names := shapeOfModel(set), set.sizeNames()
	if len(names) == 1 {
		shape.InstanceType = names[0]
	}
	if err = b.measure(ctx, &shape, set); err != nil {
		err = fmt.Errorf("sizing scale set %q: %w", group.ID, err)
		if errors.Is(err, cloud.ErrDenied) || errors.Is(err, cloud.ErrNotFound) {
			err = fmt.Errorf("%w; resource tags for cpu and memory can stand in", err)
		}
	}
	shape.Labels = labelsOf(set, shape, b.config.predictions)
	if set.managedByAKS() {
		applyAKS(&shape, set)
		if b.config.predictions {
			shape.Labels = append(shape.Labels, poolLabels(set, shape, b.config.resourceGroup, group.Min == 0)...)
		}
	} else {
		shape.Reserved = nodetemplate.KubeletReserved(shape.EphemeralBytes, nodetemplate.LeastFileSystemOverhead)
		shape.Guesses = append(shape.Guesses, tagNamer.OwnKubelet())
	}
	shape.Guesses = append(shape.Guesses, machineGuesses(shape, set, b.Traits().GPULabel)...)
	return shape, err
}

func machineGuesses(shape cloud.Shape, set *setResource, gpuLabel string) []cloud.Guess {
	guesses := []cloud.Guess{tagNamer.GPULabel(gpuLabel, amdGPU)}
	// AKS labels its NVIDIA Nodes itself. Elsewhere the template's label is only a guess.
	if !set.managedByAKS() {
		guesses = append(guesses, tagNamer.GPULabel(gpuLabel, nvidiaGPU))
	}
	if device := set.device(); device != "" && len(shape.Devices) == 0 {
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
func shapeOfModel(set *setResource) cloud.Shape {
	profile := set.Properties.Profile
	shape := cloud.Shape{OS: "linux", Region: strings.ToLower(strings.ReplaceAll(set.Location, " ", "")), Zone: noZone}
	disk := cmp.Or(profile.StorageProfile.OSDisk, &osDisk{})
	// A set made from a specialized image has no OS profile.
	if profile.OSProfile.WindowsConfiguration != nil || strings.EqualFold(disk.OSType, "Windows") {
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

// sizeNames has several names for a set with an instance mix.
func (s *setResource) sizeNames() []string {
	var names []string
	for _, z := range s.Properties.SKUProfile.VMSizes {
		names = append(names, z.Name)
	}
	if len(names) == 0 {
		return []string{s.SKU.Name}
	}
	return names
}

// measure gives a mix the least of each resource, so that a pod that fits the
// template fits whichever size Azure picks.
func (b *backend) measure(ctx context.Context, shape *cloud.Shape, set *setResource) error {
	var sizes []size
	for _, name := range set.sizeNames() {
		z, err := b.catalogue.lookUp(ctx, shape.Region, name)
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
		least.memory, least.accelerators = min(least.memory, z.memory), min(least.accelerators, z.accelerators)
	}
	if available := set.Properties.Profile.HardwareProfile.VMSizeProperties.VCPUsAvailable; available > 0 {
		least.cpus = min(least.cpus, available)
	}
	shape.InstanceType, shape.Arch, shape.CPUs, shape.MemoryBytes = least.name, least.arch, least.cpus, least.memory
	if device := set.device(); device != "" && least.accelerators > 0 {
		shape.Devices = []cloud.Device{{Resource: device, Count: least.accelerators}}
	}
	if len(sizes) > 1 {
		shape.Findings = append(shape.Findings, cloud.Finding{
			Severity: cloud.Info,
			Problem:  fmt.Sprintf("Azure picks among %s, so the node template has the least of each resource", strings.Join(set.sizeNames(), ", ")),
			Remedy:   "mix only sizes with the same CPUs and memory, or larger pods will not scale the set from zero",
		})
	}
	return nil
}

// device is the kind of accelerator that every VM of the set has, or "".
func (s *setResource) device() string {
	names := s.sizeNames()
	device := deviceOf(names[0])
	if slices.ContainsFunc(names, func(name string) bool { return deviceOf(name) != device }) {
		return ""
	}
	return device
}

// blueprint is what a reading says about a scale set's next VM.
type blueprint struct{ Set *setResource }

// Key implements cloud.Blueprint, with a digest of all that Shape and Price read.
func (p blueprint) Key() string {
	set := p.Set
	digest := fnv.New64a()
	// Neither a hash nor these types can fail, and a map's keys come out in order.
	_ = json.NewEncoder(digest).Encode(struct {
		Location     string
		Sizes, Zones []string
		Tags         map[string]string
		Profile      vmProfile
		Mix          cloud.Mix
	}{set.Location, set.sizeNames(), set.Zones, set.Tags, set.Properties.Profile, set.mix()})
	return strconv.FormatUint(digest.Sum64(), 16)
}
