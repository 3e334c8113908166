package shape

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/cloud"
)

const (
	nvidiaGPU   = "nvidia.com/gpu"
	neuronCores = "aws.amazon.com/neuroncore"
	efa         = "vpc.amazonaws.com/efa"
	// pairedFrom is the cores of a Trainium2 chip. From that chip on, two are offered as one by default.
	pairedFrom = 8
	// typesPerCall is the most that DescribeInstanceTypes takes.
	typesPerCall = 100
)

// gpuResources are the names under which each maker's device plugin offers its GPUs.
var gpuResources = map[string]string{"nvidia": nvidiaGPU, "amd": "amd.com/gpu", "habana": "habana.ai/gaudi"}

type instanceType struct {
	name string
	// arch is in Kubernetes' spelling.
	arch            string
	cpus, memoryMiB int64
	devices         []cloud.Device
	// interfaces are those of the default network card, and addresses the IPv4
	// addresses that each can have.
	interfaces, addresses int64
	localDisks            bool
	// pairsCores says that its Neuron cores are counted in pairs.
	pairsCores         bool
	previousGeneration bool
	// members are all the types that it stands for, if it stands for several.
	members []instanceType
}

func (c *Catalogue) instanceType(ctx context.Context, name string) (instanceType, error) {
	return c.types.Get(ctx, name, func() (instanceType, error) {
		found, err := c.describeTypes(ctx, []ec2types.InstanceType{ec2types.InstanceType(name)})
		if err != nil {
			return instanceType{name: name}, fmt.Errorf("instance type %s: %w", name, err)
		}
		return found[0], nil
	})
}

