package moto

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

// account sets things up in moto, as its owner would.
type account struct {
	autoscaling *autoscaling.Client
	ec2         *ec2.Client
	eks         *eks.Client
}

func newAccount(t *testing.T) account {
	sdk := must(config.LoadDefaultConfig(t.Context()))(t)
	return account{autoscaling.NewFromConfig(sdk), ec2.NewFromConfig(sdk), eks.NewFromConfig(sdk)}
}

// image returns one of the images that moto comes with, and its root device.
func (a account) image(t *testing.T, windows bool) (id, root *string) {
	t.Helper()
	for _, image := range must(a.ec2.DescribeImages(t.Context(), &ec2.DescribeImagesInput{}))(t).Images {
		if (image.Platform == "windows") == windows && image.Architecture == "x86_64" {
			return image.ImageId, image.RootDeviceName
		}
	}
	t.Fatal("moto has no such image")
	return nil, nil
}

// template creates a launch template that has a version for each instance type.
func (a account) template(t *testing.T, name string, windows bool, instanceTypes ...ec2types.InstanceType) *types.LaunchTemplateSpecification {
	t.Helper()
	image, root := a.image(t, windows)
	for i, instanceType := range instanceTypes {
		data := &ec2types.RequestLaunchTemplateData{
			ImageId: image, InstanceType: instanceType,
			BlockDeviceMappings: []ec2types.LaunchTemplateBlockDeviceMappingRequest{
				{DeviceName: root, Ebs: &ec2types.LaunchTemplateEbsBlockDeviceRequest{VolumeSize: aws.Int32(75)}},
			},
		}
		if i == 0 {
			must(a.ec2.CreateLaunchTemplate(t.Context(), &ec2.CreateLaunchTemplateInput{LaunchTemplateName: &name, LaunchTemplateData: data}))(t)
		} else {
			must(a.ec2.CreateLaunchTemplateVersion(t.Context(),
				&ec2.CreateLaunchTemplateVersionInput{LaunchTemplateName: &name, LaunchTemplateData: data}))(t)
		}
	}
	return &types.LaunchTemplateSpecification{LaunchTemplateName: &name, Version: aws.String("$Latest")}
}

// group creates an empty group that may have five machines.
func (a account) group(t *testing.T, name string, input autoscaling.CreateAutoScalingGroupInput, tags map[string]string) {
	t.Helper()
	input.AutoScalingGroupName, input.AvailabilityZones = &name, []string{region + "a"}
	input.MinSize, input.MaxSize = aws.Int32(0), aws.Int32(5)
	for key, value := range tags {
		input.Tags = append(input.Tags, types.Tag{Key: &key, Value: &value, PropagateAtLaunch: aws.Bool(false)})
	}
	must(a.autoscaling.CreateAutoScalingGroup(t.Context(), &input))(t)
}

func (a account) describe(t *testing.T, name string) types.AutoScalingGroup {
	t.Helper()
	input := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}}
	return must(a.autoscaling.DescribeAutoScalingGroups(t.Context(), input))(t).AutoScalingGroups[0]
}

// serve starts a shim that finds moto through the environment.
func serve(t *testing.T, options asg.Options) *shimtest.Conn {
	t.Helper()
	return shimtest.Start(t, must(asg.New(t.Context(), options))(t), server.Options{}).Dial()
}
