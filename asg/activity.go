package asg

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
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
	purpose purpose
	// zone is where it was tried, if AWS says.
	zone string
}

func (l launch) running() bool { return l.ended.IsZero() }

// isExtra reports whether it was for no place in the size, so that its failure leaves none empty.
func (l launch) isExtra() bool { return l.purpose == toRebalance || l.purpose == toRenew }

// purpose is why an instance was launched.
type purpose uint8

const (
	unknownPurpose purpose = iota
	toFillGap
	// toRebalance always comes before the old instance's end. The other two may come before or after it.
	toRebalance
	toRenew
	toReplaceUnhealthy
)

const (
	// forTheSize is in the cause of a launch for a gap, and of a termination for a surplus.
	forTheSize = "difference between desired and actual capacity"
	// forARefresh is in the causes of both the launches and the terminations of an instance refresh.
	forARefresh = "instance refresh"
)

func purposeOf(cause string) purpose {
	switch {
	case strings.Contains(cause, forTheSize):
		return toFillGap
	case text.ContainsAny(cause, "balancing the group's zones", "rebalance recommendation"):
		return toRebalance
	case text.ContainsAny(cause, forARefresh, "maximum instance lifetime"):
		return toRenew
	case strings.Contains(cause, "unhealthy instance needing to be replaced"):
		return toReplaceUnhealthy
	}
	return unknownPurpose
}

var launchDescription = regexp.MustCompile(`^Launching a new EC2 instance([A-Za-z ]*)(?:: (i-[0-9a-z]{1,32}))?`)

// parseLaunch reads an activity, unless it is not a launch into the group.
func parseLaunch(a *types.Activity) (l launch, ok bool) {
	description := text.Clip(aws.ToString(a.Description), awsapi.MaxText)
	match := launchDescription.FindStringSubmatch(description)
	if match == nil || strings.Contains(match[1], "into warm pool") || a.StartTime == nil {
		return launch{}, false
	}
	l = launch{instanceID: strings.Clone(match[2]), started: *a.StartTime, purpose: purposeOf(aws.ToString(a.Cause)), zone: zoneOf(a)}
	if !isFinished(a) {
		return l, true
	}
	// AWS may cut the end to whole seconds, and so put it before the start.
	if l.ended = l.started; a.EndTime != nil && a.EndTime.After(l.started) {
		l.ended = *a.EndTime
	}
	if a.StatusCode != types.ScalingActivityStatusCodeSuccessful {
		_, reason, _ := strings.Cut(description, "Status Reason: ")
		message := cmp.Or(text.Clip(aws.ToString(a.StatusMessage), awsapi.MaxText), reason, "AWS gives no reason; the launch's status is "+string(a.StatusCode))
		code, class := classify(message)
		l.failure = &cloud.Failure{ID: text.Clip(aws.ToString(a.ActivityId), awsapi.MaxText), Started: l.started, Code: code, Message: message, Class: class}
	}
	return l, true
}

func isFinished(a *types.Activity) bool {
	return a.StatusCode == types.ScalingActivityStatusCodeSuccessful ||
		a.StatusCode == types.ScalingActivityStatusCodeFailed ||
		a.StatusCode == types.ScalingActivityStatusCodeCancelled
}

func zoneOf(a *types.Activity) string {
	var details struct {
		Zone string `json:"Availability Zone"`
	}
	_ = json.Unmarshal([]byte(aws.ToString(a.Details)), &details) // The zone only shortens a wait.
	return text.Clip(details.Zone, awsapi.MaxText)
}

var departureDescription = regexp.MustCompile(
	`^(?:Terminating|Detaching|Moving EC2 instance to Standby|Launching a new EC2 instance into warm pool)[A-Za-z0-9 ]*: (i-[0-9a-z]{1,32})`)

// parseDeparture returns the instance that an activity takes out of the group, if any.
func parseDeparture(a *types.Activity) (instanceID string, ok bool) {
	match := departureDescription.FindStringSubmatch(text.Clip(aws.ToString(a.Description), awsapi.MaxText))
	if match == nil || a.StartTime == nil || isFinished(a) && a.StatusCode != types.ScalingActivityStatusCodeSuccessful {
		return "", false
	}
	return strings.Clone(match[1]), true
}
