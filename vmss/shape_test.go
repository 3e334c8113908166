package vmss_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

const (
	tagPrefix = "k8s.io_cluster-autoscaler_node-template_"
	skusRead  = "Microsoft.Compute/skus/read"
)

func (w *world) template() (*corev1.Node, []cloud.Finding) {
	w.t.Helper()
	group := w.list()[0].Group
	shape, err := w.backend.Shape(w.t.Context(), group)
	if err != nil {
		w.t.Fatal(err)
	}
	node, findings, err := nodetemplate.Build(group, shape)
	if err != nil {
		w.t.Fatal(err)
	}
	return node, append(findings, shape.Findings...)
}

func warnings(findings []cloud.Finding) []cloud.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f cloud.Finding) bool { return f.Severity == cloud.Info })
}

// resources lists those that tell one size from another.
func resources(node *corev1.Node) string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(node.Status.Capacity)) {
		if q := node.Status.Capacity[name]; !q.IsZero() && name != corev1.ResourcePods && name != corev1.ResourceEphemeralStorage {
			list = append(list, fmt.Sprintf("%s=%s", name, &q))
		}
	}
	return strings.Join(list, " ")
}

func TestTemplateOfAnAKSPool(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.start(poolOf(0, sim.Launch{}))
		w.Configure(pool, func(m *armsim.Model) {
			m.Size, m.Zones, m.Windows, m.EphemeralDisk, m.DiskGB = "Standard_NC6s_v3", []string{"3", "2"}, true, true, 100
		})
		w.tag("poolName", "old", "aks-managed-poolName", "gpu", "team", " blue ", "aks-managed-orchestrator", "Kubernetes:1.36.0")
		node, findings := w.template()
		delete(node.Labels, corev1.LabelHostname)
		want := map[string]string{
			"cluster-autoscaler-enabled": "true", "min": "0", "max": "1000", "team": "blue", "poolName": "old", "aks-managed-poolName": "gpu",
			"kubernetes.io/arch": "amd64", "beta.kubernetes.io/arch": "amd64",
			"kubernetes.io/os": "windows", "beta.kubernetes.io/os": "windows",
			"node.kubernetes.io/instance-type": "Standard_NC6s_v3", "beta.kubernetes.io/instance-type": "Standard_NC6s_v3",
			"topology.kubernetes.io/region": "simregion", "failure-domain.beta.kubernetes.io/region": "simregion",
			"topology.kubernetes.io/zone": "simregion-2", "failure-domain.beta.kubernetes.io/zone": "simregion-2",
			"topology.disk.csi.azure.com/zone": "simregion-2",
			"agentpool":                        "gpu", "kubernetes.azure.com/agentpool": "gpu",
			"storageprofile": "ephemeral", "kubernetes.azure.com/storageprofile": "ephemeral",
			"storagetier": "Premium_LRS", "kubernetes.azure.com/storagetier": "Premium_LRS",
			"accelerator": "nvidia", "kubernetes.azure.com/accelerator": "nvidia",
			"kubernetes.azure.com/cluster": armsim.ResourceGroup, "kubernetes.azure.com/role": "agent", "kubernetes.azure.com/mode": "user",
			"kubernetes.azure.com/nodepool-type": "VirtualMachineScaleSets", "kubernetes.azure.com/priority": "regular",
			"kubernetes.azure.com/sku-cpu": "6", "kubernetes.azure.com/sku-memory": "114688",
		}
		equal(t, "labels (-want +got)", cmp.Diff(want, node.Labels), "")
		equal(t, "ephemeral storage", node.Status.Capacity.StorageEphemeral().String(), "100Gi")
		equal(t, "warnings", len(warnings(findings)), 0)
		equal(t, "GPU label", node.Labels[w.backend.Traits().GPULabel], "nvidia")
	})
}

func TestTemplateWithoutZonesOrPredictions(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.setenv("AZURE_ENABLE_LABEL_PREDICTIONS_ON_TEMPLATE", "false")
		w.start(poolOf(0, sim.Launch{}))
		node, _ := w.template()
		equal(t, "zone", node.Labels[corev1.LabelTopologyZone], "0")
		disk, present := node.Labels["topology.disk.csi.azure.com/zone"]
		equal(t, "the disk's zone is there and empty", present && disk == "", true)
		equal(t, "storage profile", node.Labels["storageprofile"], "")
	})
}

