package shape

import (
	"encoding/json"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
)

func TestASizeIsReadAsTheSDKWritesIt(t *testing.T) {
	data, _ := json.Marshal(armcompute.ResourceSKU{
		ResourceType: new("virtualMachines"), Name: new("name"),
		Capabilities: []*armcompute.ResourceSKUCapabilities{{Name: new("vCPUs"), Value: new("4")}, {Name: new("MemoryGB"), Value: new("0.75")}},
	})
	var z size
	if err := json.Unmarshal(data, &z); err != nil {
		t.Fatal(err)
	}
	if want := (size{name: "name", cpus: 4, memory: 768 << 20, arch: "amd64"}); z != want {
		t.Errorf("got %+v, want %+v", z, want)
	}
}

func TestAcceleratorsAreToldApartByName(t *testing.T) {
	for want, names := range map[string][]string{
		"":         {"Standard_D4as_v4", "Mix"},
		xilinxFPGA: {"Standard_NP40s"},
		amdGPU:     {"Standard_NV4as_v4", "Standard_NG8ads_V620_v1", "Standard_NV24ads_V710_v5", "Standard_ND96isr_MI300X_v5"},
		nvidiaGPU:  {"Standard_NC4as_T4_v3", "Standard_NV36ads_A10_v5", "Standard_ND96asr_v4", "Standard_NV12s_v3", "Standard_ND128isr_NDR_GB200_v6"},
	} {
		for _, name := range names {
			if got := deviceOf(name); got != want {
				t.Errorf("%s has %q, want %q", name, got, want)
			}
		}
	}
}
