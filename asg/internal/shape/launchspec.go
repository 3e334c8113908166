package shape

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/asg/internal/userdata"
	"github.com/scaleshim/scaleshim/cloud"
)

// aliasPrefix starts an image that is named through an SSM parameter.
const aliasPrefix = "resolve:ssm:"

// launchSpec is what a launch configuration or a launch template's version says.
type launchSpec struct {
	instanceType string
	requirements *Requirements
	image        string
	volumes      volumes
	// cpus is zero unless CPU options switch some off.
	cpus int64
	// market is empty for on-demand instances.
	market ec2types.MarketType
	// efas is how many of its network interfaces are Elastic Fabric Adapters.
	efas     int32
	userData userdata.Kubelet
	// source is spelt as LaunchedFrom does.
	source string
}

// launchSpec returns what the override sets even if the rest cannot be read.
func (c *Catalogue) launchSpec(ctx context.Context, p Blueprint, o variant) (spec launchSpec, err error) {
	switch template := cmp.Or(o.Template, p.Template); {
	case p.Configuration != "":
		spec, err = c.configurations.Get(ctx, p.Configuration, func() (launchSpec, error) { return c.readConfiguration(ctx, p.Configuration) })
	case template != templateRef{}:
		spec, err = c.templates.Get(ctx, template, func() (launchSpec, error) { return c.readTemplate(ctx, template) })
	default:
		err = fmt.Errorf("its launch template or configuration is %w: give it one", cloud.ErrNotFound)
	}
	if o.InstanceType != "" || o.Requirements != nil {
		spec.instanceType, spec.requirements = o.InstanceType, o.Requirements
	}
	spec.image = cmp.Or(o.Image, spec.image)
	return spec, err
}

func (c *Catalogue) readConfiguration(ctx context.Context, name string) (launchSpec, error) {
	input := &autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: []string{name}}
	listing := autoscaling.NewDescribeLaunchConfigurationsPaginator(c.api.AutoScaling, input)
	token := func(page *autoscaling.DescribeLaunchConfigurationsOutput) *string { return page.NextToken }
	for page, err := range awsapi.LookUpPages(ctx, c.api, awsapi.DescribeConfigurations, listing, token) {
		if err != nil {
			return launchSpec{}, err
		}
		if len(page.LaunchConfigurations) > 0 {
			found := page.LaunchConfigurations[0]
			spec := launchSpec{instanceType: aws.ToString(found.InstanceType), image: aws.ToString(found.ImageId), volumes: volumes{}}
			spec.market = marketOf(found.SpotPrice)
			spec.userData = userdata.Read(aws.ToString(found.UserData))
			spec.source = name
			for _, mapping := range found.BlockDeviceMappings {
				if mapping.Ebs != nil {
					spec.volumes.add(mapping.DeviceName, mapping.Ebs.VolumeSize)
				}
			}
			return spec, nil
		}
	}
	return launchSpec{}, fmt.Errorf("launch configuration %q: %w", name, cloud.ErrNotFound)
}

func (c *Catalogue) readTemplate(ctx context.Context, ref templateRef) (launchSpec, error) {
	version, err := c.describeTemplate(ctx, ref, false)
	if err != nil {
		return launchSpec{}, err
	}
	data := version.LaunchTemplateData
	// Resolving may need a permission for SSM, so it is asked for only when it is
	// needed, and the template does without it if it is refused.
	if strings.HasPrefix(aws.ToString(data.ImageId), aliasPrefix) {
		resolved, err := c.describeTemplate(ctx, ref, true)
		if err == nil {
			data = resolved.LaunchTemplateData
		} else if !awsapi.WasRefused(err) {
			return launchSpec{}, err
		}
	}
	spec := launchSpec{
		instanceType: string(data.InstanceType),
		requirements: toRequirements(data.InstanceRequirements),
		image:        aws.ToString(data.ImageId),
		volumes:      volumes{},
		userData:     userdata.Read(aws.ToString(data.UserData)),
		source:       templateVersion(aws.ToString(version.LaunchTemplateId), aws.ToInt64(version.VersionNumber)),
	}
	for _, network := range data.NetworkInterfaces {
		if kind := aws.ToString(network.InterfaceType); kind == "efa" || kind == "efa-only" {
			spec.efas++
		}
	}
	for _, mapping := range data.BlockDeviceMappings {
		if mapping.Ebs != nil {
			spec.volumes.add(mapping.DeviceName, mapping.Ebs.VolumeSize)
		}
	}
	if market := data.InstanceMarketOptions; market != nil {
		spec.market = market.MarketType
	}
	if cpu := data.CpuOptions; cpu != nil {
		spec.cpus = int64(aws.ToInt32(cpu.CoreCount)) * int64(aws.ToInt32(cpu.ThreadsPerCore))
	}
	return spec, nil
}

func (c *Catalogue) describeTemplate(ctx context.Context, ref templateRef, resolveAlias bool) (*ec2types.LaunchTemplateVersion, error) {
	input := &ec2.DescribeLaunchTemplateVersionsInput{Versions: []string{ref.Version}}
	if ref.ID != "" {
		input.LaunchTemplateId = &ref.ID
	} else {
		input.LaunchTemplateName = &ref.Name
	}
	if resolveAlias {
		input.ResolveAlias = &resolveAlias
	}
	output, err := awsapi.LookUp(ctx, c.api, awsapi.DescribeTemplates, c.api.EC2.DescribeTemplates, input)
	if err == nil && (len(output.LaunchTemplateVersions) == 0 || output.LaunchTemplateVersions[0].LaunchTemplateData == nil) {
		err = cloud.ErrNotFound
	}
	if err != nil {
		return nil, fmt.Errorf("launch template %s, version %s: %w", cmp.Or(ref.ID, ref.Name), ref.Version, err)
	}
	return &output.LaunchTemplateVersions[0], nil
}
