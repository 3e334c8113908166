package vmss

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// maxUnexpected bounds the findings of one reading, since the cloud chooses the values.
const maxUnexpected = 5

var (
	provisioningStates = []string{"", armapi.StateCreating, "Updating", "Migrating", armapi.StateDeleting, armapi.StateSucceeded, armapi.StateFailed, armapi.StateCanceled}
	powerStates        = []string{"", "starting", "running", "stopping", "stopped", "deallocating", "deallocated"}
	// otherCauses are the codes that are known not to be a lack of capacity or quota.
	otherCauses = []string{
		"AuthorizationFailed", "LinkedAuthorizationFailed", "RequestDisallowedByPolicy", "InvalidParameter", "KeyVaultAccessForbidden",
		"OSProvisioningTimedOut", "OSProvisioningClientError", "VMStartTimedOut", "VMExtensionProvisioningError",
		"VMExtensionProvisioningTimeout", "VMExtensionHandlerNonTransientError", "GalleryImageNotFound", "ImageNotFound",
	}
)

func isAmong(value string, known []string) bool {
	return slices.ContainsFunc(known, func(k string) bool { return strings.EqualFold(k, value) })
}

// Recognizes implements cloud.Historian.
func (*backend) Recognizes(failure cloud.Failure) bool {
	return failure.Class == cloud.OutOfResources || isAmong(failure.Code, otherCauses)
}

// unknownStates names the values in a listing that scaleshim has no rule for.
func unknownStates(set *armapi.ScaleSet, vms []armapi.VM) (findings []cloud.Finding) {
	check := func(value string, known []string, format string) {
		if isAmong(value, known) || len(findings) == maxUnexpected {
			return
		}
		if finding := cloud.Unexpected(fmt.Sprintf(format, value)); !slices.Contains(findings, finding) {
			findings = append(findings, finding)
		}
	}
	check(string(set.Properties.ProvisioningState), provisioningStates, "the scale set has the unknown provisioning state %.60q, and counts as busy")
	check(set.Properties.OrchestrationMode, []string{"", "Uniform", "Flexible"}, "the scale set has the unknown orchestration mode %.60q, and counts as Uniform")
	for _, vm := range vms {
		power, _ := vm.Properties.View.Status("PowerState/")
		check(string(vm.Properties.ProvisioningState), provisioningStates, "a VM has the unknown provisioning state %.60q, and is judged by its power state")
		check(power, powerStates, "a VM has the unknown power state %.60q, and counts as powered on")
	}
	return findings
}
