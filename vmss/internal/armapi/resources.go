package armapi

import (
	"fmt"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// These types hold the fields of Azure's replies that matter here, and no others.

// Provisioning states, which are also the statuses of an operation.
const (
	StateCreating  = "Creating"
	StateDeleting  = "Deleting"
	StateSucceeded = "Succeeded"
	StateFailed    = "Failed"
	StateCanceled  = "Canceled"
)

// State is a provisioning state. Azure is not consistent about its case.
type State string

// Is compares without regard to case.
func (s State) Is(name string) bool { return strings.EqualFold(string(s), name) }

// Terminal reports whether the operation has ended, well or badly.
func (s State) Terminal() bool {
	return s.Is(StateSucceeded) || s.Is(StateFailed) || s.Is(StateCanceled)
}

// ScaleSet is a reading of a set, without its VMs.
type ScaleSet struct {
	ID, Name, Location, ETag string
	Tags                     map[string]string
	Zones                    []string
	SKU                      *struct {
		Name     string
		Capacity *int32
	}
	Properties struct {
		ProvisioningState                   State
		OrchestrationMode, UniqueID         string
		Overprovision, SinglePlacementGroup bool
		UpgradePolicy                       struct{ RollingUpgradePolicy struct{ MaxSurge bool } }
		PriorityMixPolicy                   struct{ BaseRegularPriorityCount, RegularPriorityPercentageAboveBase int }
		SKUProfile                          struct{ VMSizes []struct{ Name string } }
		Profile                             VMProfile `json:"virtualMachineProfile"`
	}

	// Ticket was drawn before the request, and date is Azure's clock at the reply.
	Ticket uint64
	Date   time.Time
}

// Flexible reports the set's orchestration mode.
func (s *ScaleSet) Flexible() bool {
	return strings.EqualFold(s.Properties.OrchestrationMode, "Flexible")
}

// Busy reports whether anyone's operation is changing the set.
func (s *ScaleSet) Busy() bool { return !s.Properties.ProvisioningState.Terminal() }

// Revision changes when the set's VMs may have. The ETag alone is not known to
// follow an eviction, or the end of an operation.
type Revision struct {
	etag     string
	Capacity int
	state    State
}

// Revision is for a set that has passed CheckCapacity.
func (s *ScaleSet) Revision() Revision {
	return Revision{s.ETag, int(*s.SKU.Capacity), s.Properties.ProvisioningState}
}

// CheckCapacity keeps a capacity that is missing from being read as zero.
func (s *ScaleSet) CheckCapacity() error {
	switch {
	case s.SKU == nil && s.Flexible():
		return fmt.Errorf("scale set %q is %w: it has no scaling profile, so Azure cannot add VMs to it; create it with one",
			s.Name, cloud.ErrUnsupported)
	case s.SKU == nil || s.SKU.Capacity == nil || *s.SKU.Capacity < 0:
		return fmt.Errorf("reading scale set %q: Azure's reply has no capacity", s.Name)
	}
	return nil
}

// Evictable covers Spot and the older priority Low.
func (s *ScaleSet) Evictable() bool {
	priority := s.Properties.Profile.Priority
	return priority != "" && !strings.EqualFold(priority, "Regular")
}

// SizeNames has several names for a set with an instance mix.
func (s *ScaleSet) SizeNames() []string {
	var names []string
	for _, z := range s.Properties.SKUProfile.VMSizes {
		names = append(names, z.Name)
	}
	if len(names) == 0 {
		return []string{s.SKU.Name}
	}
	return names
}

// Mix is how the set divides its VMs between regular and spot.
func (s *ScaleSet) Mix() cloud.Mix {
	priority, policy := s.Properties.Profile.Priority, s.Properties.PriorityMixPolicy
	if priority == "" || strings.EqualFold(priority, "Regular") {
		return cloud.Mix{}
	}
	return cloud.Mix{
		OnDemandBase: policy.BaseRegularPriorityCount,
		SpotPercent:  100 - min(max(policy.RegularPriorityPercentageAboveBase, 0), 100),
	}
}

// Spot reports whether the set's priority is Spot.
func (s *ScaleSet) Spot() bool { return strings.EqualFold(s.Properties.Profile.Priority, "Spot") }

// Region is the set's location as labels and the APIs spell it.
func (s *ScaleSet) Region() string {
	return strings.ToLower(strings.ReplaceAll(s.Location, " ", ""))
}

// Windows reports whether the set's VMs run Windows. A set made from a specialized image has no OS profile.
func (s *ScaleSet) Windows() bool {
	profile := s.Properties.Profile
	disk := profile.StorageProfile.OSDisk
	return profile.OSProfile.WindowsConfiguration != nil || disk != nil && strings.EqualFold(disk.OSType, "Windows")
}

// VMProfile is the model from which a set makes its VMs.
type VMProfile struct {
	Priority, EvictionPolicy string
	LicenseType              string
	OSProfile                struct{ WindowsConfiguration *struct{} }
	HardwareProfile          struct {
		VMSizeProperties struct{ VCPUsAvailable int64 }
	}
	StorageProfile struct {
		OSDisk         *OSDisk
		ImageReference Image
	}
}

// Image names an image in one of Azure's four ways.
type Image struct {
	ID, SharedGalleryImageID, CommunityGalleryImageID string
	Publisher, Offer, SKU, Version                    string
}

// OSDisk is the disk that a VM boots from.
type OSDisk struct {
	OSType           string
	DiskSizeGB       int32
	DiffDiskSettings struct{ Option string }
	ManagedDisk      struct{ StorageAccountType string }
}

// VM is a member of a Uniform or a Flexible set.
type VM struct {
	ID         string
	SKU        struct{ Name string }
	Properties struct {
		VMID               string
		ProvisioningState  State
		TimeCreated        string
		LatestModelApplied *bool
		StorageProfile     struct{ ImageReference Image }
		OSProfile          struct{ ComputerName string }
		ProtectionPolicy   struct{ ProtectFromScaleSetActions bool }
		Set                struct{ ID string } `json:"virtualMachineScaleSet"`
		View               *instanceView       `json:"instanceView"`
	}
}

// InStandbyPool reports whether the VM waits outside the set's capacity.
func (vm VM) InStandbyPool() bool {
	return vm.Properties.View != nil && vm.Properties.View.IsVMInStandbyPool
}

type instanceView struct {
	IsVMInStandbyPool bool
	Statuses          []viewStatus
}

type viewStatus struct{ Code, Message, Time string }

// Status finds the code that has a prefix, and returns the rest of it.
func (v *instanceView) Status(prefix string) (rest string, found viewStatus) {
	if v != nil {
		for _, s := range v.Statuses {
			if len(s.Code) >= len(prefix) && strings.EqualFold(s.Code[:len(prefix)], prefix) {
				return s.Code[len(prefix):], s
			}
		}
	}
	return "", viewStatus{}
}

// Power is the power state in lower case, or empty.
func (v *instanceView) Power() string {
	power, _ := v.Status("PowerState/")
	return strings.ToLower(power)
}

func (v *instanceView) Failure() *cloud.Failure {
	rest, status := v.Status("ProvisioningState/failed")
	code, _, _ := strings.Cut(strings.TrimPrefix(rest, "/"), "/")
	return AzureError{Code: code, Message: status.Message}.Failure()
}

// OperationStatus comes with status 200 even if the operation failed.
type OperationStatus struct {
	Status State
	Error  AzureError
}
