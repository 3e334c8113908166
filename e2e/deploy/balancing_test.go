package deploy

import (
	"fmt"
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

var zonalPools = []sim.GroupSpec{{Name: "a", Max: 10}, {Name: "b", Max: 11}, {Name: "c", Max: 12}}

// startZonalPools serves three empty EKS managed groups or AKS pools, one in each zone.
func (in install) startZonalPools(t *testing.T, binary string) sidecar {
	t.Helper()
	cloud := in.newCloud(t, zonalPools)
	for i, pool := range zonalPools {
		name, number := pool.Name, fmt.Sprint(i+1)
		switch cloud := cloud.(type) {
		case *rig.AWS:
			cloud.PutNodegroup(awssim.Nodegroup{
				Cluster: clusterName, Name: name, CapacityType: "ON_DEMAND", Labels: map[string]string{"alpha.eksctl.io/nodegroup-name": name},
			})
			cloud.Configure(name, func(s *awssim.Settings) {
				s.Zones, s.ZoneIDs = []string{awssim.Region + name}, []string{"use1-az" + number}
				s.Tags["eks:cluster-name"], s.Tags["eks:nodegroup-name"] = clusterName, name
			})
		case *rig.Azure:
			cloud.Configure(name, func(m *armsim.Model) {
				m.Zones = []string{number}
				for _, tag := range []string{"poolName", "creationSource", "createOperationID", "operationID", "consolidated-additional-properties"} {
					m.Tags["aks-managed-"+tag] = name
				}
			})
		}
	}
	return in.serve(t, binary, cloud)
}

func TestZonalTemplatesDifferOnlyInIgnoredLabels(t *testing.T) {
	binary := cluster.BuildShim(t)
	for _, cloud := range rig.Clouds {
		t.Run(cloud, func(t *testing.T) {
			in := plainInstall(t, cloud)
			shim := in.startZonalPools(t, binary)
			conn, err := grpc.NewClient(shim.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
			check(t, err)
			defer conn.Close()
			// The autoscaler ignores these under any provider.
			ignored := append(flagValues(in.autoscaler.Command, "balancing-ignore-label"),
				corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone)
			compared := func(group string) map[string]string {
				reply, err := externalgrpc.NewCloudProviderClient(conn).NodeGroupTemplateNodeInfo(t.Context(), &externalgrpc.NodeGroupTemplateNodeInfoRequest{Id: group})
				check(t, err)
				var node corev1.Node
				check(t, node.Unmarshal(reply.GetNodeBytes()))
				if pool := node.Labels["eks.amazonaws.com/nodegroup"] + node.Labels["agentpool"]; pool != group {
					t.Errorf("%s is not a managed pool: %v", group, node.Labels)
				}
				labels := maps.Clone(node.Labels)
				for _, label := range ignored {
					delete(labels, label)
				}
				return labels
			}
			if diff := cmp.Diff(compared("a"), compared("b")); diff != "" {
				t.Errorf("these labels would stop the balancing:\n%s", diff)
			}
		})
	}
}

func TestAutoscalerBalancesEmptyZonalPools(t *testing.T) {
	cluster.RequireAutoscaler(t)
	server, binary := cluster.Start(t), cluster.BuildShim(t)
	for _, cloud := range rig.Clouds {
		t.Run(cloud, func(t *testing.T) {
			server.Reset(t)
			in := plainInstall(t, cloud)
			shim := in.startZonalPools(t, binary)
			server.AddPods(t, 6, nil)
			autoscaler := server.StartAutoscaler(t, cluster.Autoscaler{Address: shim.Address, Args: in.autoscalerArgs()})
			var sizes [3]int
			autoscaler.Await(t, func() error {
				for i, pool := range zonalPools {
					sizes[i] = shim.cloud.State(pool.Name).Desired
				}
				return want("machines", sizes[0]+sizes[1]+sizes[2], 6)
			})
			if t.Log("the sizes are", sizes); sizes != [3]int{2, 2, 2} {
				t.Error("want 2 in each zone")
			}
		})
	}
}
