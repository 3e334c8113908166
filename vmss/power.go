package vmss

import (
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// withParking adds what the listing alone says about a VM of a set that parks.
func (vm vmResource) withParking(m cloud.Machine, set *setResource) cloud.Machine {
	p := vm.Properties
	m.Parking = cloud.Parking{
		Power: vm.power(), Changed: set.date, NodeName: strings.ToLower(p.OSProfile.ComputerName),
		Outdated: vm.outdated(set), Exempt: p.ProtectionPolicy.ProtectFromScaleSetActions,
	}
	_, status := p.View.status("ProvisioningState/")
	if p.ProvisioningState.terminal() {
		m.Parking.Changed, _ = time.Parse(time.RFC3339, status.Time) // zero if Azure gives none
	}
	if m.Failure != nil && m.Parking.Power == cloud.Deallocated {
		// One VM can fail to start many times, and only the time tells the attempts apart.
		m.Failure.ID += " " + status.Time
		if !m.Parking.Changed.IsZero() {
			m.Failure.Started = m.Parking.Changed
		}
	}
	return m
}

func (vm vmResource) power() cloud.Power {
	provisioning, power := vm.Properties.ProvisioningState, vm.Properties.View.power()
	switch {
	case provisioning.is(stateCreating):
		return cloud.Allocated // A new VM shows as starting too.
	case power == "deallocating":
		return cloud.Deallocating
	case power == "deallocated" && (provisioning.terminal() || provisioning.is(stateDeleting)):
		return cloud.Deallocated
	case power == "deallocated", power == "starting":
		return cloud.Starting
	}
	return cloud.Allocated
}

// outdated does not compare sizes in a set that mixes them.
func (vm vmResource) outdated(set *setResource) bool {
	if latest := vm.Properties.LatestModelApplied; latest != nil && !*latest {
		return true
	}
	own, wanted := vm.SKU.Name, set.SKU.Name
	return own != "" && wanted != "" && !strings.EqualFold(wanted, "Mix") && !strings.EqualFold(own, wanted)
}

func withoutPowerState(vms []vmResource) map[identity]bool {
	found := make(map[identity]bool)
	for _, vm := range vms {
		if vm.Properties.View.power() == "" {
			found[identify(cloud.Machine{ProviderID: providerID(vm.ID), UID: vm.Properties.VMID})] = true
		}
	}
	return found
}

func isStarting(m cloud.Machine) bool { return m.Parking.Power == cloud.Starting }

func isChangingPower(m cloud.Machine) bool {
	return isStarting(m) || m.Parking.Power == cloud.Deallocating
}
