package awssim

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// The images that exist.
const (
	LinuxImage        = "ami-00000000000000001"
	ArmImage          = "ami-00000000000000002"
	WindowsImage      = "ami-00000000000000003"
	BottlerocketImage = "ami-00000000000000004"
	// CustomImage is the only one that EKS does not publish.
	CustomImage = "ami-00000000000000005"
)

type image struct {
	name, arch, platform string
	volumes              []Volume // the root comes first
}

var images = map[string]image{
	LinuxImage:        {"amazon-eks-node-al2023-x86_64", "x86_64", "", []Volume{{"/dev/xvda", 20}}},
	ArmImage:          {"amazon-eks-node-al2023-arm64", "arm64", "", []Volume{{"/dev/xvda", 20}}},
	WindowsImage:      {"Windows_Server-2022-English-Core-EKS_Optimized", "x86_64", "windows", []Volume{{"/dev/sda1", 50}}},
	BottlerocketImage: {"bottlerocket-aws-k8s-x86_64", "x86_64", "", []Volume{{"/dev/xvda", 2}, {"/dev/xvdb", 20}}},
	CustomImage:       {"our-own-linux", "x86_64", "", []Volume{{"/dev/xvda", 20}}},
}

type instanceType struct {
	name, arch      string
	cpus, memoryMiB int
	// addresses is how many IPv4 addresses each network interface can have.
	interfaces, addresses int
	localDisks            bool
	gpuMaker              string
	// gpus is zero for a type that has a fraction of one.
	gpus                 int
	neurons, neuronCores int
	previousGeneration   bool
}

// instanceTypes has one type of each kind that needs its own handling.
var instanceTypes = []instanceType{
	{name: "c5.xlarge", arch: "x86_64", cpus: 4, memoryMiB: 8192, interfaces: 4, addresses: 15},
	{name: "g4ad.xlarge", arch: "x86_64", cpus: 4, memoryMiB: 16384, interfaces: 2, addresses: 4, localDisks: true, gpuMaker: "AMD", gpus: 1},
	{name: "g4dn.xlarge", arch: "x86_64", cpus: 4, memoryMiB: 16384, interfaces: 3, addresses: 10, localDisks: true, gpuMaker: "NVIDIA", gpus: 1},
	{name: "g4dn.12xlarge", arch: "x86_64", cpus: 48, memoryMiB: 196608, interfaces: 8, addresses: 30, localDisks: true, gpuMaker: "NVIDIA", gpus: 4},
	{name: "g6f.large", arch: "x86_64", cpus: 2, memoryMiB: 8192, interfaces: 2, addresses: 10, localDisks: true, gpuMaker: "NVIDIA"},
	{name: "inf2.24xlarge", arch: "x86_64", cpus: 96, memoryMiB: 393216, interfaces: 15, addresses: 50, neurons: 6, neuronCores: 2},
	{name: "m5.large", arch: "x86_64", cpus: 2, memoryMiB: 8192, interfaces: 3, addresses: 10},
	{name: "m5.xlarge", arch: "x86_64", cpus: 4, memoryMiB: 16384, interfaces: 4, addresses: 15},
	{name: "m5.24xlarge", arch: "x86_64", cpus: 96, memoryMiB: 393216, interfaces: 15, addresses: 50},
	{name: "m6g.large", arch: "arm64", cpus: 2, memoryMiB: 8192, interfaces: 3, addresses: 10},
	{name: "mac2.metal", arch: "arm64_mac", cpus: 8, memoryMiB: 16384, interfaces: 8, addresses: 30},
	{name: "r5.2xlarge", arch: "x86_64", cpus: 8, memoryMiB: 65536, interfaces: 4, addresses: 15},
	{name: "r5.12xlarge", arch: "x86_64", cpus: 48, memoryMiB: 393216, interfaces: 8, addresses: 30},
	{name: "r3.large", arch: "x86_64", cpus: 2, memoryMiB: 15616, interfaces: 3, addresses: 10, previousGeneration: true},
	{name: "trn2.48xlarge", arch: "x86_64", cpus: 192, memoryMiB: 2097152, interfaces: 2, addresses: 50, neurons: 16, neuronCores: 8},
}

