package shape

import (
	"cmp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/scaleshim/scaleshim/cloud"
)

// installer is what the plain tags of the tool that made a group say for certain about its Nodes.
type installer struct {
	Labels []cloud.Label
	KOps   bool
}

func newInstaller(tags []types.TagDescription) (found installer) {
	for _, tag := range tags {
		switch key, value := aws.ToString(tag.Key), aws.ToString(tag.Value); key {
		case "alpha.eksctl.io/cluster-name", "alpha.eksctl.io/nodegroup-name":
			if len(validation.IsValidLabelValue(value)) == 0 {
				found.Labels = appendLabel(found.Labels, key, value)
			}
		case "kops.k8s.io/instancegroup":
			// A Node has the label of this name only if its group asks for it. kOps then writes a label tag.
			found.KOps = true
		}
	}
	slices.SortFunc(found.Labels, func(a, b cloud.Label) int { return cmp.Compare(a.Key, b.Key) })
	return found
}

func installerLabels(p Blueprint, m machine) []cloud.Label {
	labels := slices.Clone(p.Installer.Labels)
	if p.Installer.KOps && (m.spot || !p.Mix.HasOnDemand()) {
		labels = appendLabel(labels, "node-role.kubernetes.io/spot-worker", "true")
	}
	return labels
}
