package vmss

import (
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// withParking adds what the listing alone says about a VM of a set that parks.
func withParking(vm armapi.VM, m cloud.Machine, set *armapi.ScaleSet) cloud.Machine {
	p := vm.Properties
	m.Parking = cloud.Parking{
		Power: powerOf(vm), Changed: set.Date, NodeName: strings.ToLower(p.OSProfile.ComputerName),
		Outdated: outdated(vm, set), Exempt: p.ProtectionPolicy.ProtectFromScaleSetActions,
	}
	_, status := p.View.Status("ProvisioningState/")
	if p.ProvisioningState.Terminal() {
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

func powerOf(vm armapi.VM) cloud.Power {
	provisioning, power := vm.Properties.ProvisioningState, vm.Properties.View.Power()
	switch {
	case provisioning.Is(armapi.StateCreating):
		return cloud.Allocated // A new VM shows as starting too.
	case power == "deallocating":
		return cloud.Deallocating
	case power == "deallocated" && (provisioning.Terminal() || provisioning.Is(armapi.StateDeleting)):
		return cloud.Deallocated
	case power == "deallocated", power == "starting":
		return cloud.Starting
	}
	return cloud.Allocated
}

// outdated does not compare sizes in a set that mixes them.
func outdated(vm armapi.VM, set *armapi.ScaleSet) bool {
	if latest := vm.Properties.LatestModelApplied; latest != nil && !*latest {
		return true
	}
	own, wanted := vm.SKU.Name, set.SKU.Name
	return own != "" && wanted != "" && !strings.EqualFold(wanted, "Mix") && !strings.EqualFold(own, wanted)
}

func withoutPowerState(vms []armapi.VM) map[identity]bool {
	found := make(map[identity]bool)
	for _, vm := range vms {
		if vm.Properties.View.Power() == "" {
			found[identify(cloud.Machine{ProviderID: providerID(vm.ID), UID: vm.Properties.VMID})] = true
		}
	}
	return found
}

func isStarting(m cloud.Machine) bool { return m.Parking.Power == cloud.Starting }

func isChangingPower(m cloud.Machine) bool {
	return isStarting(m) || m.Parking.Power == cloud.Deallocating
}
