package groupspec_test

import (
	"testing"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/groupspec"
)

func TestOwnership(t *testing.T) {
	type tags = map[string]string
	for _, c := range []struct {
		tags    tags
		cluster string
		owned   bool
	}{
		{tags{"kubernetes.io/cluster/prod": "owned", "eks:cluster-name": "prod"}, "prod", false},
		{tags{"Cluster-Autoscaler-Name": " prod "}, "prod", false},
		{tags{"sigs.k8s.io/cluster-api-provider-aws/cluster/prod": "owned"}, "prod", false},
		{tags{"sigs.k8s.io_cluster-api-provider-azure_cluster_prod": "owned"}, "prod", false},
		{tags{"kubernetes.io/cluster/prod": "owned", "eks:cluster-name": "test"}, "prod test", false},
		{tags{"kubernetes.io/cluster/prod": "shared", "eks:cluster-name": "", "scaleshim-owned": "false"}, "", false},
		{tags{"Scaleshim-Owned": "True "}, "", true},
	} {
		var g cloud.Group
		for key, value := range c.tags {
			groupspec.ReadOwnership(&g, key, value)
		}
		if g.Cluster != c.cluster || g.Owned != c.owned {
			t.Errorf("%v: got %q and %t, want %q and %t", c.tags, g.Cluster, g.Owned, c.cluster, c.owned)
		}
	}
}
