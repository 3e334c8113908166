package vmss_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

const (
	gallery = "/subscriptions/0/resourceGroups/AKS/providers/Microsoft.Compute/galleries/"
	ubuntu  = gallery + "AKSUbuntu/images/2204gen2containerd/versions/202512.18.0"
	windows = gallery + "AKSWindows/images/windows-2022-containerd/versions/20348.2655.240814"
)

type edit = func(*armsim.Model)

func aks(m *armsim.Model)  { m.Tags["aks-managed-poolName"] = "work" }
func spot(m *armsim.Model) { m.SpotPolicy = "Delete" }

func sized(name string) edit { return func(m *armsim.Model) { m.Size = name } }

func from(image string) edit {
	return func(m *armsim.Model) { m.Image, m.Windows = image, image == windows }
}

func tagged(name, value string) edit { return func(m *armsim.Model) { m.Tags[name] = value } }

func predict(t *testing.T, edits ...edit) (node *corev1.Node, findings []cloud.Finding) {
	t.Helper()
	simulate(t, armsim.Options{}, func(_ *testing.T, w *world) {
		w.start(poolOf(0, sim.Launch{}))
		for _, edit := range edits {
			w.Configure(pool, edit)
		}
		node, findings = w.template()
	})
	return node, findings
}

func TestAllocatable(t *testing.T) {
	pods := func(n string) edit { return tagged(tagPrefix+"resources_pods", n) }
	for want, edits := range map[string][]edit{
		"2 8092Mi 110":        nil,
		"1900m 7842Mi 250":    {aks},
		"1900m 7442Mi 30":     {aks, pods("30")},
		"1900m 6044Mi 110":    {aks, pods("110")},
		"1900m 5494Mi 30":     {aks, pods("30"), from(windows)},
		"1900m 8Gi 250":       {aks, tagged(tagPrefix+"resources_memory", "8Gi")},
		"940m 3234Mi 250":     {aks, sized("Standard_DS1_v2")},
		"3860m 16034Mi 250":   {aks, sized("Standard_D4s_v5")},
		"31580m 114338Mi 250": {aks, sized("Standard_NV32as_v4")},
	} {
		node, _ := predict(t, edits...)
		free := node.Status.Allocatable
		equal(t, "cpu, memory and pods", fmt.Sprint(free.Cpu(), free.Memory(), free.Pods()), want)
	}
}

// The real figures are from published descriptions of AKS Nodes with a 128 GiB disk.
func TestADiskOffersNoLessThanARealNodeAndLittleMore(t *testing.T) {
	for image, observed := range map[string]int64{ubuntu: 119703055367, windows: 133703676 << 10} {
		node, _ := predict(t, aks, from(image))
		if got := node.Status.Allocatable.StorageEphemeral().Value(); got < observed || got > observed*102/100 {
			t.Errorf("got %d, and a real Node offers %d", got, observed)
		}
	}
}

func TestWhatAKSAddsIsPredicted(t *testing.T) {
	const p = "kubernetes.azure.com/"
	for name, c := range map[string]struct {
		edits  []edit
		labels map[string]string
		taints string
	}{
		"spot":             {[]edit{aks, spot}, map[string]string{p + "scalesetpriority": "spot", p + "priority": "spot"}, p + "scalesetpriority=spot:NoSchedule"},
		"regular":          {[]edit{aks}, map[string]string{p + "scalesetpriority": "", p + "os-sku": ""}, ""},
		"spot outside AKS": {[]edit{spot}, map[string]string{p + "scalesetpriority": "", p + "role": ""}, ""},
		"never empty":      {[]edit{aks, tagged("min", "1")}, map[string]string{p + "mode": ""}, ""},
		"Ubuntu": {
			[]edit{aks, from(ubuntu)}, map[string]string{p + "os-sku": "Ubuntu", p + "node-image-version": "AKSUbuntu-2204gen2containerd-202512.18.0"}, "",
		},
		"Azure Linux": {[]edit{aks, from(gallery + "AKSAzureLinux/images/V3gen2/versions/202609.15.0")}, map[string]string{p + "os-sku": "AzureLinux"}, ""},
		"Windows": {[]edit{aks, from(windows)}, map[string]string{
			p + "os-sku": "Windows2022", corev1.LabelWindowsBuild: "10.0.20348", p + "node-image-version": "AKSWindows-2022-containerd-20348.2655.240814",
		}, ""},
	} {
		node, _ := predict(t, c.edits...)
		for key, want := range c.labels {
			equal(t, name+": "+key, node.Labels[key], want)
		}
		var taints string
		for _, taint := range node.Spec.Taints {
			taints += taint.ToString()
		}
		equal(t, name+": taints", taints, c.taints)
	}
}

