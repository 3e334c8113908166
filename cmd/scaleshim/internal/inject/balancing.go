package inject

import "slices"

const ignoreLabelFlag = "balancing-ignore-label"

// ignoredLabels differ between groups that should be balanced. Under externalgrpc
// the autoscaler knows none of them. Tests hold the manifests and the manual to
// this list, and the list to the labels of our templates.
var ignoredLabels = map[string][]string{
	"aws": {
		"alpha.eksctl.io/instance-id",
		"alpha.eksctl.io/nodegroup-name",
		"eks.amazonaws.com/nodegroup",
		"eks.amazonaws.com/nodegroup-image",
		"eks.amazonaws.com/sourceLaunchTemplateId",
		"eks.amazonaws.com/sourceLaunchTemplateVersion",
		"k8s.amazonaws.com/eniConfig",
		"lifecycle",
		"nodegroup-name", // A template gets it from the tag eks:nodegroup-name.
		"topology.ebs.csi.aws.com/zone",
		"topology.k8s.aws/zone-id",
	},
	// A scale set's ordinary tags become labels of its template: AKS's own, min and max.
	"azure": {
		"agentpool",
		"aks-managed-consolidated-additional-properties",
		"aks-managed-createOperationID",
		"aks-managed-creationSource",
		"aks-managed-operationID",
		"aks-managed-poolName",
		"aks-managed-resourceNameSuffix",
		"aksEngineVersion",
		"creationSource",
		"kubernetes.azure.com/agentpool",
		"kubernetes.azure.com/consolidated-additional-properties",
		"kubernetes.azure.com/node-image-version",
		"max",
		"min",
		"poolName",
		"resourceNameSuffix",
		"topology.disk.csi.azure.com/zone",
	},
}

// balancingFlags returns those that the command line lacks. --balancing-label
// turns the comparison of all other labels off, so with it none is needed.
func balancingFlags(line commandLine) (flags []string) {
	if len(line.values("balancing-label")) > 0 {
		return nil
	}
	for _, label := range ignoredLabels[line.value("cloud-provider")] {
		if !slices.Contains(line.values(ignoreLabelFlag), label) {
			flags = append(flags, "--"+ignoreLabelFlag+"="+label)
		}
	}
	return flags
}
