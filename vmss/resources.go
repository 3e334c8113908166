package vmss

import (
	"strings"
	"time"
)

// These types hold the fields of Azure's replies that matter here, and no others.

// Provisioning states, which are also the statuses of an operation.
const (
	stateCreating  = "Creating"
	stateDeleting  = "Deleting"
	stateSucceeded = "Succeeded"
	stateFailed    = "Failed"
	stateCanceled  = "Canceled"
)

// state is a provisioning state. Azure is not consistent about its case.
type state string

func (s state) is(name string) bool { return strings.EqualFold(string(s), name) }

func (s state) terminal() bool {
	return s.is(stateSucceeded) || s.is(stateFailed) || s.is(stateCanceled)
}

type setResource struct {
	ID, Name, Location, ETag string
	Tags                     map[string]string
	Zones                    []string
	SKU                      *struct {
		Name     string
		Capacity *int32
	}
	Properties struct {
		ProvisioningState                   state
		OrchestrationMode                   string
		Overprovision, SinglePlacementGroup bool
		UpgradePolicy                       struct{ RollingUpgradePolicy struct{ MaxSurge bool } }
		PriorityMixPolicy                   struct{ BaseRegularPriorityCount, RegularPriorityPercentageAboveBase int }
		SKUProfile                          struct{ VMSizes []struct{ Name string } }
		Profile                             vmProfile `json:"virtualMachineProfile"`
	}

	// ticket was drawn before the request, and date is Azure's clock at the reply.
	ticket uint64
	date   time.Time
}

func (s *setResource) flexible() bool {
	return strings.EqualFold(s.Properties.OrchestrationMode, "Flexible")
}

// busy reports whether anyone's operation is changing the set.
func (s *setResource) busy() bool { return !s.Properties.ProvisioningState.terminal() }

// revision changes when the set's VMs may have. The ETag alone is not known to
// follow an eviction, or the end of an operation.
type revision struct {
	etag     string
	capacity int
	state    state
}

// revision is for a set that has passed checkCapacity.
func (s *setResource) revision() revision {
	return revision{s.ETag, int(*s.SKU.Capacity), s.Properties.ProvisioningState}
}

type vmProfile struct {
	Priority, EvictionPolicy string
	LicenseType              string
	OSProfile                struct{ WindowsConfiguration *struct{} }
	HardwareProfile          struct {
		VMSizeProperties struct{ VCPUsAvailable int64 }
	}
	StorageProfile struct {
		OSDisk         *osDisk
		ImageReference struct{ ID string }
	}
}

type osDisk struct {
	OSType           string
	DiskSizeGB       int32
	DiffDiskSettings struct{ Option string }
	ManagedDisk      struct{ StorageAccountType string }
}

type vmResource struct {
	ID         string
	SKU        struct{ Name string }
	Properties struct {
		VMID               string
		ProvisioningState  state
		TimeCreated        string
		LatestModelApplied *bool
		OSProfile          struct{ ComputerName string }
		ProtectionPolicy   struct{ ProtectFromScaleSetActions bool }
		Set                struct{ ID string } `json:"virtualMachineScaleSet"`
		View               *instanceView       `json:"instanceView"`
	}
}

func (vm vmResource) inStandbyPool() bool {
	return vm.Properties.View != nil && vm.Properties.View.IsVMInStandbyPool
}

type instanceView struct {
	IsVMInStandbyPool bool
	Statuses          []viewStatus
}

type viewStatus struct{ Code, Message, Time string }

// operationStatus comes with status 200 even if the operation failed.
type operationStatus struct {
	Status state
	Error  azureError
}
