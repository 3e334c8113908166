package shape

import (
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"
)

const gibibyte = 1 << 30

// The extended resources that device plugins advertise.
const (
	nvidiaGPU  = "nvidia.com/gpu"
	amdGPU     = "amd.com/gpu"
	xilinxFPGA = "xilinx.com/fpga-xilinx_u250_gen3x16_xdma_shell_2_1-0"
)

var (
	// constrainedCores matches the 4 in Standard_E16-4s_v3.
	constrainedCores = regexp.MustCompile(`(?i)^Standard_[a-z]+\d+-(\d+)`)
	// amdSize matches the families that have AMD's GPUs.
	amdSize = regexp.MustCompile(`(?i)^Standard_(NV\d+ah?s_v4|NG\d|N.*_(MI\d+X?|V710)_v\d)`)
)

// size is an entry of the Resource SKUs API. It has no name unless it is a VM size.
type size struct {
	name                       string
	cpus, memory, accelerators int64
	arch                       string
}

// UnmarshalJSON keeps four of an entry's fifty capabilities.
func (z *size) UnmarshalJSON(data []byte) error {
	var entry struct {
		ResourceType, Name string
		Capabilities       []struct{ Name, Value string }
	}
	if err := json.Unmarshal(data, &entry); err != nil || !strings.EqualFold(entry.ResourceType, "virtualMachines") {
		return err
	}
	*z = size{name: entry.Name, arch: "amd64"}
	var available int64
	if match := constrainedCores.FindStringSubmatch(entry.Name); match != nil {
		available = int64(amount(match[1]))
	}
	for _, capability := range entry.Capabilities {
		switch value := capability.Value; capability.Name {
		case "vCPUs":
			z.cpus = int64(amount(value))
		case "vCPUsAvailable":
			available = int64(amount(value))
		case "MemoryGB":
			z.memory = int64(amount(value) * gibibyte)
		case "GPUs":
			// A part of a GPU is one device to the VM.
			z.accelerators = int64(math.Ceil(amount(value)))
		case "CpuArchitectureType":
			if strings.EqualFold(value, "Arm64") {
				z.arch = "arm64"
			}
		}
	}
	if available > 0 {
		z.cpus = min(z.cpus, available)
	}
	return nil
}

// amount reads a capability, or returns zero for one that makes no sense.
func amount(text string) float64 {
	if n, err := strconv.ParseFloat(text, 64); err == nil && n > 0 && n < 1e6 {
		return n
	}
	return 0
}

// deviceOf tells from a size's name what its accelerators are, since the API calls
// them all GPUs. It returns "" for a size outside the N series.
func deviceOf(name string) string {
	switch lower := strings.ToLower(name); {
	case !strings.HasPrefix(lower, "standard_n"):
		return ""
	case strings.HasPrefix(lower, "standard_np"):
		return xilinxFPGA
	case amdSize.MatchString(name):
		return amdGPU
	}
	return nvidiaGPU
}
