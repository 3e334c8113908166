package asg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/scaleshim/scaleshim/cloud"
)

// Shape implements cloud.Backend.
func (b *backend) Shape(ctx context.Context, group cloud.Group) (cloud.Shape, error) {
	p, wasRead := group.Blueprint.(blueprint)
	if !wasRead {
		return cloud.Shape{}, groupError(group.ID, errors.New("it must be read before its shape is looked up"))
	}
	var (
		managed    *ekstypes.Nodegroup
		managedErr error
		running    sync.WaitGroup
	)
	running.Go(func() { managed, managedErr = b.catalogue.nodegroup(ctx, p) })
	shape, err := b.catalogue.machineShape(ctx, p)
	running.Wait()

	// A zone's name does not give the region: us-west-2-lax-1a is in us-west-2.
	shape.Region, shape.Zone = b.api.region, p.Zone
	for _, label := range []cloud.Label{
		{Key: "topology.ebs.csi.aws.com/zone", Value: p.Zone},
		{Key: "topology.k8s.aws/zone-id", Value: p.ZoneID},
	} {
		if label.Value != "" {
			shape.Labels = append(shape.Labels, label)
		}
	}
	if managed != nil {
		applyNodegroup(&shape, managed)
	}
	return shape, groupError(group.ID, cmp.Or(firstPassing(err, managedErr), err, managedErr))
}

// machineShape follows a blueprint to its image and its instance type.
func (c *catalogue) machineShape(ctx context.Context, p blueprint) (cloud.Shape, error) {
	spec, specErr := c.launchSpec(ctx, p)
	im, imageErr := c.image(ctx, spec.image)
	imageErr = cmp.Or(specErr, imageErr)

	var (
		t       instanceType
		sizeErr error
	)
	switch {
	case spec.instanceType != "":
		t, sizeErr = c.instanceType(ctx, spec.instanceType)
	case spec.requirements != nil && im.arch != "":
		t, sizeErr = c.leastMatch(ctx, spec.requirements, im)
	case spec.requirements != nil:
		t, sizeErr = minimums(spec.requirements, im), imageErr
	default:
		sizeErr = cmp.Or(specErr, fmt.Errorf("its instance type is %w: name one in the launch template", cloud.ErrNotFound))
	}

	shape := cloud.Shape{
		InstanceType:   t.name,
		Arch:           cmp.Or(t.arch, kubernetesArch(im.arch)),
		CPUs:           cmp.Or(spec.cpus, t.cpus),
		MemoryBytes:    t.memoryMiB << 20,
		EphemeralBytes: podStorage(spec.volumes, im),
		Devices:        t.devices,
	}
	if im.windows {
		shape.OS = "windows"
	}
	// The image only refines the template, so one that will never be readable is
	// no reason to go without.
	if lasting(imageErr) && sizeErr == nil {
		shape.Findings = []cloud.Finding{{
			Severity: cloud.Warning,
			Problem:  "the node template assumes Linux, and may lack ephemeral storage: " + imageErr.Error(),
			Remedy:   "mend what is named, or tag the group with its kubernetes.io/os label and its ephemeral-storage",
		}}
	}
	return shape, cmp.Or(firstPassing(imageErr, sizeErr), sizeErr)
}

// firstPassing picks an error that a retry may cure. It outranks a lasting one,
// after which the caller would build on a shape that is not yet all it could be.
func firstPassing(errs ...error) error {
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil && !lasting(err) }); i >= 0 {
		return errs[i]
	}
	return nil
}
