package vmss

import (
	"fmt"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/groupspec"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
	"github.com/scaleshim/scaleshim/vmss/internal/shape"
)

// surgeLasts is the age up to which a VM may be one of a surge.
const surgeLasts = time.Hour

// group describes the snapshot. growing says that an increase of ours is running, and busyOtherwise that
// the set's operation is known to create no VM. The group has no CloudMax:
// support can raise a set's limits, and only a refusal tells what they are.
func (s snapshot) group(growing, busyOtherwise bool) cloud.Group {
	set := s.resource
	group := cloud.Group{
		UID: set.Properties.UniqueID, Min: s.bounds.min, Max: s.bounds.max, Desired: s.capacity(), Machines: s.machines,
		Now: set.Date, Version: set.ETag, Surging: s.surging(), SettledAt: s.settledAt,
		Tags: shape.TemplateTags(set.Tags), Blueprint: shape.Blueprint{Set: set}, Parks: s.mode.parks,
	}
	// On a Flexible set, a lower capacity is reported to end as many VMs as it fell by, however few there are.
	group.OnlyShrinksEmpty, group.GaveUp = set.Flexible(), !growing && set.Properties.ProvisioningState.Is(armapi.StateFailed)
	// Azure tries once, and not again after its operation has ended. A VM that is
	// being deleted may still be part of the capacity, and is not being replaced.
	if growing || (set.Busy() && !busyOtherwise) {
		group.Filling = max(0, group.Desired-len(s.machines))
	}
	group.Launching = growing || group.Filling > 0
	if set.Properties.ProvisioningState.Is(armapi.StateDeleting) {
		group.Frozen = "the scale set is being deleted"
	}
	group.Findings = append(s.findings(), s.unexpected...)
	for name, value := range set.Tags {
		group.ReadPause(name, value)
		groupspec.ReadOwnership(&group, name, value)
	}
	if shape.IsAKSPool(set) {
		group.Cluster = "AKS's node resource group" // It holds one cluster, and all the sets that we serve.
	}
	return group
}

// surging tells overprovisioning and a rolling upgrade from a capacity that is
// simply wrong, on which an increase would cut the set down. A surge at most
// doubles a set, and with new VMs.
func (s snapshot) surging() bool {
	p := s.resource.Properties
	if !p.Overprovision && !p.UpgradePolicy.RollingUpgradePolicy.MaxSurge {
		return false
	}
	established := s.count(func(m cloud.Machine) bool {
		return isLive(m) && (m.Launched.IsZero() || s.resource.Date.Sub(m.Launched) > surgeLasts)
	})
	return s.resource.Busy() && s.count(isLive) <= 2*s.capacity() && established <= s.capacity()
}

func (s snapshot) findings() []cloud.Finding {
	var findings []cloud.Finding
	note := func(applies bool, severity cloud.Severity, problem, remedy string) {
		if applies {
			findings = append(findings, cloud.Finding{Severity: severity, Problem: problem, Remedy: remedy})
		}
	}
	p := s.resource.Properties
	note(p.Overprovision, cloud.Warning,
		"overprovisioning is on, so Azure launches spare VMs that may join the cluster, and deletes them undrained",
		"turn it off with az vmss update --set overprovision=false")
	note(s.mode.problem != "", cloud.Warning, s.mode.problem, s.mode.remedy)
	note(s.resource.Evictable() && !strings.EqualFold(p.Profile.EvictionPolicy, "Delete"), cloud.Warning,
		"evicted spot VMs are deallocated, and hold a place in the set until the autoscaler removes them as unready",
		"create the scale set with the eviction policy Delete")
	note(p.SinglePlacementGroup && s.bounds.max > placementGroupSize && s.capacity() <= placementGroupSize, cloud.Warning,
		fmt.Sprintf("the maximum is %d, but a single placement group holds %d VMs unless Azure has raised that", s.bounds.max, placementGroupSize),
		"lower the maximum, or run az vmss update --set singlePlacementGroup=false")
	note(s.count(func(m cloud.Machine) bool { return m.State == cloud.Stopped && m.Parking.Power == cloud.Allocated }) > 0, cloud.Warning,
		"some VMs are stopped or deallocated, and count toward the target; the autoscaler removes a few as unready, but "+
			"stops scaling altogether once more than 3 Nodes and 45% of the cluster are unready",
		"start or delete them")
	note(!s.resource.Busy() && !s.moving && s.count(isLive) > s.capacity(), cloud.Warning,
		"the capacity is below the number of VMs, so the VMs are counted instead",
		"delete any failed VMs, and look for another writer of the capacity")
	note(s.resource.Flexible(), cloud.Info,
		"the capacity of a Flexible scale set is lowered only while it is empty, so capacity that did not arrive can stay written off", "")
	note(s.resource.ETag == "", cloud.Info,
		"this cloud gives no ETags, so increases are unconditional and the capacity is never lowered", "")
	return findings
}
