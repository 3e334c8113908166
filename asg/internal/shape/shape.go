// Package shape predicts the machine that an Auto Scaling group would launch next.
package shape

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/cloud"
)

// GPULabel marks the Nodes whose GPU the autoscaler waits for.
const GPULabel = "k8s.amazonaws.com/accelerator"

// Predict describes a group's next machine. With an error it still returns what it learned.
func (c *Catalogue) Predict(ctx context.Context, p Blueprint) (cloud.Shape, error) {
	managed, managedErr := c.Nodegroup(ctx, p)
	m, findings, err := c.leastMachine(ctx, p)

	shape := cloud.Shape{
		InstanceType: m.name,
		Arch:         m.arch,
		// A zone's name does not give the region: us-west-2-lax-1a is in us-west-2.
		Region:         c.api.Region,
		CPUs:           m.cpus,
		MemoryBytes:    m.memoryMiB << 20,
		EphemeralBytes: m.storage,
		Devices:        slices.Clone(m.devices),
		GPULabel:       GPULabel,
		Labels:         installerLabels(p, m),
		Findings:       findings,
		TagName:        tagNamer,
	}
	applyZones(&shape, p)
	applyLaunch(&shape, m, managed)
	if managed != nil {
		applyNodegroup(&shape, managed)
	}
	newKubelet(p, m, managed).apply(&shape)
	if p.Nodegroup != "" {
		applyManagedLabels(&shape, p, m)
	}
	if managedErr != nil {
		shape.Findings = append(shape.Findings, nodegroupUnread)
	}
	shape.Guesses = append(shape.Guesses, machineGuesses(shape, m)...)
	return shape, cmp.Or(firstTransient(err, managedErr), err, managedErr)
}

func applyZones(shape *cloud.Shape, p Blueprint) {
	for i, name := range p.Zones {
		zone := cloud.Zone{Name: name, Labels: []cloud.Label{{Key: "topology.ebs.csi.aws.com/zone", Value: name}}}
		zone.Labels = appendLabel(zone.Labels, "topology.k8s.aws/zone-id", p.ZoneID)
		if p.Nodegroup != "" {
			zone.Labels = appendLabel(zone.Labels, corev1.LabelFailureDomainBetaZone, name)
		}
		if i == 0 {
			shape.Zone, shape.Labels = name, append(shape.Labels, zone.Labels...)
		} else {
			shape.OtherZones = append(shape.OtherZones, zone)
		}
	}
	if len(p.Zones) > 1 {
		shape.Findings = append(shape.Findings, cloud.Finding{
			Severity: cloud.Info,
			Problem:  fmt.Sprintf("AWS picks among %d zones, so a machine that is bought for one zone may start in another", len(p.Zones)),
			Remedy:   "if pods or their volumes need a certain zone, use one group for each zone",
		})
	}
}

func machineGuesses(shape cloud.Shape, m machine) []cloud.Guess {
	var guesses []cloud.Guess
	for _, resource := range slices.Sorted(maps.Values(gpuResources)) {
		guesses = append(guesses, tagNamer.GPULabel(GPULabel, resource))
	}
	if m.pairsCores {
		guesses = append(guesses, tagNamer.Resource(cloud.Info, neuronCores,
			"the node template counts two Neuron cores as one, as the default logical core configuration does",
			"what a real Node offers, if you have changed that"))
	}
	switch {
	case shape.EphemeralBytes == 0:
		guesses = append(guesses, tagNamer.NoDisk())
	case m.localDisks:
		guesses = append(guesses, tagNamer.Resource(cloud.Info, corev1.ResourceEphemeralStorage,
			"the instance type has local disks, and the node template assumes that pods do not use them",
			"a real Node's allocatable ephemeral-storage, if they do"))
	}
	return guesses
}

// appendLabel leaves out a label whose value is unknown.
func appendLabel(labels []cloud.Label, key, value string) []cloud.Label {
	if value == "" {
		return labels
	}
	return append(labels, cloud.Label{Key: key, Value: value})
}

// firstTransient picks an error that a retry may cure. It outranks a lasting one,
// after which the caller would build on a shape that is not yet all it could be.
func firstTransient(errs ...error) error {
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil && !awsapi.IsPermanent(err) }); i >= 0 {
		return errs[i]
	}
	return nil
}
