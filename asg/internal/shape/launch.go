package shape

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/scaleshim/scaleshim/cloud"
)

// LaunchedFrom names an instance's launch configuration, or the version of its launch template.
// It is empty if AWS does not say which.
func LaunchedFrom(instance types.Instance) string {
	template := instance.LaunchTemplate
	if template == nil {
		return aws.ToString(instance.LaunchConfigurationName)
	}
	number, err := strconv.ParseInt(aws.ToString(template.Version), 10, 64)
	if err != nil || template.LaunchTemplateId == nil {
		return ""
	}
	return templateVersion(*template.LaunchTemplateId, number)
}

func templateVersion(id string, number int64) string { return id + ":" + strconv.FormatInt(number, 10) }

// applyLaunch says what tells the Nodes of today's launch settings from others.
func applyLaunch(shape *cloud.Shape, m machine, managed *ekstypes.Nodegroup) {
	// It leaves out a template's version: one that changes only tags or security groups forgets nothing.
	digest := sha256.New()
	for _, spec := range m.specs {
		requirements, _ := json.Marshal(spec.requirements) // It fails only on a NaN, which AWS does not accept.
		fmt.Fprintln(digest, spec.instanceType, string(requirements), spec.image, spec.volumes, spec.cpus, spec.efas, spec.userData.Digest)
		if spec.source != "" {
			shape.LaunchesFrom = append(shape.LaunchesFrom, spec.source)
		}
	}
	if managed != nil {
		for _, taint := range managed.Taints {
			fmt.Fprintln(digest, aws.ToString(taint.Key), aws.ToString(taint.Value), taint.Effect)
		}
	}
	shape.Launch = fmt.Sprintf("%x", digest.Sum(nil))

	each := m.each()
	shape.Mixed = len(each) > 1 || m.matched
	shape.MixedDevices = slices.ContainsFunc(each, func(t instanceType) bool { return !slices.Equal(t.devices, each[0].devices) })
}
