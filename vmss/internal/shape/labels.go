package shape

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

const (
	aksPrefix        = "kubernetes.azure.com/"
	acceleratorLabel = "accelerator"
	diskZoneLabel    = "topology.disk.csi.azure.com/zone"
)

// labelsOf returns the labels that Azure adds to the well-known ones, in order.
func labelsOf(set *armapi.ScaleSet, shape cloud.Shape, predictions bool) []cloud.Label {
	labels := plainTags(set.Tags)
	maps.Copy(labels, kopsLabels(set.Tags))
	labels[diskZoneLabel] = ""
	if shape.Zone != noZone {
		labels[diskZoneLabel] = shape.Zone
	}
	// Azure's nodes still carry the deprecated forms, and old volumes select on them.
	labels["beta.kubernetes.io/arch"] = cmp.Or(shape.Arch, "amd64")
	labels["beta.kubernetes.io/os"] = shape.OS
	labels[corev1.LabelFailureDomainBetaRegion] = shape.Region
	labels[corev1.LabelFailureDomainBetaZone] = shape.Zone
	if shape.InstanceType != "" {
		labels[corev1.LabelInstanceType] = shape.InstanceType
	}
	if predictions {
		predictAKS(labels, set)
	}
	return inOrder(labels)
}

func inOrder(labels map[string]string) []cloud.Label {
	list := make([]cloud.Label, 0, len(labels))
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		list = append(list, cloud.Label{Key: key, Value: labels[key]})
	}
	return list
}

// plainTags makes a label of every ordinary tag, as the in-tree provider does, but
// for those that no Node could carry.
func plainTags(tags map[string]string) map[string]string {
	labels := make(map[string]string)
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		key, value := strings.TrimSpace(name), strings.TrimSpace(tags[name])
		if !templateTag.MatchString(key) && isLabel(key, value) {
			labels[key] = value
		}
	}
	return labels
}

func isLabel(key, value string) bool {
	return len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0
}

// kopsLabels are those that kOps's controller gives a Node from the tags, if kOps made the set.
func kopsLabels(tags map[string]string) map[string]string {
	group, byKOps := tags["kops.k8s.io_instancegroup"]
	if !byKOps {
		return nil
	}
	labels := map[string]string{"kops.k8s.io/instancegroup": group}
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		switch key, value, isPair := strings.Cut(tags[name], "="); {
		case name == "KubernetesCluster":
			labels["kops.k8s.io/cluster"] = tags[name]
		case name == "k8s.io_role_node":
			labels["node-role.kubernetes.io/node"] = ""
		case isPair && strings.HasPrefix(name, "k8s.io_cluster_node-template_label_"):
			labels[key] = value
		}
	}
	maps.DeleteFunc(labels, func(key, value string) bool { return !isLabel(key, value) })
	return labels
}

// predictAKS adds the labels that AKS puts on its nodes, each in both its forms.
func predictAKS(labels map[string]string, set *armapi.ScaleSet) {
	predict := func(key, value string) {
		if value != "" {
			labels[key], labels[aksPrefix+key] = value, value
		}
	}
	predict("agentpool", cmp.Or(labels[aksPoolTag], labels["poolName"]))
	if disk := set.Properties.Profile.StorageProfile.OSDisk; disk != nil {
		profile := "managed"
		if strings.EqualFold(disk.DiffDiskSettings.Option, "Local") {
			profile = "ephemeral"
		}
		predict("storageprofile", profile)
		predict("storagetier", disk.ManagedDisk.StorageAccountType)
	}
	if deviceOfSet(set) == nvidiaGPU {
		predict(acceleratorLabel, "nvidia")
	}
}
