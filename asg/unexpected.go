package asg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/cloud"
)

// maxUnexpected bounds the findings of one reading, since the cloud chooses the values.
const maxUnexpected = 5

// unknownStates names the values in a description that scaleshim has no rule for.
func unknownStates(described *types.AutoScalingGroup) (findings []cloud.Finding) {
	add := func(format, value string) {
		if finding := cloud.Unexpected(fmt.Sprintf(format, value)); len(findings) < maxUnexpected && !slices.Contains(findings, finding) {
			findings = append(findings, finding)
		}
	}
	if status := aws.ToString(described.Status); status != "" {
		add("the group has the unknown status %.60q, and is served as usual", status)
	}
	for _, instance := range described.Instances {
		if state := instance.LifecycleState; state != types.LifecycleStateInService && !slices.Contains(state.Values(), state) {
			add("an instance has the unknown lifecycle state %.60q, and counts as running unless the part before a colon is known", string(state))
		}
		if health := aws.ToString(instance.HealthStatus); health != "" && !strings.EqualFold(health, "Healthy") && !strings.EqualFold(health, "Unhealthy") {
			add("an instance has the unknown health status %.60q, and counts as healthy", health)
		}
	}
	return findings
}