// describeTypes returns at least one type, or an error.
func (c *Catalogue) describeTypes(ctx context.Context, names []ec2types.InstanceType) ([]instanceType, error) {
	var found []instanceType
	for batch := range slices.Chunk(names, typesPerCall) {
		listing := ec2.NewDescribeInstanceTypesPaginator(c.api.EC2, &ec2.DescribeInstanceTypesInput{InstanceTypes: batch})
		token := func(page *ec2.DescribeInstanceTypesOutput) *string { return page.NextToken }
		for page, err := range awsapi.LookUpPages(ctx, c.api, awsapi.DescribeTypes, listing, token) {
			if err != nil {
				return nil, err
			}
			for i := range page.InstanceTypes {
				found = append(found, newInstanceType(&page.InstanceTypes[i]))
			}
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%w in %s", cloud.ErrNotFound, c.api.Region)
	}
	return found, nil
}

func newInstanceType(info *ec2types.InstanceTypeInfo) instanceType {
	t := instanceType{name: string(info.InstanceType), localDisks: aws.ToBool(info.InstanceStorageSupported)}
	t.previousGeneration = info.CurrentGeneration != nil && !*info.CurrentGeneration
	if network := info.NetworkInfo; network != nil {
		t.interfaces, t.addresses = int64(aws.ToInt32(network.MaximumNetworkInterfaces)), int64(aws.ToInt32(network.Ipv4AddressesPerInterface))
		for _, card := range network.NetworkCards {
			if aws.ToInt32(card.NetworkCardIndex) == aws.ToInt32(network.DefaultNetworkCardIndex) {
				t.interfaces = cmp.Or(int64(aws.ToInt32(card.MaximumNetworkInterfaces)), t.interfaces)
			}
		}
	}
	if info.ProcessorInfo != nil && len(info.ProcessorInfo.SupportedArchitectures) > 0 {
		t.arch = kubernetesArch(string(info.ProcessorInfo.SupportedArchitectures[0]))
	}
	if info.VCpuInfo != nil {
		t.cpus = int64(aws.ToInt32(info.VCpuInfo.DefaultVCpus))
	}
	if info.MemoryInfo != nil {
		t.memoryMiB = aws.ToInt64(info.MemoryInfo.SizeInMiB)
	}
	if info.GpuInfo != nil {
		for _, gpu := range info.GpuInfo.Gpus {
			// A fraction of a GPU has the count zero, and is one device to the node.
			count := cmp.Or(aws.ToInt32(gpu.Count), aws.ToInt32(gpu.LogicalGpuCount), 1)
			t.addDevices(gpuResources[strings.ToLower(aws.ToString(gpu.Manufacturer))], count)
		}
	}
	if info.NeuronInfo != nil {
		for _, neuron := range info.NeuronInfo.NeuronDevices {
			t.addDevices("aws.amazon.com/neuron", aws.ToInt32(neuron.Count))
			if neuron.CoreInfo == nil {
				continue
			}
			cores := aws.ToInt32(neuron.CoreInfo.Count)
			if cores >= pairedFrom {
				cores, t.pairsCores = cores/2, true
			}
			t.addDevices(neuronCores, aws.ToInt32(neuron.Count)*cores)
		}
	}
	return t
}

func (t *instanceType) addDevices(resource string, count int32) {
	if i := t.deviceIndex(resource); i >= 0 {
		t.devices[i].Count += int64(count)
	} else if resource != "" && count > 0 {
		t.devices = append(t.devices, cloud.Device{Resource: resource, Count: int64(count)})
	}
}

func (t *instanceType) deviceIndex(resource string) int {
	return slices.IndexFunc(t.devices, func(d cloud.Device) bool { return d.Resource == resource })
}

func kubernetesArch(arch string) string {
	switch {
	case arch == "":
		return ""
	case strings.HasPrefix(arch, "arm64"):
		return "arm64"
	}
	return "amd64"
}

// leastMatch returns what every type that meets the requirements has, since AWS may
// launch any of them. With an error it returns the requirements' own minimums.
func (c *Catalogue) leastMatch(ctx context.Context, wanted *Requirements, im image) (instanceType, error) {
	// This call does not support price protection.
	attributes := *wanted
	attributes.OnDemandMaxPricePercentageOverLowestPrice, attributes.SpotMaxPricePercentageOverLowestPrice = nil, nil
	attributes.MaxSpotPriceAsPercentageOfOptimalOnDemandPrice = nil
	input := &ec2.GetInstanceTypesFromInstanceRequirementsInput{
		InstanceRequirements: &attributes,
		ArchitectureTypes:    []ec2types.ArchitectureType{ec2types.ArchitectureType(im.arch)},
		VirtualizationTypes:  []ec2types.VirtualizationType{ec2types.VirtualizationType(cmp.Or(im.virtualization, "hvm"))},
	}
	key, err := json.Marshal(input)
	if err != nil {
		return minimums(wanted, im), fmt.Errorf("instance requirements: %w", err)
	}
	least, err := c.matches.Get(ctx, string(key), func() (instanceType, error) {
		var names []ec2types.InstanceType
		listing := ec2.NewGetInstanceTypesFromInstanceRequirementsPaginator(c.api.EC2, input)
		token := func(page *ec2.GetInstanceTypesFromInstanceRequirementsOutput) *string { return page.NextToken }
		for page, err := range awsapi.LookUpPages(ctx, c.api, awsapi.MatchTypes, listing, token) {
			if err != nil {
				return instanceType{}, err
			}
			for _, match := range page.InstanceTypes {
				names = append(names, ec2types.InstanceType(aws.ToString(match.InstanceType)))
			}
		}
		found, err := c.describeTypes(ctx, names)
		if err != nil {
			return instanceType{}, err
		}
		// DescribeInstanceTypes has an order of its own.
		first := max(slices.IndexFunc(found, func(t instanceType) bool { return t.name == string(names[0]) }), 0)
		found[0], found[first] = found[first], found[0]
		return commonPart(found), nil
	})
	if err != nil {
		return minimums(wanted, im), fmt.Errorf("the types that meet its instance requirements: %w", err)
	}
	return least, nil
}

// commonPart has the name of the first type, as in the in-tree provider, and the least of each resource.
func commonPart(types []instanceType) instanceType {
	least := types[0]
	least.members = nil
	for _, t := range types {
		least = least.limitedTo(t)
		least.members = append(least.members, t.each()...)
	}
	return least
}

// each returns the types that it stands for.
func (t *instanceType) each() []instanceType {
	if len(t.members) > 0 {
		return t.members
	}
	return []instanceType{*t}
}

func bySize(a, b instanceType) int {
	return cmp.Or(cmp.Compare(a.cpus, b.cpus), cmp.Compare(a.memoryMiB, b.memoryMiB), cmp.Compare(len(a.devices), len(b.devices)))
}

// limitedTo returns the type with no more of any resource than the other has.
func (t *instanceType) limitedTo(other instanceType) instanceType {
	least := *t
	least.cpus, least.memoryMiB = min(t.cpus, other.cpus), min(t.memoryMiB, other.memoryMiB)
	least.interfaces, least.addresses = min(t.interfaces, other.interfaces), min(t.addresses, other.addresses)
	least.localDisks, least.devices = t.localDisks && other.localDisks, nil
	for _, device := range t.devices {
		if i := other.deviceIndex(device.Resource); i >= 0 {
			least.devices = append(least.devices, cloud.Device{Resource: device.Resource, Count: min(device.Count, other.devices[i].Count)})
		}
	}
	return least
}

// addressPods is how many pods the VPC CNI has addresses for without prefix
// delegation, plus the two that use the host's network.
func (t *instanceType) addressPods() int64 { return t.interfaces*max(t.addresses-1, 0) + 2 }

func minimums(wanted *Requirements, im image) instanceType {
	t := instanceType{arch: kubernetesArch(im.arch)}
	if wanted.VCpuCount != nil {
		t.cpus = int64(aws.ToInt32(wanted.VCpuCount.Min))
	}
	if wanted.MemoryMiB != nil {
		t.memoryMiB = int64(aws.ToInt32(wanted.MemoryMiB.Min))
	}
	if wanted.AcceleratorCount != nil && len(wanted.AcceleratorManufacturers) == 1 {
		t.addDevices(gpuResources[string(wanted.AcceleratorManufacturers[0])], aws.ToInt32(wanted.AcceleratorCount.Min))
	}
	return t
}
