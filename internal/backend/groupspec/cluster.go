package groupspec

import (
	"slices"
	"strings"

	"github.com/scaleshim/scaleshim/cloud"
)

// ownedTag, with the value true, is an operator's word that a group is this cluster's.
const ownedTag = "scaleshim-owned"

var (
	// clusterTags have a cluster's name as their value.
	clusterTags = []string{"eks:cluster-name", "cluster-autoscaler-name"}
	// clusterPrefixes are followed by one. A tag on Azure cannot hold a slash.
	clusterPrefixes = []string{
		"kubernetes.io/cluster/", "kubernetes.io_cluster_",
		"sigs.k8s.io/cluster-api-provider-aws/cluster/", "sigs.k8s.io_cluster-api-provider-azure_cluster_",
	}
)

// ReadOwnership takes in one of a group's tags. Cluster gets every name that they give, so one tag
// that was copied from another cluster does not make a group that cluster's.
func ReadOwnership(g *cloud.Group, key, value string) {
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	g.Owned = g.Owned || strings.EqualFold(key, ownedTag) && strings.EqualFold(value, "true")
	var name string
	if slices.Contains(clusterTags, strings.ToLower(key)) {
		name = value
	}
	for _, prefix := range clusterPrefixes {
		if rest, found := strings.CutPrefix(key, prefix); found && !strings.EqualFold(value, "shared") {
			name = rest
		}
	}
	if name != "" {
		names := strings.Fields(g.Cluster + " " + name)
		slices.Sort(names)
		g.Cluster = strings.Join(slices.Compact(names), " ")
	}
}
