package vmss

import (
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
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
func machinesOf(vms []vmResource, before []cloud.Machine, parking *setResource) []cloud.Machine {
	hasRun := make(map[identity]bool, len(before))
	for _, m := range before {
		hasRun[identify(m)] = m.State == cloud.Running || m.State == cloud.Stopped
	}
	machines := make([]cloud.Machine, 0, len(vms))
	seen := make(map[identity]bool, len(vms))
	for _, vm := range vms {
		m := cloud.Machine{ProviderID: providerID(vm.ID), UID: vm.Properties.VMID}
		id := identify(m)
		if seen[id] {
			continue // Pages can overlap while a set changes.
		}
		seen[id] = true
		m.Launched, _ = time.Parse(time.RFC3339, vm.Properties.TimeCreated) // older API versions have none
		m.State = vm.state(hasRun[id])
		if vm.Properties.ProvisioningState.is(stateFailed) {
			m.Failure = vm.Properties.View.failure()
			m.Failure.ID, m.Failure.Started = m.ProviderID+" "+m.UID, m.Launched
		}
		if parking != nil {
			m = vm.withParking(m, parking)
		}
		machines = append(machines, m)
	}
	return machines
}

// state takes Failed to describe the last operation on the VM, and no more: a
// working node gets it from a failed network update.
func (vm vmResource) state(hasRun bool) cloud.State {
	provisioning, view := vm.Properties.ProvisioningState, vm.Properties.View
	power := view.power()
	var off bool
	switch power {
	case "stopping", "stopped", "deallocating", "deallocated":
		off = true
	}
	switch {
	case provisioning.is(stateDeleting):
		return cloud.Leaving
	case provisioning.is(stateCreating):
		return cloud.Creating
	case provisioning.is(stateFailed) && !hasRun && view != nil && (off || power == ""):
		return cloud.Creating
	case off:
		return cloud.Stopped
	}
	return cloud.Running
}

// status finds the code that has a prefix, and returns the rest of it.
func (v *instanceView) status(prefix string) (rest string, found viewStatus) {
	if v != nil {
		for _, s := range v.Statuses {
			if len(s.Code) >= len(prefix) && strings.EqualFold(s.Code[:len(prefix)], prefix) {
				return s.Code[len(prefix):], s
			}
		}
	}
	return "", viewStatus{}
}

// power is the power state in lower case, or empty.
func (v *instanceView) power() string {
	power, _ := v.status("PowerState/")
	return strings.ToLower(power)
}

func (v *instanceView) failure() *cloud.Failure {
	rest, status := v.status("ProvisioningState/failed")
	code, _, _ := strings.Cut(strings.TrimPrefix(rest, "/"), "/")
	return azureError{Code: code, Message: status.Message}.failure()
}
