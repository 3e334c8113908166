package armsim

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/sim"
)

// The wire types are snapshots: they are encoded after the lock is released.

type wireList[T any] struct {
	Value    []T    `json:"value"`
	NextLink string `json:"nextLink,omitempty"`
}

type wireErrorReply struct {
	Error wireError `json:"error"`
}

type wireError struct {
	Code    string      `json:"code"`
	Message string      `json:"message"`
	Target  string      `json:"target,omitempty"`
	Details []wireError `json:"details,omitempty"`
}

type wireOperation struct {
	StartTime string     `json:"startTime"`
	EndTime   string     `json:"endTime,omitempty"`
	Status    string     `json:"status"`
	Error     *wireError `json:"error,omitempty"`
	Name      string     `json:"name"`
}

type wireResource struct {
	Name     string            `json:"name"`
	ID       string            `json:"id"`
	Type     string            `json:"type"`
	Location string            `json:"location"`
	Tags     map[string]string `json:"tags,omitempty"`
	Zones    []string          `json:"zones,omitempty"`
}

type wireName struct {
	Name string `json:"name"`
}

type wireSet struct {
	wireResource
	SKU struct {
		Name     string `json:"name"`
		Tier     string `json:"tier"`
		Capacity int    `json:"capacity"`
	} `json:"sku"`
	ETag       string `json:"etag"`
	Properties struct {
		OrchestrationMode string `json:"orchestrationMode"`
		UpgradePolicy     struct {
			Mode    string `json:"mode"`
			Rolling struct {
				MaxSurge bool `json:"maxSurge"`
			} `json:"rollingUpgradePolicy,omitzero"`
		} `json:"upgradePolicy"`
		SKUProfile struct {
			VMSizes []wireName `json:"vmSizes"`
		} `json:"skuProfile,omitzero"`
		PriorityMix struct {
			Base    int `json:"baseRegularPriorityCount"`
			Percent int `json:"regularPriorityPercentageAboveBase"`
		} `json:"priorityMixPolicy,omitzero"`
		Profile           wireProfile `json:"virtualMachineProfile"`
		ProvisioningState string      `json:"provisioningState"`
		SinglePlacement   bool        `json:"singlePlacementGroup,omitempty"`
		Overprovision     *bool       `json:"overprovision,omitempty"`
		UniqueID          string      `json:"uniqueId"`
		TimeCreated       string      `json:"timeCreated"`
	} `json:"properties"`
}

type wireProfile struct {
	OS struct {
		Linux   *struct{} `json:"linuxConfiguration,omitempty"`
		Windows *struct{} `json:"windowsConfiguration,omitempty"`
	} `json:"osProfile"`
	Storage struct {
		OSDisk struct {
			OSType string `json:"osType"`
			Diff   struct {
				Option string `json:"option"`
			} `json:"diffDiskSettings,omitzero"`
			Managed struct {
				Type string `json:"storageAccountType"`
			} `json:"managedDisk,omitzero"`
			SizeGB int `json:"diskSizeGB,omitempty"`
		} `json:"osDisk"`
		Image wireImage `json:"imageReference"`
	} `json:"storageProfile"`
	Hardware struct {
		Size struct {
			CPUsAvailable int `json:"vCPUsAvailable"`
		} `json:"vmSizeProperties"`
	} `json:"hardwareProfile,omitzero"`
	Priority       string          `json:"priority,omitempty"`
	License        string          `json:"licenseType,omitempty"`
	EvictionPolicy string          `json:"evictionPolicy,omitempty"`
	Network        json.RawMessage `json:"networkProfile,omitempty"`
}

type wireImage struct {
	ID      string `json:"id,omitempty"`
	Offer   string `json:"offer,omitempty"`
	Version string `json:"version,omitempty"`
}

// renderImage takes an empty ID for an image from the marketplace.
func renderImage(id string) wireImage {
	if id == "" {
		return wireImage{Offer: "linux", Version: "latest"}
	}
	return wireImage{ID: id}
}

type wireVM struct {
	wireResource
	InstanceID string           `json:"instanceId,omitempty"`
	SKU        wireName         `json:"sku,omitzero"`
	Properties wireVMProperties `json:"properties"`
}

type wireVMProperties struct {
	VMID string `json:"vmId,omitempty"`
	Set  struct {
		ID string `json:"id"`
	} `json:"virtualMachineScaleSet,omitzero"`
	OS struct {
		ComputerName string `json:"computerName"`
	} `json:"osProfile,omitzero"`
	Protection struct {
		FromSetActions bool `json:"protectFromScaleSetActions"`
	} `json:"protectionPolicy,omitzero"`
	Storage struct {
		Image wireImage `json:"imageReference"`
	} `json:"storageProfile,omitzero"`
	LatestModel       *bool           `json:"latestModelApplied,omitempty"`
	Network           json.RawMessage `json:"networkProfile,omitempty"`
	ProvisioningState string          `json:"provisioningState,omitempty"`
	InstanceView      *wireView       `json:"instanceView,omitempty"`
	TimeCreated       string          `json:"timeCreated,omitempty"`
}

type wireView struct {
	Standby  bool         `json:"isVMInStandbyPool,omitempty"`
	Statuses []wireStatus `json:"statuses"`
}

