package vmss

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// The simulator and these types were written together, and could share a misspelt
// field. So here armcompute, which is generated from Azure's schema, writes the JSON.

func reread[T any](t *testing.T, listing json.Marshaler) T {
	t.Helper()
	data, err := listing.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	var p armapi.Page[T]
	err = json.Unmarshal(data, &p)
	if err != nil || len(p.Value) != 1 || p.NextLink != "next" {
		t.Fatalf("read %s as %+v, %v", data, p, err)
	}
	return p.Value[0]
}

func TestASetIsReadAsTheSDKWritesIt(t *testing.T) {
	set := reread[armapi.ScaleSet](t, armcompute.VirtualMachineScaleSetListResult{NextLink: new("next"), Value: []*armcompute.VirtualMachineScaleSet{{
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
	got := fmt.Sprintln(set.ID, set.Name, set.Location, set.Revision(), set.Zones, set.Tags, set.SKU.Name, set.SizeNames(), set.Flexible(),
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
	uniform := reread[armapi.VM](t, armcompute.VirtualMachineScaleSetVMListResult{NextLink: new("next"), Value: []*armcompute.VirtualMachineScaleSetVM{{
		ID: new("/id"), Properties: &armcompute.VirtualMachineScaleSetVMProperties{
			VMID: new("uid"), ProvisioningState: new("Failed"), TimeCreated: &created,
			InstanceView: &armcompute.VirtualMachineScaleSetVMInstanceView{Statuses: statuses},
		},
	}}})
	flexible := reread[armapi.VM](t, armcompute.VirtualMachineListResult{NextLink: new("next"), Value: []*armcompute.VirtualMachine{{
		ID: new("/id"), Properties: &armcompute.VirtualMachineProperties{
			VMID: new("uid"), ProvisioningState: new("Failed"), TimeCreated: &created, VirtualMachineScaleSet: &armcompute.SubResource{ID: new("set")},
			InstanceView: &armcompute.VirtualMachineInstanceView{Statuses: statuses},
		},
	}}})
	for _, vm := range []armapi.VM{uniform, flexible} {
		m := machinesOf([]armapi.VM{vm}, nil, nil)[0]
		if m.ProviderID != "azure:///id" || m.UID != "uid" || !m.Launched.Equal(created) || m.State != cloud.Creating ||
			m.Failure.Error() != "AllocationFailed: Sold out." {
			t.Errorf("got %+v", m)
		}
	}
	if flexible.Properties.Set.ID != "set" {
		t.Errorf("the VM is in the set %q", flexible.Properties.Set.ID)
	}
}

func TestAParkedVMIsReadAsTheSDKWritesIt(t *testing.T) {
	changed := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	vm := reread[armapi.VM](t, armcompute.VirtualMachineScaleSetVMListResult{NextLink: new("next"), Value: []*armcompute.VirtualMachineScaleSetVM{{
		ID: new("/id"), Properties: &armcompute.VirtualMachineScaleSetVMProperties{
			ProvisioningState: new("Succeeded"), LatestModelApplied: new(false), OSProfile: &armcompute.OSProfile{ComputerName: new("pool00000A")},
			ProtectionPolicy: &armcompute.VirtualMachineScaleSetVMProtectionPolicy{ProtectFromScaleSetActions: new(true)},
			InstanceView: &armcompute.VirtualMachineScaleSetVMInstanceView{Statuses: []*armcompute.InstanceViewStatus{
				{Code: new("ProvisioningState/succeeded"), Time: &changed}, {Code: new("PowerState/deallocated")},
			}},
		},
	}}})
	want := cloud.Parking{Power: cloud.Deallocated, Changed: changed, Outdated: true, Exempt: true}
	if got := machinesOf([]armapi.VM{vm}, nil, &armapi.ScaleSet{})[0]; got.Parking != want || got.NodeName != "pool00000a" {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
