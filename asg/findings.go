package asg

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/cloud"
)

func settingFindings(described *types.AutoScalingGroup, weight int) []cloud.Finding {
	var findings []cloud.Finding
	add := func(severity cloud.Severity, problem, remedy string) {
		findings = append(findings, cloud.Finding{Severity: severity, Problem: problem, Remedy: remedy})
	}
	const resume = "if that is not meant, run: aws autoscaling resume-processes --auto-scaling-group-name %q --scaling-processes %s"
	name := aws.ToString(described.AutoScalingGroupName)
	if isSuspended(described, "Launch") {
		add(cloud.Warning, "the Launch process is suspended, so the group cannot grow; AWS does this itself after a day of failed launches",
			fmt.Sprintf(resume, name, "Launch"))
	}
	if isSuspended(described, "Terminate") {
		add(cloud.Warning, "the Terminate process is suspended, so AWS removes neither unhealthy nor surplus instances",
			fmt.Sprintf(resume, name, "Terminate"))
	}
	if len(described.AvailabilityZones) > 1 && !isSuspended(described, "AZRebalance") {
		add(cloud.Info, "the group spans zones, so after a scale-down AWS may replace working nodes to even them out",
			"suspend its AZRebalance process, or use one group for each zone")
	}
	if weight > 1 {
		add(cloud.Info, fmt.Sprintf("each instance weighs %d units; sizes here and in --nodes count instances", weight), "")
	}
	return findings
}