type wireStatus struct {
	Code    string `json:"code"`
	Level   string `json:"level"`
	Message string `json:"message,omitempty"`
	Time    string `json:"time,omitempty"`
}

// ballast stands for the 6 KB of profiles, extensions and agent reports that a
// real set or VM carries and that scaleshim has no use for.
func ballast() json.RawMessage {
	var nics []string
	for i := range 48 {
		nics = append(nics, fmt.Sprintf(
			`{"name":"nic%d","properties":{"primary":false,"enableIPForwarding":true,"dnsSettings":{"dnsServers":["10.0.0.10"]}}}`, i))
	}
	return json.RawMessage(`{"networkInterfaceConfigurations":[` + strings.Join(nics, ",") + `]}`)
}

// stamp writes a time as Azure does, on Azure's clock.
func (s *Sim) stamp(t time.Time) string {
	return t.Add(s.faults.Skew).UTC().Format("2006-01-02T15:04:05.9999999-07:00")
}

func (set *scaleSet) etag() string { return strconv.Quote(strconv.Itoa(set.version)) }

func (s *Sim) renderSet(set *scaleSet) wireSet {
	model := set.model
	out := wireSet{ETag: set.etag(), wireResource: wireResource{
		Name: set.name, ID: set.id(), Type: "Microsoft.Compute/virtualMachineScaleSets",
		Location: Location, Tags: maps.Clone(model.Tags), Zones: slices.Clone(model.Zones),
	}}
	out.SKU.Name, out.SKU.Tier, out.SKU.Capacity = model.Size, "Standard", set.capacity

	p := &out.Properties
	p.ProvisioningState, p.UniqueID, p.TimeCreated = set.provisioningState(), set.uniqueID, s.stamp(set.created)
	p.OrchestrationMode, p.Overprovision = "Uniform", &model.Overprovision
	if set.flexible {
		p.OrchestrationMode, p.Overprovision = "Flexible", nil
	}
	p.UpgradePolicy.Mode, p.SinglePlacement = "Manual", model.SinglePlacementGroup
	if set.maxSurge {
		p.UpgradePolicy.Mode, p.UpgradePolicy.Rolling.MaxSurge = "Rolling", true
	}
	for _, size := range model.Mix {
		p.SKUProfile.VMSizes = append(p.SKUProfile.VMSizes, wireName{size})
	}
	p.PriorityMix.Base, p.PriorityMix.Percent = model.RegularBase, model.RegularPercent
	p.Profile = renderProfile(model)
	p.Profile.Network = s.ballast
	return out
}

func renderProfile(model Model) (p wireProfile) {
	p.Storage.Image, p.License = renderImage(model.Image), model.License
	disk := &p.Storage.OSDisk
	disk.SizeGB, disk.Managed.Type = model.DiskGB, model.DiskType
	if model.Windows {
		disk.OSType, p.OS.Windows = "Windows", &struct{}{}
	} else {
		disk.OSType, p.OS.Linux = "Linux", &struct{}{}
	}
	if model.EphemeralDisk {
		disk.Diff.Option = "Local"
	}
	if model.SpotPolicy != "" {
		p.Priority, p.EvictionPolicy = "Spot", model.SpotPolicy
	}
	p.Hardware.Size.CPUsAvailable = model.CPUsAvailable
	return p
}

func (s *Sim) renderVM(set *scaleSet, v *vm, now time.Time) wireVM {
	out := wireVM{wireResource: wireResource{Name: v.name, ID: v.id, Location: Location}}
	if v.zone != "" {
		out.Zones = []string{v.zone}
	}
	p := &out.Properties
	p.VMID, p.TimeCreated, p.Network = v.vmID, s.stamp(v.created.Add(-v.waited)), s.ballast
	p.OS.ComputerName, p.Storage.Image = v.computerName, renderImage(v.image)
	if set.flexible {
		out.Type, p.Set.ID = "Microsoft.Compute/virtualMachines", set.id()
	} else {
		out.Type, out.InstanceID = "Microsoft.Compute/virtualMachineScaleSets/virtualMachines", v.instanceID
		out.SKU.Name, p.LatestModel, p.Protection.FromSetActions = v.size, new(!v.outdated), v.protected
	}

	status, power := wireStatus{Level: "Info"}, v.shownPower()
	switch {
	case v.end != sim.Alive:
		p.ProvisioningState = "Deleting"
	case v.move.step != resting:
		p.ProvisioningState = "Updating"
	case v.failure != nil:
		p.ProvisioningState = "Failed"
		status = wireStatus{Code: "/" + v.failure.Code, Level: "Error", Message: v.failure.Message, Time: s.stamp(v.changed)}
	case !v.readyAt.IsZero():
		p.ProvisioningState, power = "Creating", "starting"
	case now.Before(v.updatingUntil):
		p.ProvisioningState = "Updating"
	default:
		p.ProvisioningState, status.Time = "Succeeded", s.stamp(v.changed)
	}
	status.Code = "ProvisioningState/" + strings.ToLower(p.ProvisioningState) + status.Code
	p.InstanceView = &wireView{Standby: v.standby, Statuses: []wireStatus{status}}
	if power != "" && !now.Before(v.powerHiddenUntil) {
		p.InstanceView.Statuses = append(p.InstanceView.Statuses, wireStatus{Code: "PowerState/" + power, Level: "Info"})
	}
	return out
}
