package asg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/asg/internal/shape"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

func settingFindings(described *types.AutoScalingGroup, weights weights) []cloud.Finding {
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
	if len(described.AvailabilityZones) > 1 {
		const rebalances = "the group spans zones, so after a scale-down AWS may replace working nodes to even them out"
		_, nodegroup := shape.ManagedBy(shape.DecodeTags(described.Tags))
		switch managed, suspended := nodegroup != "", isSuspended(described, "AZRebalance"); {
		case managed && suspended:
			add(cloud.Warning, "the AZRebalance process is suspended, and EKS relies on it to upgrade a managed node group",
				fmt.Sprintf(resume, name, "AZRebalance"))
		case managed:
			add(cloud.Info, rebalances, "use one node group for each zone; leave AZRebalance on, since EKS's upgrades rely on it")
		case !suspended:
			add(cloud.Info, rebalances, "suspend its AZRebalance process, or use one group for each zone")
		}
	}
	if ids := retained(described.Instances); len(ids) > 0 {
		add(cloud.Warning, "a termination hook was abandoned, so AWS keeps these instances and bills for them: "+text.Clip(strings.Join(ids, ", "), awsapi.MaxText),
			"when they are no longer needed, run for each: aws autoscaling terminate-instance-in-auto-scaling-group "+
				"--no-should-decrement-desired-capacity --instance-id ID")
	}
	if weights.most > 1 {
		add(cloud.Info, fmt.Sprintf("the group's size counts units, of which an instance has %d or more; the target and --nodes count instances", weights.least), "")
	}
	return findings
}

// retained returns the instances that stay until somebody terminates them.
func retained(instances []types.Instance) []string {
	var ids []string
	for _, instance := range instances {
		if strings.HasSuffix(string(instance.LifecycleState), ":Retained") {
			ids = append(ids, aws.ToString(instance.InstanceId))
		}
	}
	slices.Sort(ids)
	return ids
}
