package shape

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/scaleshim/scaleshim/asg/internal/awsapi"
	"github.com/scaleshim/scaleshim/asg/internal/userdata"
	"github.com/scaleshim/scaleshim/cloud"
)

// machine is one kind of instance that a group can launch.
type machine struct {
	instanceType
	imageID string
	image   image
	// storage is the bytes of the volume that holds pods' files, or zero.
	storage int64
	// matched says that it stands for all the types that meet some requirements.
	matched  bool
	spot     bool
	userData userdata.Kubelet
	// specs are the launch settings of each kind that it stands for.
	specs []launchSpec
}

// leastMachine returns what every kind of instance in the group has, since AWS may
// launch any of them.
func (c *Catalogue) leastMachine(ctx context.Context, p Blueprint) (machine, []cloud.Finding, error) {
	overrides := p.Overrides
	if len(overrides) == 0 {
		overrides = []variant{{}}
	}
	var (
		all, sized []machine
		findings   []cloud.Finding
		// missing are the errors of types that do not exist, and errs the rest.
		errs, missing []error
	)
	for _, o := range overrides {
		m, imageErr, err := c.machine(ctx, p, o)
		all = append(all, m)
		if m.cpus > 0 && m.memoryMiB > 0 {
			sized = append(sized, m)
		}
		if m.cpus == 0 && errors.Is(err, cloud.ErrNotFound) {
			missing = append(missing, err)
		} else {
			errs = append(errs, err)
		}
		// The image only refines the template, so one that will never be readable is
		// no reason to go without.
		if awsapi.IsPermanent(imageErr) && err == nil && len(findings) == 0 {
			findings = append(findings, cloud.Finding{
				Severity: cloud.Warning,
				Problem:  "the node template assumes Linux, and may lack ephemeral storage: " + imageErr.Error(),
				Remedy:   "fix what is named, or tag the group with its kubernetes.io/os label and its ephemeral-storage",
			})
		}
		// Asking an endpoint that is down once for each override would take minutes.
		if err != nil && !awsapi.IsPermanent(err) {
			break
		}
	}
	if len(sized) == 0 {
		return all[0], findings, cmp.Or(firstTransient(errs...), cmp.Or(errs...), cmp.Or(missing...))
	}
	for _, err := range missing {
		findings = append(findings, cloud.Finding{
			Severity: cloud.Warning,
			Problem:  "the node template leaves out an override that AWS cannot launch: " + err.Error(),
			Remedy:   "correct the override in the mixed instances policy, or remove it",
		})
	}
	return leastOf(sized), append(findings, mixFindings(sized)...), cmp.Or(firstTransient(errs...), cmp.Or(errs...))
}

// machine follows one override to its image and its instance type. An image that
// will never be readable is an err only if the size depends on it.
func (c *Catalogue) machine(ctx context.Context, p Blueprint, o variant) (m machine, imageErr, err error) {
	spec, specErr := c.launchSpec(ctx, p, o)
	m.imageID = spec.image
	m.image, imageErr = c.image(ctx, spec.image)
	imageErr = cmp.Or(specErr, imageErr)

	switch {
	case spec.instanceType != "":
		m.instanceType, err = c.instanceType(ctx, spec.instanceType)
	case spec.requirements != nil && m.image.arch != "":
		m.instanceType, err = c.leastMatch(ctx, spec.requirements, m.image)
		m.matched = true
	case spec.requirements != nil:
		m.instanceType, err = minimums(spec.requirements, m.image), imageErr
	default:
		err = cmp.Or(specErr, fmt.Errorf("its instance type is %w: name one in the launch template", cloud.ErrNotFound))
	}
	m.arch, m.cpus = cmp.Or(m.arch, kubernetesArch(m.image.arch)), cmp.Or(spec.cpus, m.cpus)
	m.storage = podStorage(spec.volumes, m.image)
	m.spot = spec.market == ec2types.MarketTypeSpot
	m.userData = spec.userData
	m.specs = []launchSpec{spec}
	m.devices = slices.Clone(m.devices) // The cache has them too.
	m.addDevices(efa, spec.efas)
	return m, imageErr, cmp.Or(firstTransient(imageErr, err), err)
}

// leastOf has the labels of the first machine, and the least of each resource. The in-tree
// provider labels so too, and pods that select on the type rely on that.
func leastOf(machines []machine) machine {
	least := machines[0]
	least.specs = nil
	var types []instanceType
	for _, m := range machines {
		least.specs = append(least.specs, m.specs...)
		types = append(types, m.instanceType)
		if m.storage > 0 {
			least.storage = min(cmp.Or(least.storage, m.storage), m.storage)
		}
	}
	least.instanceType = commonPart(types)
	return least
}

func mixFindings(machines []machine) []cloud.Finding {
	var (
		names                    []string
		sizesDiffer, archsDiffer bool
	)
	first := machines[0]
	for _, m := range machines {
		if m.matched {
			names = append(names, "the types that meet its instance requirements")
		} else {
			names = append(names, m.name)
		}
		sizesDiffer = sizesDiffer || m.matched || bySize(m.instanceType, first.instanceType) != 0 ||
			!slices.Equal(m.devices, first.devices) || m.storage != first.storage
		archsDiffer = archsDiffer || m.arch != first.arch
	}
	var findings []cloud.Finding
	among := "AWS picks among " + strings.Join(slices.Compact(names), ", ")
	if sizesDiffer {
		findings = append(findings, cloud.Finding{
			Severity: cloud.Info,
			Problem:  among + ", so the node template has the labels of the first and the least of each resource",
			Remedy:   "mix only types with the same CPUs, memory and GPUs, or add resource tags; otherwise larger pods will not grow the group from zero",
		})
	}
	if archsDiffer {
		findings = append(findings, cloud.Finding{
			Severity: cloud.Warning,
			Problem:  among + ", which differ in architecture, and the node template can name only one",
			Remedy:   "if any pod selects on kubernetes.io/arch, use one group for each architecture",
		})
	}
	return findings
}
