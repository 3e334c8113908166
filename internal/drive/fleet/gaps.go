package fleet

import (
	"slices"
	"strings"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/fit"
	"github.com/scaleshim/scaleshim/internal/drive/mirror"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// This file names the two things that externalgrpc cannot put on a template. Each leaves a pod pending while its group is empty.

// maxDriverNames is the most bytes of them that a message quotes.
const maxDriverNames = 200

var claimsGap = cloud.Finding{
	Severity: cloud.Info,
	Problem:  "a pod with a DRA resource claim cannot grow a group that has no Node, since externalgrpc cannot carry a ResourceSlice",
	Remedy:   "give each group that has such devices a minimum of 1",
}

func volumesGap(drivers []string) cloud.Finding {
	return cloud.Finding{
		Severity: cloud.Warning,
		Problem: "a pod with a volume of " + text.Clip(strings.Join(drivers, " or "), maxDriverNames) + " cannot grow a group that has no Node, " +
			"since the CSIDriver has preventPodSchedulingIfMissing and externalgrpc cannot carry a CSINode",
		Remedy: "turn that field off, or give those groups a minimum of 1 and pass --enable-csi-node-aware-scheduling to the autoscaler",
	}
}

func (f *Fleet) canHaveEmptyGroup() bool {
	return slices.ContainsFunc(f.all(), func(d *driver) bool { return d.offer.CanBeEmpty() })
}

// gapFindings are those that apply to the cluster.
func (f *Fleet) gapFindings(view *mirror.Mirror) []cloud.Finding {
	return f.gaps(view.UsesClaims(), view.StrictVolumeDrivers())
}

// gapsFor returns a sentence for each that applies to a pod. Which driver its volumes use is not known.
func (f *Fleet) gapsFor(pod *mirror.Pod, view *mirror.Mirror) (remarks []string) {
	var drivers []string
	if slices.Contains(pod.Unjudged, fit.Volumes) {
		drivers = view.StrictVolumeDrivers()
	}
	for _, gap := range f.gaps(slices.Contains(pod.Unjudged, fit.ResourceClaims), drivers) {
		remarks = append(remarks, "Note: "+gap.Problem+". To fix it: "+gap.Remedy+".")
	}
	return remarks
}

func (f *Fleet) gaps(usesClaims bool, strictDrivers []string) (findings []cloud.Finding) {
	if usesClaims {
		findings = append(findings, claimsGap)
	}
	if len(strictDrivers) > 0 {
		findings = append(findings, volumesGap(strictDrivers))
	}
	if len(findings) == 0 || !f.canHaveEmptyGroup() {
		return nil
	}
	return findings
}
