package vmss

import (
	"fmt"
	"strings"

	"github.com/scaleshim/scaleshim/internal/backend/groupspec"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// modeTag opts a set in to parking, unless --nodes states its mode.
const modeTag = "scaleshim-scale-down-mode"

// scaleDownMode is what scale-down does in a set.
type scaleDownMode struct {
	parks bool
	// problem and remedy are set if the set deletes although its owner asked for something else.
	problem, remedy string
}

func (d *discovery) mode(set *armapi.ScaleSet) scaleDownMode {
	wanted := d.modes[strings.ToLower(set.Name)]
	if value, tagged := modeTagOf(set); wanted == groupspec.Unstated && tagged {
		wanted = groupspec.ParseMode(value)
		if wanted == groupspec.Unstated {
			return scaleDownMode{
				problem: fmt.Sprintf("the tag %s has the unknown value %.60q, so scale-down deletes VMs", modeTag, value),
				remedy:  "set it to Deallocate or Delete",
			}
		}
	}
	if wanted != groupspec.Deallocate {
		return scaleDownMode{}
	}
	var obstacle string
	switch disk := set.Properties.Profile.StorageProfile.OSDisk; {
	case set.Flexible():
		obstacle = "the scale set is Flexible"
	case set.Evictable():
		obstacle = "an evicted spot VM would look like a parked one"
	case disk != nil && disk.DiffDiskSettings.Option != "":
		obstacle = "a VM with an ephemeral OS disk cannot be deallocated"
	default:
		return scaleDownMode{parks: true}
	}
	return scaleDownMode{
		problem: "the scale-down mode is Deallocate, but " + obstacle + ", so scale-down deletes VMs",
		remedy:  "use a Uniform scale set of regular VMs on managed disks, or set the mode to Delete",
	}
}

// modeTagOf ignores the case of the tag's name, as Azure does.
func modeTagOf(set *armapi.ScaleSet) (value string, found bool) {
	for name, value := range set.Tags {
		if strings.EqualFold(strings.TrimSpace(name), modeTag) {
			return value, true
		}
	}
	return "", false
}