func TestAGuessNamesTheTagThatSettlesIt(t *testing.T) {
	for _, c := range []struct {
		edit       edit
		severity   cloud.Severity
		tag, value string
	}{
		{sized("Standard_NV24ads_V710_v5"), cloud.Warning, "resources_amd.com_gpu", "1"},
		{sized("Standard_NC6s_v3"), cloud.Warning, "label_kubernetes.azure.com_accelerator", "nvidia"},
		{func(m *armsim.Model) { m.DiskGB = 0 }, cloud.Warning, "resources_ephemeral-storage", "20Gi"},
		{spot, cloud.Info, "resources_memory", "7Gi"},
		{aks, cloud.Info, "resources_pods", "30"},
	} {
		_, findings := predict(t, c.edit)
		wantFinding(t, findings, c.severity, tagPrefix+c.tag)
		if _, findings = predict(t, c.edit, tagged(tagPrefix+c.tag, c.value)); strings.Contains(fmt.Sprint(findings), c.tag) {
			t.Errorf("%s is still asked for: %v", c.tag, findings)
		}
	}
}

func TestAMixIsNamed(t *testing.T) {
	mix := func(sizes ...string) edit { return func(m *armsim.Model) { m.Size, m.Mix = "Mix", sizes } }
	_, findings := predict(t, mix("Standard_D4s_v5", "Standard_D2s_v5"))
	wantFinding(t, findings, cloud.Info, "Standard_D4s_v5, Standard_D2s_v5")
}

func TestEachZoneIsOfferedInTurn(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.AddGroup(poolOf(0, sim.Launch{}))
		w.Configure(pool, func(m *armsim.Model) { m.Zones = []string{"3", "1", "2"} })
		a, offered := w.serve(), map[string]bool{}
		for range 3 {
			a.wait(10 * time.Second)
			reply, err := a.conn.NodeGroupTemplateNodeInfo(a.rpc(), &pb.NodeGroupTemplateNodeInfoRequest{Id: pool})
			a.must(err)
			var node corev1.Node
			a.must(node.Unmarshal(reply.GetNodeBytes()))
			zone := node.Labels[corev1.LabelTopologyZone]
			offered[zone] = true
			equal(t, "the disk's zone", node.Labels["topology.disk.csi.azure.com/zone"], zone)
			equal(t, "the deprecated label", node.Labels[corev1.LabelFailureDomainBetaZone], zone)
		}
		equal(t, "zones", fmt.Sprint(offered), "map[simregion-1:true simregion-2:true simregion-3:true]")
		_, findings := w.template()
		wantFinding(t, findings, cloud.Info, "one scale set for each zone")
	})
}

func TestTheTagsOfKOpsGiveItsLabels(t *testing.T) {
	others := []edit{
		tagged("KubernetesCluster", "prod.k8s.local"), tagged("k8s.io_role_node", "1"),
		tagged("k8s.io_cluster_node-template_label_0", "example.com/tier=gold"), tagged("k8s.io_cluster_node-template_label_1", "no key=x"),
	}
	kops, _ := predict(t, append(others, tagged("kops.k8s.io_instancegroup", "nodes"))...)
	plain, _ := predict(t, others...)
	for key, want := range map[string]string{
		"kops.k8s.io/instancegroup": "nodes", "kops.k8s.io/cluster": "prod.k8s.local", "node-role.kubernetes.io/node": "", "example.com/tier": "gold",
	} {
		got, found := kops.Labels[key]
		equal(t, key, found && got == want, true)
		_, found = plain.Labels[key]
		equal(t, key+" without kOps", found, false)
	}
	equal(t, "a label that no Node can have", kops.Labels["no key"], "")
}

func TestAnAKSPoolThatOffersOnlySlicesOfGPUsIsReported(t *testing.T) {
	gpu, sliced := sized("Standard_NC80adis_H100_v5"), tagged(tagPrefix+"resources_nvidia.com_mig-1g.12gb", "14")
	node, findings := predict(t, aks, gpu, sliced)
	equal(t, "resources", resources(node), "cpu=80 memory=640Gi nvidia.com/mig-1g.12gb=14")
	wantFinding(t, findings, cloud.Warning, "unready")
	// Outside AKS, no real Node has the label unless its owner says so.
	_, findings = predict(t, gpu, sliced)
	equal(t, "warnings", len(warnings(findings)), 0)
}
