package asg

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/cloud"
)

// launch is an attempt to start an instance. An activity has no field for its
// kind, its instance or its error code, so they are taken from its prose.
type launch struct {
	// instanceID is empty until EC2 has created the instance.
	instanceID string
	started    time.Time
	// ended is zero while it runs.
	ended time.Time
	// failure is nil unless it failed or was cancelled.
	failure *cloud.Failure
	// extra says that it was to replace an instance, not to fill a gap.
	extra bool
}

func (l launch) running() bool { return l.ended.IsZero() }

var launchDescription = regexp.MustCompile(`^Launching a new EC2 instance([A-Za-z ]*)(?:: (i-[0-9a-z]{1,32}))?`)

// parseLaunch reads an activity, unless it is not a launch into the group.
func parseLaunch(a *types.Activity) (l launch, ok bool) {
	description := clip(aws.ToString(a.Description))
	match := launchDescription.FindStringSubmatch(description)
	if match == nil || strings.Contains(match[1], "into warm pool") || a.StartTime == nil {
		return launch{}, false
	}
	cause := aws.ToString(a.Cause)
	l = launch{
		instanceID: strings.Clone(match[2]),
		started:    *a.StartTime,
		extra: containsAny(cause, "balancing the group's zones", "rebalance recommendation") &&
			!strings.Contains(cause, "difference between desired and actual capacity"),
	}
	if !isFinished(a) {
		return l, true
	}
	// AWS may cut the end to whole seconds, and so put it before the start.
	if l.ended = l.started; a.EndTime != nil && a.EndTime.After(l.started) {
		l.ended = *a.EndTime
	}
	if a.StatusCode != types.ScalingActivityStatusCodeSuccessful {
		_, reason, _ := strings.Cut(description, "Status Reason: ")
		message := cmp.Or(clip(aws.ToString(a.StatusMessage)), reason, "AWS gives no reason; the launch's status is "+string(a.StatusCode))
		code, class := classify(message)
		l.failure = &cloud.Failure{ID: clip(aws.ToString(a.ActivityId)), Started: l.started, Code: code, Message: message, Class: class}
	}
	return l, true
}

func isFinished(a *types.Activity) bool {
	return a.StatusCode == types.ScalingActivityStatusCodeSuccessful ||
		a.StatusCode == types.ScalingActivityStatusCodeFailed ||
		a.StatusCode == types.ScalingActivityStatusCodeCancelled
}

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
	{"ReservationCapacityExceeded", cloud.OutOfResources, nil},
	{"InsufficientHostCapacity", cloud.OutOfResources, nil},
	{"InsufficientReservedInstanceCapacity", cloud.OutOfResources, nil},
	{"InvalidKMSKey", cloud.Other, nil},
	{"InternalError", cloud.Other, nil},
	{"InvalidFleetConfiguration", cloud.Other, nil},
	{"InvalidParameterCombination", cloud.Other, nil},
	{"InvalidParameterValue", cloud.Other, nil},
	{"UnauthorizedOperation", cloud.Other, []string{"not authorized"}},
	{"AuthFailure", cloud.Other, []string{"authentication failure"}},
	{"LifecycleActionAbandoned", cloud.Other, []string{"failed to complete user's lifecycle action"}},
	{"UnsupportedConfiguration", cloud.Other, []string{"not supported"}},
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
		if containsAny(lower, c.phrases...) {
			return c.code, c.class
		}
	}
	return unknownCause, cloud.Other
}