func TestSizes(t *testing.T) {
	// want is the instance type, the architecture, the accelerator label and the resources.
	for _, c := range []struct {
		model armsim.Model
		want  string
	}{
		{armsim.Model{Size: "Standard_DS1_v2"}, "Standard_DS1_v2 amd64 [] cpu=1 memory=3584Mi"},
		{armsim.Model{Size: "standard_d2S_V5_Promo"}, "standard_d2S_V5_Promo amd64 [] cpu=2 memory=8Gi"},
		{armsim.Model{Size: "Standard_D4ps_v5"}, "Standard_D4ps_v5 arm64 [] cpu=4 memory=16Gi"},
		{armsim.Model{Size: "Standard_E8-2s_v5"}, "Standard_E8-2s_v5 amd64 [] cpu=2 memory=64Gi"},
		{armsim.Model{Size: "Standard_E16-4s_v3"}, "Standard_E16-4s_v3 amd64 [] cpu=4 memory=128Gi"},
		{armsim.Model{Size: "Standard_D4s_v5", CPUsAvailable: 2}, "Standard_D4s_v5 amd64 [] cpu=2 memory=16Gi"},
		{armsim.Model{Size: "Standard_NC80adis_H100_v5"}, "Standard_NC80adis_H100_v5 amd64 [nvidia] cpu=80 memory=640Gi nvidia.com/gpu=2"},
		{armsim.Model{Size: "Standard_NV32as_v4"}, "Standard_NV32as_v4 amd64 [] amd.com/gpu=1 cpu=32 memory=112Gi"},
		{armsim.Model{Size: "Standard_ND96isr_MI300X_v5"}, "Standard_ND96isr_MI300X_v5 amd64 [] amd.com/gpu=8 cpu=96 memory=1850Gi"},
		{armsim.Model{Size: "Standard_NP10s"}, "Standard_NP10s amd64 [] cpu=10 memory=168Gi xilinx.com/fpga-xilinx_u250_gen3x16_xdma_shell_2_1-0=1"},
		{armsim.Model{Size: "Mix", Mix: []string{"Standard_D4s_v5", "Standard_D2s_v5"}}, "Standard_D2s_v5 amd64 [] cpu=2 memory=8Gi"},
		{armsim.Model{Size: "Mix", Mix: []string{"Standard_F4s_v2", "Standard_E2s_v5"}}, "Standard_E2s_v5 amd64 [] cpu=2 memory=8Gi"},
		{armsim.Model{Size: "Mix", Mix: []string{"Standard_NC6s_v3", "Standard_E16-4s_v3"}}, "Standard_E16-4s_v3 amd64 [] cpu=4 memory=112Gi"},
	} {
		t.Run(fmt.Sprint(c.model.Size, c.model.Mix), func(t *testing.T) {
			simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
				before := w.start(poolOf(0, sim.Launch{}))[0].Group.Blueprint.Key()
				w.Configure(pool, func(m *armsim.Model) {
					m.Size, m.Mix, m.CPUsAvailable = c.model.Size, c.model.Mix, c.model.CPUsAvailable
				})
				node, _ := w.template()
				labels := node.Labels
				equal(t, "template", fmt.Sprintf("%s %s [%s] %s",
					labels[corev1.LabelInstanceTypeStable], labels[corev1.LabelArchStable], labels["accelerator"], resources(node)), c.want)

				after := w.grow(1).Blueprint.Key()
				equal(t, "the key follows the size", after != before, true)
				equal(t, "the key after growth", w.read(cloud.Poll).Blueprint.Key(), after)
			})
		})
	}
}

func TestTemplateTags(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.start(poolOf(0, sim.Launch{}))
		w.tag(
			tagPrefix+"label_example.com_my~2key", " a ",
			"aks-"+strings.ToUpper(tagPrefix)+"Label_Mixed", "b",
			tagPrefix+"label_storagetier", "mine",
			tagPrefix+"taint_example.com_gpu", "yes:noschedule",
			tagPrefix+"taint_bare", ":NoExecute",
			tagPrefix+"resources_memory", "7Gi",
			tagPrefix+"resources_a.com~2one", "1",
			tagPrefix+"resources_b.com_two~2parts", "2",
			tagPrefix+"autoscaling-options_scaleDownUnneededTime", "1H",
			tagPrefix+"taint_bad", "NoSchedule",
			tagPrefix+"lable_typo", "c",
		)
		node, findings := w.template()
		equal(t, "labels", node.Labels["example.com/my_key"]+node.Labels["Mixed"]+node.Labels["storagetier"], "abmine")
		equal(t, "taints (-want +got)", cmp.Diff([]corev1.Taint{
			{Key: "bare", Effect: corev1.TaintEffectNoExecute},
			{Key: "example.com/gpu", Value: "yes", Effect: corev1.TaintEffectNoSchedule},
		}, node.Spec.Taints), "")
		equal(t, "resources", resources(node), "a.com/one=1 b.com/two_parts=2 cpu=2 memory=7Gi")
		equal(t, "warnings", len(warnings(findings)), 2)
		wantFinding(t, findings, cloud.Warning, tagPrefix+"taint_bad")
		wantFinding(t, findings, cloud.Warning, tagPrefix+"lable_typo")
		options, _ := nodetemplate.ParseOptions(w.read(cloud.Check).Tags)
		equal(t, "unneeded time", *options.UnneededTime, time.Hour)
	})
}

func TestADeniedCatalogueLeavesTheRestOfTheShape(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.Deny(skusRead)
		group := w.start(poolOf(0, sim.Launch{}))[0].Group
		shape, err := w.backend.Shape(t.Context(), group)
		wantError(t, err, cloud.ErrDenied, pool, skusRead, "resource tags")
		equal(t, "shape", shape.InstanceType+" "+shape.OS+" "+shape.Region, "Standard_D2s_v5 linux simregion")

		w.Deny()
		time.Sleep(5 * time.Second)
		node, _ := w.template()
		equal(t, "resources", resources(node), "cpu=2 memory=8Gi")
	})
}

func TestGroupsShareOneListingOfTheCatalogue(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.SetFaults(sim.Faults{Latency: time.Second})
		known := w.start(poolOf(0, sim.Launch{}), sim.GroupSpec{Name: "new", Max: 1})[0].Group
		w.Configure("new", func(m *armsim.Model) { m.Size = "Standard_Z1_v99" })
		unknown := w.list()[1].Group
		lookUp := func(groups ...cloud.Group) {
			var running sync.WaitGroup
			for _, group := range groups {
				running.Go(func() {
					_, err := w.backend.Shape(t.Context(), group)
					equal(t, group.ID+" has a shape", err == nil, group.ID == pool)
				})
			}
			running.Wait()
		}
		lookUp(known, known, unknown, known, unknown)
		time.Sleep(24 * time.Hour)
		lookUp(known)
		equal(t, "listings", w.Calls()["ListSKUs"], 1)
		lookUp(unknown, unknown)
		equal(t, "listings, once a missing size may have been added", w.Calls()["ListSKUs"], 2)
	})
}
