package vmss

import (
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
	"github.com/scaleshim/scaleshim/vmss/internal/shape"
)

// providerID spells a VM's ID as cloud-provider-azure does on its Node: the
// resource group in lower case, and the rest as it is.
func providerID(resourceID string) string {
	const groupAt = 4 // /subscriptions/ID/resourceGroups/GROUP/...
	parts := strings.SplitN(resourceID, "/", groupAt+2)
	if len(parts) > groupAt {
		parts[groupAt] = strings.ToLower(parts[groupAt])
	}
	return "azure://" + strings.Join(parts, "/")
}

// instanceID is what a delete names a VM by: its number in a Uniform set, and its
// name in a Flexible one.
func instanceID(m cloud.Machine) string {
	return m.ProviderID[strings.LastIndexByte(m.ProviderID, '/')+1:]
}

func instanceIDs(machines []cloud.Machine) (ids []*string) {
	for _, m := range machines {
		ids = append(ids, new(instanceID(m)))
	}
	return ids
}

// identity tells machines apart although Azure reuses instance IDs.
type identity struct{ providerID, uid string }

func identify(m cloud.Machine) identity { return identity{strings.ToLower(m.ProviderID), m.UID} }

// machinesOf turns a listing into machines, given those of the last listing. parking
// is the VMs' set if it parks, and otherwise nil.
func machinesOf(vms []armapi.VM, before []cloud.Machine, parking *armapi.ScaleSet) []cloud.Machine {
	known := make(map[identity]cloud.Machine, len(before))
	for _, m := range before {
		known[identify(m)] = m
	}
	machines := make([]cloud.Machine, 0, len(vms))
	seen := make(map[identity]bool, len(vms))
	for _, vm := range vms {
		m := cloud.Machine{ProviderID: providerID(vm.ID), UID: vm.Properties.VMID, NodeName: strings.ToLower(vm.Properties.OSProfile.ComputerName)}
		id := identify(m)
		if seen[id] {
			continue // Pages can overlap while a set changes.
		}
		seen[id] = true
		m.Launched, _ = time.Parse(time.RFC3339, vm.Properties.TimeCreated) // older API versions have none
		last, isKnown := known[id]
		m.State = stateOf(vm, isKnown && (last.State == cloud.Running || last.State == cloud.Stopped))
		if vm.Properties.ProvisioningState.Is(armapi.StateFailed) {
			m.Failure = vm.Properties.View.Failure()
			m.Failure.ID, m.Failure.Started = m.ProviderID+" "+m.UID, m.Launched
		}
		if parking != nil {
			m = withParking(vm, m, last, parking)
		}
		if m.State == cloud.Running && m.Parking.Power == cloud.Allocated && m.Failure != nil && !preventsJoining(m.Failure) {
			m.Failure, m.Setback = nil, m.Failure
		}
		machines = append(machines, m)
	}
	return machines
}

// preventsJoining reports whether a failure is known to keep a VM out of its cluster: it has no hardware,
// or the extension with which AKS sets up the kubelet has failed.
func preventsJoining(f *cloud.Failure) bool {
	return f.Class == cloud.OutOfResources || strings.Contains(f.Message, "vmssCSE")
}

// stateOf takes Failed to describe the last operation on the VM, and no more: a
// working node gets it from a failed network update.
func stateOf(vm armapi.VM, hasRun bool) cloud.State {
	provisioning, view := vm.Properties.ProvisioningState, vm.Properties.View
	power := view.Power()
	var off bool
	switch power {
	case "stopping", "stopped", "deallocating", "deallocated":
		off = true
	}
	switch {
	case provisioning.Is(armapi.StateDeleting):
		return cloud.Leaving
	case provisioning.Is(armapi.StateCreating):
		return cloud.Creating
	case provisioning.Is(armapi.StateFailed) && !hasRun && view != nil && (off || power == ""):
		return cloud.Creating
	case off:
		return cloud.Stopped
	}
	return cloud.Running
}

// markOutdated keeps a template from learning from the VMs of an older image or size.
func markOutdated(machines []cloud.Machine, vms []armapi.VM, set *armapi.ScaleSet) {
	older := map[string]bool{}
	for _, vm := range vms {
		if outdated(vm, set) {
			older[providerID(vm.ID)] = true
		}
	}
	for i := range machines {
		if older[machines[i].ProviderID] {
			machines[i].LaunchedFrom = shape.OlderModel
		}
	}
}
