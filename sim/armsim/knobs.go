package armsim

import (
	"slices"
	"strings"
	"time"
)

// Model is what a scale set's VMs are made from.
type Model struct {
	// Size is a name in the catalogue, or "Mix" with the sizes in Mix.
	Size  string
	Mix   []string
	Zones []string
	// CPUsAvailable constrains the size's cores, if set.
	CPUsAvailable int
	Windows       bool
	DiskGB        int
	DiskType      string
	EphemeralDisk bool
	// Image is the resource ID of a gallery image's version.
	Image string
	// SpotPolicy is "Delete" or "Deallocate" for a spot set.
	SpotPolicy string
	// RegularBase and RegularPercent mix regular VMs into a spot set.
	RegularBase, RegularPercent int
	// License is "Windows_Server" under Azure Hybrid Benefit.
	License string
	// StandbyVMs wait in a Flexible set's standby pool. They are listed with its VMs, and launches take them.
	StandbyVMs int
	// HidesStandby leaves them out of listings until they are taken.
	HidesStandby bool
	// Overprovision launches a fifth more VMs than asked for, for 30 s.
	Overprovision bool
	// SinglePlacementGroup limits the capacity to 100, or to a PlacementGroupSize that support has set.
	SinglePlacementGroup bool
	PlacementGroupSize   int
	Tags                 map[string]string
}

// Refusal is an error reply.
type Refusal struct {
	Status        int
	Code, Message string
	target        string
}

// Configure edits a set's model.
func (s *Sim) Configure(group string, edit func(*Model)) {
	s.withSet(group, func(set *scaleSet, _ time.Time) {
		edit(&set.model)
		set.version++
	})
}

// Assume changes the reading of Azure's behaviour. It comes before any set is added.
func (s *Sim) Assume(edit func(*Options)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.options)
}

// RemoveGroup implements sim.Cloud.
func (s *Sim) RemoveGroup(group string) {
	s.withSet(group, func(set *scaleSet, _ time.Time) {
		delete(s.sets, strings.ToLower(group))
		s.order = slices.DeleteFunc(s.order, func(other *scaleSet) bool { return other == set })
	})
}

// FailWith replaces ZonalAllocationFailed as the code of a set's stock-outs.
func (s *Sim) FailWith(group, code string) {
	s.withSet(group, func(set *scaleSet, _ time.Time) { set.stockOutCode = code })
}

// RefuseGrowth turns down every write that would take a set above a capacity,
// as a quota or a full subnet does.
func (s *Sim) RefuseGrowth(group string, above int, refusal Refusal) {
	s.withSet(group, func(set *scaleSet, _ time.Time) { set.ceiling, set.aboveCeiling = above, &refusal })
}

// RefuseForceDelete makes a set accept only ordinary deletes, as one on
// dedicated hosts does.
func (s *Sim) RefuseForceDelete(group string) {
	s.withSet(group, func(set *scaleSet, _ time.Time) { set.refuseForce = true })
}

// PreemptNextDelete makes a set accept its next delete, and then cancel it
// before it has had any effect.
func (s *Sim) PreemptNextDelete(group string) {
	s.withSet(group, func(set *scaleSet, _ time.Time) { set.preemptDelete = true })
}

// Drift changes a set's capacity and neither its VMs nor its ETag.
func (s *Sim) Drift(group string, capacity int) {
	s.withSet(group, func(set *scaleSet, _ time.Time) { set.capacity = capacity })
}

// ReuseIDs makes a Uniform set give each new VM the lowest free instance ID.
func (s *Sim) ReuseIDs(group string) {
	s.withSet(group, func(set *scaleSet, _ time.Time) { set.reuseIDs = true })
}

// SetPower sets a VM's power state, such as "stopped". A spot eviction under
// the Deallocate policy is "deallocated".
func (s *Sim) SetPower(providerID, state string) {
	s.withVM(providerID, func(_ *scaleSet, v *vm, _ time.Time) { v.power = state })
}

