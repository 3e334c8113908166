package shape

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// image is an AMI. Its zero value stands for one that could not be read.
type image struct {
	// name is in lower case.
	name string
	// arch and virtualization are in EC2's spelling.
	arch, virtualization string
	windows              bool
	// podDevice is the volume on which the kubelet keeps pods' files.
	podDevice string
	volumes   volumes
}

func (im image) bottlerocket() bool { return strings.Contains(im.name, "bottlerocket") }

// fromEKS reports whether the image is named as those that AWS publishes for EKS.
func (im image) fromEKS() bool {
	return strings.HasPrefix(im.name, "amazon-eks-") || text.ContainsAny(im.name, "bottlerocket-aws-k8s-", "-eks_optimized")
}

// volumes are the sizes of EBS volumes in GiB, by device.
type volumes map[string]int64

func (v volumes) add(device *string, gib *int32) {
	v[deviceName(aws.ToString(device))] = int64(aws.ToInt32(gib))
}

// deviceName gives xvda for both of its spellings.
func deviceName(path string) string { return strings.TrimPrefix(path, "/dev/") }

func (c *Catalogue) image(ctx context.Context, id string) (image, error) {
	switch {
	case id == "":
		return image{}, fmt.Errorf("the image is %w: name one in the launch template", cloud.ErrNotFound)
	case strings.HasPrefix(id, aliasPrefix):
		return image{}, fmt.Errorf("the image %s is %w: check the parameter, and allow ssm:GetParameters on it", id, cloud.ErrNotFound)
	}
	return c.images.Get(ctx, id, func() (image, error) {
		output, err := awsapi.LookUp(ctx, c.api, awsapi.DescribeImages, c.api.EC2.DescribeImages, &ec2.DescribeImagesInput{ImageIds: []string{id}})
		if err == nil && len(output.Images) == 0 {
			err = cloud.ErrNotFound
		}
		if err != nil {
			return image{}, fmt.Errorf("image %s: %w", id, err)
		}
		found := output.Images[0]
		im := image{
			name:           strings.ToLower(aws.ToString(found.Name)),
			arch:           string(found.Architecture),
			virtualization: string(found.VirtualizationType),
			windows:        strings.EqualFold(string(found.Platform), "windows"),
			podDevice:      deviceName(aws.ToString(found.RootDeviceName)),
			volumes:        volumes{},
		}
		for _, mapping := range found.BlockDeviceMappings {
			if mapping.Ebs != nil {
				im.volumes.add(mapping.DeviceName, mapping.Ebs.VolumeSize)
			}
		}
		// Bottlerocket's root is a few GiB, and read-only.
		if _, has := im.volumes["xvdb"]; has && im.bottlerocket() {
			im.podDevice = "xvdb"
		}
		return im, nil
	})
}

// podStorage returns the bytes of the volume that holds pods' files, or zero.
func podStorage(launched volumes, im image) int64 {
	gib := cmp.Or(launched[im.podDevice], im.volumes[im.podDevice])
	if im.podDevice == "" && len(launched) == 1 {
		// Without the image, only a lone volume on a usual root device is a safe guess.
		gib = cmp.Or(launched["xvda"], launched["sda1"])
	}
	return gib << 30
}
