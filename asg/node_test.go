package asg_test

import (
	"bytes"
	"compress/gzip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

const nodeConfig = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"

func withUserData(m awssim.Machine, userData string) awssim.Machine {
	m.UserData = userData
	return m
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // A buffer takes everything.
	_ = w.Close()
	return packed.String()
}

func TestAmazonLinuxReservesMemoryByAllItsAddresses(t *testing.T) {
	const nominal, reserved, eviction = 393216, 8362, 100
	large, lowered := linux("m5.24xlarge"), nodeConfig+"spec: {kubelet: {config: {kubeReserved: {memory: 1Gi}}}}"
	for name, c := range map[string]struct {
		setup
		wantMiB int64
	}{
		"managed":            {setup{machine: large, edit: managed(al2023)}, nominal - reserved - eviction},
		"self-managed":       {setup{machine: withUserData(large, nodeConfig)}, nominal - reserved - eviction},
		"packed user data":   {setup{machine: withUserData(large, gzipped(nodeConfig))}, nominal - reserved - eviction},
		"Amazon Linux 2":     {setup{machine: withUserData(large, "#!/bin/sh\n/etc/eks/bootstrap.sh prod")}, nominal - reserved - eviction},
		"own reservations":   {setup{machine: withUserData(large, lowered), edit: managed(al2023)}, nominal - eviction},
		"packed, and own":    {setup{machine: withUserData(large, gzipped(lowered)), edit: managed(al2023)}, nominal - eviction},
		"own pod expression": {setup{machine: withUserData(large, nodeConfig+"maxPodsExpression: '30'")}, nominal - eviction},
		"Bottlerocket, by its capped pods": {
			setup{machine: awssim.Machine{InstanceType: "m5.24xlarge", Image: awssim.BottlerocketImage}, edit: managed(awssim.Nodegroup{})},
			nominal - 3005 - eviction,
		},
		"a launch configuration": {setup{edit: func(w *world, s *awssim.Settings) {
			w.AddLaunchConfiguration("old", withUserData(large, nodeConfig))
			s.LaunchConfiguration = "old"
		}}, nominal - reserved - eviction},
		"of two types, the one that leaves less": {setup{
			machine: withUserData(large, nodeConfig),
			edit:    mixed(awssim.Override{InstanceType: "r5.12xlarge"}, awssim.Override{InstanceType: "m5.24xlarge"}),
		}, nominal - reserved - eviction},
		"a large type takes nothing from a small one": {setup{
			machine: withUserData(large, nodeConfig),
			edit:    mixed(awssim.Override{InstanceType: "m5.24xlarge"}, awssim.Override{InstanceType: "m5.large"}),
		}, 7518},
	} {
		t.Run(name, func(t *testing.T) {
			predict(t, c.setup, func(t *testing.T, node *corev1.Node, _ []cloud.Finding) {
				if got := node.Status.Allocatable.Memory().Value() >> 20; got != c.wantMiB {
					t.Errorf("it offers %d MiB, want %d", got, c.wantMiB)
				}
			})
		})
	}
}

func TestWhatInterfacesPluginsAndInstallersGiveANode(t *testing.T) {
	const efa, spotRole = "vpc.amazonaws.com/efa", "node-role.kubernetes.io/spot-worker"
	fabric, spot := linux("g4dn.12xlarge"), linux("m5.large")
	fabric.Interfaces, spot.Spot = []string{"efa", "interface", "efa-only", "efa-only", "efa"}, true
	eksctl := map[string]string{"alpha.eksctl.io/cluster-name": "prod", "alpha.eksctl.io/nodegroup-name": "ng-1", "alpha.eksctl.io/nodegroup-type": "unmanaged"}
	kops := map[string]string{"kops.k8s.io/instancegroup": "nodes"}
	for name, c := range map[string]struct {
		setup
		want facts
	}{
		"EFA":    {setup{machine: fabric}, facts{efa: "4", "nvidia.com/gpu": "4"}},
		"no EFA": {setup{machine: linux("g4dn.12xlarge")}, facts{efa: ""}},
		"EFA in only one override's template": {setup{machine: fabric, edit: func(w *world, s *awssim.Settings) {
			w.AddTemplateVersion("plain", linux(""))
			s.Overrides = []awssim.Override{{InstanceType: "g4dn.12xlarge"}, {InstanceType: "g4dn.12xlarge", Template: awssim.TemplateRef{Name: "plain"}}}
		}}, facts{efa: ""}},
		"Trainium2 pairs its cores": {setup{machine: linux("trn2.48xlarge")}, facts{"aws.amazon.com/neuron": "16", "aws.amazon.com/neuroncore": "64"}},
		"eksctl": {setup{machine: linux("m5.large"), tags: eksctl}, facts{
			"alpha.eksctl.io/cluster-name": "prod", "alpha.eksctl.io/nodegroup-name": "ng-1", "alpha.eksctl.io/nodegroup-type": "",
		}},
		"a label tag outranks eksctl's": {
			setup{machine: linux("m5.large"), tags: map[string]string{"alpha.eksctl.io/nodegroup-name": "a", labelTag + "alpha.eksctl.io/nodegroup-name": "b"}},
			facts{"alpha.eksctl.io/nodegroup-name": "b"},
		},
		"a value that no Node can have": {
			setup{machine: linux("m5.large"), tags: map[string]string{"alpha.eksctl.io/nodegroup-name": "a b"}}, facts{"alpha.eksctl.io/nodegroup-name": ""},
		},
		"kOps on spot":   {setup{machine: spot, tags: kops}, facts{spotRole: "true", "kops.k8s.io/instancegroup": ""}},
		"kOps on demand": {setup{machine: linux("m5.large"), tags: kops}, facts{spotRole: ""}},
		"kOps, all spot": {setup{machine: linux("m5.large"), tags: kops, edit: func(_ *world, s *awssim.Settings) { mixOf(100, "m5.large")(s) }}, facts{spotRole: "true"}},
		"kOps, half":     {setup{machine: linux("m5.large"), tags: kops, edit: func(_ *world, s *awssim.Settings) { mixOf(50, "m5.large")(s) }}, facts{spotRole: ""}},
		"spot, not kOps": {setup{machine: spot}, facts{spotRole: ""}},
	} {
		t.Run(name, func(t *testing.T) {
			predict(t, c.setup, func(t *testing.T, node *corev1.Node, _ []cloud.Finding) { wantFacts(t, node, c.want) })
		})
	}
}

func TestAManagedGroupsStartupTaintsAreLeftOff(t *testing.T) {
	const csi, own = "ebs.csi.aws.com/agent-not-ready", "example.com/warming"
	taints := []awssim.Taint{{Key: csi, Effect: "NO_EXECUTE"}, {Key: own, Effect: "NO_SCHEDULE"}, {Key: "team", Value: "a", Effect: "NO_SCHEDULE"}}
	predict(t, setup{machine: linux("m5.large"), edit: managed(awssim.Nodegroup{Taints: taints})}, func(t *testing.T, node *corev1.Node, findings []cloud.Finding) {
		wantFacts(t, node, facts{"taint " + csi: "", "taint " + own: ":NoSchedule", "taint team": "a:NoSchedule"})
		wantFinding(t, findings, cloud.Info, "--startup-taint="+own)
		wantNoFinding(t, findings, "--startup-taint=team")
	})
}

func TestALabelThatWouldKeepANodeUnreadyIsReported(t *testing.T) {
	s := setup{machine: linux("inf2.24xlarge"), tags: map[string]string{labelTag + gpuLabel: "inferentia"}}
	predict(t, s, func(t *testing.T, _ *corev1.Node, findings []cloud.Finding) {
		wantFinding(t, findings, cloud.Warning, "unready")
	})
}

func TestAGroupThatHasHadNoNodeIsReadFromItsLaunchSettings(t *testing.T) {
	const script = "/etc/eks/bootstrap.sh prod --kubelet-extra-args '--node-labels=team=ml,tier=gold --max-pods=20 " +
		"--register-with-taints=gpu:NoSchedule,node.cilium.io/agent-not-ready:NoExecute,example.com/starting:NoSchedule'"
	scripted := withUserData(linux("m5.large"), script)
	fabric := linux("m5.24xlarge")
	fabric.Interfaces = []string{"efa"}
	for name, c := range map[string]struct {
		setup
		want       facts
		wantMemory string
	}{
		"user data": {setup{machine: scripted, tags: map[string]string{labelTag + "tier": "tagged"}}, facts{
			"team": "ml", "tier": "tagged", "pods": "20",
			"taint gpu": ":NoSchedule", "taint node.cilium.io/agent-not-ready": "", "taint example.com/starting": "",
		}, "7518Mi"},
		"only what all overrides share": {setup{machine: scripted, edit: func(w *world, s *awssim.Settings) {
			w.AddTemplateVersion("other", withUserData(linux("m5.large"), "kubelet --node-labels=team=ml"))
			s.Overrides = []awssim.Override{{InstanceType: "m5.large"}, {InstanceType: "m5.xlarge", Template: awssim.TemplateRef{Name: "other"}}}
		}}, facts{"team": "ml", "tier": "", "taint gpu": ""}, "7518Mi"},
		"EFA":               {setup{machine: fabric}, facts{"hugepages-2Mi": "10256Mi"}, "382860Mi"},
		"tagged huge pages": {setup{machine: linux("m5.large"), tags: map[string]string{resourceTag + "hugepages-1Gi": "2Gi"}}, nil, "6044Mi"},
	} {
		t.Run(name, func(t *testing.T) {
			predict(t, c.setup, func(t *testing.T, node *corev1.Node, _ []cloud.Finding) {
				wantFacts(t, node, c.want)
				if got := node.Status.Allocatable.Memory().String(); got != c.wantMemory {
					t.Errorf("it offers %s of memory, want %s", got, c.wantMemory)
				}
			})
		})
	}
}

func TestAMachineOfAnotherTemplateVersionIsToldApart(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		id := w.AddTemplateVersion("own", linux("m5.large"))
		w.AddTemplateVersion("own", withUserData(linux("m5.large"), nodeConfig))
		w.AddGroupWith(sim.GroupSpec{Name: pool, Max: 5, Running: 1}, func(s *awssim.Settings) { s.Template = awssim.TemplateRef{ID: id, Version: "1"} })
		lookUp := func() (cloud.Group, cloud.Shape) {
			group := w.read(cloud.Check)
			shape, err := w.backend.Shape(t.Context(), group)
			if err != nil {
				t.Fatal(err)
			}
			return group, shape
		}
		group, first := lookUp()
		w.Configure(pool, func(s *awssim.Settings) { s.Template.Version = "$Latest" })
		_, latest := lookUp()
		from := group.Machines[0].LaunchedFrom
		if !slices.Contains(first.LaunchesFrom, from) || slices.Contains(latest.LaunchesFrom, from) || first.Launch == latest.Launch {
			t.Errorf("the machine is from %q, and the versions are %q and %q", from, first.LaunchesFrom, latest.LaunchesFrom)
		}
	})
}
