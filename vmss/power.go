package vmss

import (
	"fmt"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// withParking adds what a listing says about a VM of a set that parks. last is how the
// listing before it showed the VM, or zero.
func withParking(vm armapi.VM, m, last cloud.Machine, set *armapi.ScaleSet) cloud.Machine {
	p := vm.Properties
	m.Parking = cloud.Parking{
		Power: powerOf(vm), Changed: set.Date,
		Outdated: outdated(vm, set), Exempt: p.ProtectionPolicy.ProtectFromScaleSetActions,
	}
	if keepsPower(vm, last.Parking.Power) {
		m.Parking.Power = last.Parking.Power
		if isLive(m) && p.View.Power() == "" {
			m.State = last.State
		}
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

// keepsPower reports whether a view has no news of a VM that was off. It may have no power state at
// all, and any writer's update of a deallocated VM looks like the beginning of a start.
func keepsPower(vm armapi.VM, last cloud.Power) bool {
	switch power := vm.Properties.View.Power(); last {
	case cloud.Deallocated:
		return power == "" || power == "deallocated"
	case cloud.Starting:
		return power == "" && !vm.Properties.ProvisioningState.Terminal()
	default:
		return power == "" && last == cloud.Deallocating
	}
}

// outdated compares the image and the size, unless the set mixes sizes. Working nodes lose the latest
// model whenever the cloud provider adds their set to a load balancer.
func outdated(vm armapi.VM, set *armapi.ScaleSet) bool {
	image, latest := vm.Properties.StorageProfile.ImageReference, vm.Properties.LatestModelApplied
	sameImage := image != armapi.Image{} && strings.EqualFold(fmt.Sprint(image), fmt.Sprint(set.Properties.Profile.StorageProfile.ImageReference))
	if latest != nil && !*latest && !sameImage {
		return true
	}
	own, wanted := vm.SKU.Name, set.SKU.Name
	return own != "" && wanted != "" && !strings.EqualFold(wanted, "Mix") && !strings.EqualFold(own, wanted)
}

func isStarting(m cloud.Machine) bool { return m.Parking.Power == cloud.Starting }

func isChangingPower(m cloud.Machine) bool {
	return isStarting(m) || m.Parking.Power == cloud.Deallocating
}