func (*Cloud) describeImages(r *request) *apiError {
	ids := r.list("ImageId")
	for _, id := range ids {
		if _, exists := images[id]; !exists {
			if !strings.HasPrefix(id, "ami-") {
				return rejection("InvalidAMIID.Malformed", "Invalid id: %q", id)
			}
			return rejection("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", id)
		}
	}
	d := &r.out
	each(d, "imagesSet", "item", ids, func(id string) {
		im := images[id]
		d.text("imageId", id)
		d.text("name", im.name)
		d.text("architecture", im.arch)
		d.optional("platform", im.platform)
		d.text("virtualizationType", "hvm")
		d.text("rootDeviceName", im.volumes[0].Device)
		writeVolumes(d, "blockDeviceMapping", im.volumes)
	})
	return nil
}

func (*Cloud) describeInstanceTypes(r *request) *apiError {
	types := instanceTypes
	if names := r.list("InstanceType"); len(names) > 0 {
		types = slices.DeleteFunc(slices.Clone(types), func(t instanceType) bool { return !slices.Contains(names, t.name) })
		if len(types) < len(names) {
			return rejection("InvalidInstanceType", "The following supplied instance types do not exist: %v", names)
		}
	}
	each(&r.out, "instanceTypeSet", "item", types, func(t instanceType) { t.write(&r.out) })
	return nil
}

func (t instanceType) write(d *document) {
	d.text("instanceType", t.name)
	d.element("processorInfo", func() { d.texts("supportedArchitectures", "item", []string{t.arch}) })
	d.element("vCpuInfo", func() { d.number("defaultVCpus", t.cpus) })
	d.element("memoryInfo", func() { d.number("sizeInMiB", t.memoryMiB) })
	d.text("currentGeneration", strconv.FormatBool(!t.previousGeneration))
	d.text("instanceStorageSupported", strconv.FormatBool(t.localDisks))
	d.element("networkInfo", func() {
		d.number("maximumNetworkInterfaces", t.interfaces)
		d.number("ipv4AddressesPerInterface", t.addresses)
	})
	if t.gpuMaker != "" {
		d.element("gpuInfo", func() {
			each(d, "gpus", "item", []string{t.gpuMaker}, func(maker string) {
				d.text("manufacturer", maker)
				d.number("count", t.gpus)
				d.number("logicalGpuCount", max(t.gpus, 1))
			})
		})
	}
	if t.neurons > 0 {
		d.element("neuronInfo", func() {
			each(d, "neuronDevices", "item", []int{t.neurons}, func(count int) {
				d.number("count", count)
				d.element("coreInfo", func() { d.number("count", t.neuronCores) })
			})
		})
	}
}

func (*Cloud) matchInstanceTypes(r *request) *apiError {
	const prefix = "InstanceRequirements."
	for _, name := range []string{"OnDemandMaxPricePercentageOverLowestPrice", "SpotMaxPricePercentageOverLowestPrice"} {
		if r.Get(prefix+name) != "" {
			return rejection("InvalidParameterValue", "%s is not supported for this operation.", name)
		}
	}
	allowed := r.list(prefix + "AllowedInstanceType")
	minGPUs := r.number(prefix+"AcceleratorCount.Min", 0)
	var names []string
	for _, t := range instanceTypes {
		isAllowed := len(allowed) == 0 || slices.ContainsFunc(allowed, func(pattern string) bool {
			matched, err := path.Match(pattern, t.name)
			return matched && err == nil
		})
		if isAllowed && slices.Contains(r.list("ArchitectureType"), t.arch) &&
			t.cpus >= r.number(prefix+"VCpuCount.Min", 0) && t.memoryMiB >= r.number(prefix+"MemoryMiB.Min", 0) &&
			(minGPUs == 0 || t.gpuMaker == "NVIDIA" && t.gpus >= minGPUs) {
			names = append(names, t.name)
		}
	}
	each(&r.out, "instanceTypeSet", "item", names, func(name string) { r.out.text("instanceType", name) })
	return nil
}
