package asg

import (
	"strings"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// cause is a reason for failed launches. The set is fixed, since codes become
// the values of a metric's label.
type cause struct {
	code  string
	class cloud.Class
	// phrases, in lower case, give it away in a message that has no code.
	phrases []string
}

const unknownCause = "LaunchFailed"

var causes = []cause{
	{"InsufficientInstanceCapacity", cloud.OutOfResources, []string{"do not have sufficient", "insufficient capacity", "no spot capacity"}},
	{"UnfulfillableCapacity", cloud.OutOfResources, []string{"unable to fulfill capacity"}},
	{"SpotMaxPriceTooLow", cloud.OutOfResources, []string{"is lower than the minimum required"}},
	{"VcpuLimitExceeded", cloud.OutOfResources, []string{"current vcpu limit"}},
	{"InstanceLimitExceeded", cloud.OutOfResources, []string{"current instance limit", "instance(s) are already running"}},
	{"MaxSpotInstanceCountExceeded", cloud.OutOfResources, []string{"max spot instance count exceeded"}},
	{"MaxFleetCountExceeded", cloud.OutOfResources, []string{"quota for maximum fleet requests"}},
	{"InsufficientFreeAddressesInSubnet", cloud.OutOfResources, []string{"not enough free addresses"}},
	{"VolumeLimitExceeded", cloud.OutOfResources, nil},
	{"ReservationCapacityExceeded", cloud.OutOfResources, []string{"sufficient compatible and available capacity"}},
	{"CapacityBlockNotActive", cloud.OutOfResources, []string{"is not active yet"}},
	{"InsufficientHostCapacity", cloud.OutOfResources, nil},
	{"InsufficientCapacityOnHost", cloud.OutOfResources, nil},
	{"InsufficientVolumeCapacity", cloud.OutOfResources, nil},
	{"InsufficientReservedInstanceCapacity", cloud.OutOfResources, nil},
	{"InvalidKMSKey", cloud.Other, nil},
	{"InternalError", cloud.Other, nil},
	{"InvalidFleetConfiguration", cloud.Other, nil},
	{"InvalidParameterCombination", cloud.Other, nil},
	{"InvalidParameterValue", cloud.Other, []string{"invalid device name", "for parameter"}},
	{"UnauthorizedOperation", cloud.Other, []string{"not authorized"}},
	{"AuthFailure", cloud.Other, []string{"authentication failure"}},
	{"LifecycleActionAbandoned", cloud.Other, []string{"failed to complete user's lifecycle action"}},
	{"ImageUnavailable", cloud.Other, []string{"and cannot be run"}},
	{"InvalidLoadBalancer", cloud.Other, []string{"load balancer configuration failed"}},
	{"UnsupportedConfiguration", cloud.Other, []string{"not supported", "no longer supported", "may not be used with", "does not match the architecture"}},
	{"ResourceNotFound", cloud.Other, []string{"does not exist"}},
}

// classify prefers a code that the message spells out to one that it only implies.
func classify(message string) (string, cloud.Class) {
	for _, c := range causes {
		if strings.Contains(message, c.code) {
			return c.code, c.class
		}
	}
	lower := strings.ToLower(message)
	for _, c := range causes {
		if text.ContainsAny(lower, c.phrases...) {
			return c.code, c.class
		}
	}
	return unknownCause, cloud.Other
}
