package vmss

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/scaleshim/scaleshim/cloud"
)

// The simulator and these types were written together, and could share a misspelt
// field. So here armcompute, which is generated from Azure's schema, writes the JSON.

func reread[T any](t *testing.T, listing json.Marshaler) T {
	t.Helper()
	data, err := listing.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	p, err := decodePage[T](bytes.NewReader(data))
	if err != nil || len(p.items) != 1 || p.nextLink != "next" {
		t.Fatalf("read %s as %+v, %v", data, p, err)
	}
	return p.items[0]
}

func TestASetIsReadAsTheSDKWritesIt(t *testing.T) {
	set := reread[setResource](t, armcompute.VirtualMachineScaleSetListResult{NextLink: new("next"), Value: []*armcompute.VirtualMachineScaleSet{{
		ID: new("id"), Name: new("name"), Location: new("place"), Etag: new("etag"), Zones: []*string{new("1")},
		Tags: map[string]*string{"k": new("v")}, SKU: &armcompute.SKU{Name: new("Mix"), Capacity: new(int64(3))},
		Properties: &armcompute.VirtualMachineScaleSetProperties{
			ProvisioningState: new("Updating"), OrchestrationMode: new(armcompute.OrchestrationModeFlexible),
			Overprovision: new(true), SinglePlacementGroup: new(true),
			UpgradePolicy: &armcompute.UpgradePolicy{RollingUpgradePolicy: &armcompute.RollingUpgradePolicy{MaxSurge: new(true)}},
			SKUProfile:    &armcompute.SKUProfile{VMSizes: []*armcompute.SKUProfileVMSize{{Name: new("size")}}},
			VirtualMachineProfile: &armcompute.VirtualMachineScaleSetVMProfile{
				Priority: new(armcompute.VirtualMachinePriorityTypesSpot), EvictionPolicy: new(armcompute.VirtualMachineEvictionPolicyTypesDelete),
				OSProfile:       &armcompute.VirtualMachineScaleSetOSProfile{WindowsConfiguration: &armcompute.WindowsConfiguration{}},
				HardwareProfile: &armcompute.VirtualMachineScaleSetHardwareProfile{VMSizeProperties: &armcompute.VMSizeProperties{VCPUsAvailable: new(int32(2))}},
				StorageProfile: &armcompute.VirtualMachineScaleSetStorageProfile{OSDisk: &armcompute.VirtualMachineScaleSetOSDisk{
					OSType: new(armcompute.OperatingSystemTypesWindows), DiskSizeGB: new(int32(30)),
					DiffDiskSettings: &armcompute.DiffDiskSettings{Option: new(armcompute.DiffDiskOptionsLocal)},
					ManagedDisk:      &armcompute.VirtualMachineScaleSetManagedDiskParameters{StorageAccountType: new(armcompute.StorageAccountTypesPremiumLRS)},
				}},
			},
		},
	}}})
	p, profile := set.Properties, set.Properties.Profile
	got := fmt.Sprintln(set.ID, set.Name, set.Location, set.revision(), set.Zones, set.Tags, set.SKU.Name, set.sizeNames(), set.flexible(),
		p.Overprovision, p.SinglePlacementGroup, p.UpgradePolicy, profile.Priority, profile.EvictionPolicy,
		profile.OSProfile.WindowsConfiguration != nil, profile.HardwareProfile, *profile.StorageProfile.OSDisk)
	const want = "id name place {etag 3 Updating} [1] map[k:v] Mix [size] true true true {{true}} Spot Delete true {{2}} {Windows 30 {Local} {Premium_LRS}}\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestAVMIsReadAsTheSDKWritesIt(t *testing.T) {
	created := time.Date(2026, 1, 2, 3, 4, 5, 600, time.UTC)
	statuses := []*armcompute.InstanceViewStatus{
		{Code: new("ProvisioningState/failed/AllocationFailed"), Message: new("Sold out.")}, {Code: new("PowerState/stopped")},
	}
	uniform := reread[vmResource](t, armcompute.VirtualMachineScaleSetVMListResult{NextLink: new("next"), Value: []*armcompute.VirtualMachineScaleSetVM{{
		ID: new("/id"), Properties: &armcompute.VirtualMachineScaleSetVMProperties{
			VMID: new("uid"), ProvisioningState: new("Failed"), TimeCreated: &created,
			InstanceView: &armcompute.VirtualMachineScaleSetVMInstanceView{Statuses: statuses},
		},
	}}})
	flexible := reread[vmResource](t, armcompute.VirtualMachineListResult{NextLink: new("next"), Value: []*armcompute.VirtualMachine{{
		ID: new("/id"), Properties: &armcompute.VirtualMachineProperties{
			VMID: new("uid"), ProvisioningState: new("Failed"), TimeCreated: &created, VirtualMachineScaleSet: &armcompute.SubResource{ID: new("set")},
			InstanceView: &armcompute.VirtualMachineInstanceView{Statuses: statuses},
		},
	}}})
	for _, vm := range []vmResource{uniform, flexible} {
		m := machinesOf([]vmResource{vm}, nil, nil)[0]
		if m.ProviderID != "azure:///id" || m.UID != "uid" || !m.Launched.Equal(created) || m.State != cloud.Creating ||
			m.Failure.Error() != "AllocationFailed: Sold out." {
			t.Errorf("got %+v", m)
		}
	}
	if flexible.Properties.Set.ID != "set" {
		t.Errorf("the VM is in the set %q", flexible.Properties.Set.ID)
	}
}

func TestASizeIsReadAsTheSDKWritesIt(t *testing.T) {
	z := reread[size](t, armcompute.ResourceSKUsResult{NextLink: new("next"), Value: []*armcompute.ResourceSKU{{
		ResourceType: new("virtualMachines"), Name: new("name"),
		Capabilities: []*armcompute.ResourceSKUCapabilities{{Name: new("vCPUs"), Value: new("4")}, {Name: new("MemoryGB"), Value: new("0.75")}},
	}}})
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

func TestAParkedVMIsReadAsTheSDKWritesIt(t *testing.T) {
	changed := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	vm := reread[vmResource](t, armcompute.VirtualMachineScaleSetVMListResult{NextLink: new("next"), Value: []*armcompute.VirtualMachineScaleSetVM{{
		ID: new("/id"), Properties: &armcompute.VirtualMachineScaleSetVMProperties{
			ProvisioningState: new("Succeeded"), LatestModelApplied: new(false), OSProfile: &armcompute.OSProfile{ComputerName: new("pool00000A")},
			ProtectionPolicy: &armcompute.VirtualMachineScaleSetVMProtectionPolicy{ProtectFromScaleSetActions: new(true)},
			InstanceView: &armcompute.VirtualMachineScaleSetVMInstanceView{Statuses: []*armcompute.InstanceViewStatus{
				{Code: new("ProvisioningState/succeeded"), Time: &changed}, {Code: new("PowerState/deallocated")},
			}},
		},
	}}})
	want := cloud.Parking{Power: cloud.Deallocated, Changed: changed, NodeName: "pool00000a", Outdated: true, Exempt: true}
	if got := machinesOf([]vmResource{vm}, nil, &setResource{})[0].Parking; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