// DeallocateVM deallocates a VM as someone else would. The request goes to the VM, so
// the set's ETag and provisioning state do not show it.
func (s *Sim) DeallocateVM(providerID string) {
	s.withVM(providerID, func(set *scaleSet, v *vm, now time.Time) { set.deallocate(now, v, false) })
}

// StartVM starts a VM in the way of DeallocateVM. The outcome follows the set's Launch.
func (s *Sim) StartVM(providerID string) {
	s.withVM(providerID, func(set *scaleSet, v *vm, now time.Time) { set.start(now, v, false) })
}

// HoldDeallocations keeps a set's VMs deallocating, for as long as it is on.
func (s *Sim) HoldDeallocations(group string, on bool) {
	s.withSet(group, func(set *scaleSet, now time.Time) {
		set.holdDeallocations = on
		for _, v := range set.vms {
			if v.move.step == deallocating {
				v.move.due = set.deallocationDue(now)
			}
		}
	})
}

// ProtectVM sets protectFromScaleSetActions, so that a deallocation sent to the set skips the VM.
func (s *Sim) ProtectVM(providerID string) {
	s.withVM(providerID, func(_ *scaleSet, v *vm, _ time.Time) { v.protected = true })
}

// ChangeModel gives a set a new image, which none of its present VMs has.
func (s *Sim) ChangeModel(group string) {
	s.Configure(group, func(m *Model) { m.Image = "/images/" + s.newID() })
	s.JoinLoadBalancer(group)
}

// JoinLoadBalancer changes nothing but the network in a set's model. Its present VMs then lack the latest model.
func (s *Sim) JoinLoadBalancer(group string) {
	s.withSet(group, func(set *scaleSet, _ time.Time) {
		for _, v := range set.vms {
			v.outdated = true
		}
		set.version++
	})
}

// MarkFailed makes the last operation on a VM show as failed. Its power state
// stays as it is.
func (s *Sim) MarkFailed(providerID, code, message string) {
	s.withVM(providerID, func(_ *scaleSet, v *vm, now time.Time) {
		v.failure, v.changed = &wireError{Code: code, Message: message}, now
	})
}

// FailExtension makes an extension fail on each VM that a set launches from now on. The VM runs,
// and both it and the operation show as failed.
func (s *Sim) FailExtension(group, name string) {
	s.withSet(group, func(set *scaleSet, _ time.Time) {
		set.extensionFailure = &wireError{Code: "VMExtensionProvisioningError", Message: "The extension '" + name + "' has failed."}
	})
}

// UpdateVM shows a VM as Updating for a time, as another writer's change to it does.
func (s *Sim) UpdateVM(providerID string, lasts time.Duration) {
	s.withVM(providerID, func(_ *scaleSet, v *vm, now time.Time) { v.updatingUntil = now.Add(lasts) })
}

// HidePower leaves the power state out of a VM's view for a time.
func (s *Sim) HidePower(providerID string, lasts time.Duration) {
	s.withVM(providerID, func(_ *scaleSet, v *vm, now time.Time) { v.powerHiddenUntil = now.Add(lasts) })
}

// Deny withholds permissions, such as "Microsoft.Compute/skus/read", and grants
// all others.
func (s *Sim) Deny(actions ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.denied)
	for _, action := range actions {
		s.denied[action] = true
	}
}

// GrantOnly withholds all permissions but these.
func (s *Sim) GrantOnly(actions ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.granted = actions
}

// Throttle empties the subscription's buckets for some of the operations that
// Calls names, for a time.
func (s *Sim) Throttle(lasts time.Duration, operations ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range operations {
		s.throttled[name] = time.Now().Add(lasts)
	}
}

// OverLimit counts the requests that were rejected for exceeding Azure's
// published limits. Those that Throttle or a fault rejected do not count.
func (s *Sim) OverLimit() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.overLimit
}
