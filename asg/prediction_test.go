package asg_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

const (
	resourceTag    = awssim.TemplatePrefix + "resources/"
	labelTag       = awssim.TemplatePrefix + "label/"
	windowsAddress = "vpc.amazonaws.com/PrivateIPv4Address"
)

var al2023 = awssim.Nodegroup{AMIType: "AL2023_x86_64_STANDARD", Version: "1.35"}

// predict checks the template of a group whose lookups all work.
func predict(t *testing.T, s setup, check func(*testing.T, *corev1.Node, []cloud.Finding)) {
	t.Helper()
	inWorld(t, func(t *testing.T, w *world) {
		s.apply(w)
		node, findings, err := w.template()
		if err != nil {
			t.Fatal(err)
		}
		check(t, node, findings)
	})
}

func wantNoFinding(t *testing.T, findings []cloud.Finding, text string) {
	t.Helper()
	if all := fmt.Sprint(findings); strings.Contains(all, text) {
		t.Errorf("%q is mentioned in %s", text, all)
	}
}

func TestAllocatable(t *testing.T) {
	m5, custom := linux("m5.large"), awssim.Machine{InstanceType: "m5.large", Image: awssim.CustomImage}
	bottlerocket := awssim.Machine{InstanceType: "m5.large", Image: awssim.BottlerocketImage}
	for name, c := range map[string]struct {
		setup
		want string
	}{
		"self-managed":                   {setup{machine: m5}, "2 8092Mi 110"},
		"self-managed, many addresses":   {setup{machine: linux("inf2.24xlarge")}, "96 393116Mi 737"},
		"managed":                        {setup{machine: m5, edit: managed(al2023)}, "1930m 7518Mi 110"},
		"managed, 8 CPUs":                {setup{machine: linux("r5.2xlarge"), edit: managed(al2023)}, "7910m 64543Mi 110"},
		"managed, 48 CPUs":               {setup{machine: linux("g4dn.12xlarge"), edit: managed(al2023)}, "47810m 193679Mi 250"},
		"managed, a pinned image of EKS": {setup{machine: m5, edit: managed(awssim.Nodegroup{AMIType: "CUSTOM"})}, "1930m 7518Mi 110"},
		"managed, the user's own image":  {setup{machine: custom, edit: managed(awssim.Nodegroup{AMIType: "CUSTOM"})}, "2 8092Mi 110"},
		"managed Windows": {
			setup{machine: awssim.Machine{InstanceType: "m5.large", Image: awssim.WindowsImage}, edit: managed(awssim.Nodegroup{})}, "2 8092Mi 110",
		},
		"Bottlerocket reserves by its pod limit": {
			setup{machine: bottlerocket, edit: managed(awssim.Nodegroup{}), tags: map[string]string{resourceTag + "pods": "110"}}, "1930m 6627Mi 110",
		},
		"Amazon Linux does not": {
			setup{machine: m5, edit: managed(al2023), tags: map[string]string{resourceTag + "pods": "110"}}, "1930m 7518Mi 110",
		},
		"tags are taken as they are": {
			setup{machine: m5, edit: managed(al2023), tags: map[string]string{resourceTag + "cpu": "2", resourceTag + "memory": "8Gi"}}, "2 8Gi 110",
		},
	} {
		t.Run(name, func(t *testing.T) {
			predict(t, c.setup, func(t *testing.T, node *corev1.Node, _ []cloud.Finding) {
				free := node.Status.Allocatable
				if got := fmt.Sprint(free.Cpu(), free.Memory(), free.Pods()); got != c.want {
					t.Errorf("got %s, want %s", got, c.want)
				}
			})
		})
	}
}

// The real figures are from published descriptions of Nodes with a 20 GiB volume.
func TestADiskOffersNoLessThanARealNodeAndLittleMore(t *testing.T) {
	for observed, s := range map[int64]setup{
		19316009748: {machine: linux("m5.large")},
		18242267924: {machine: linux("m5.large"), edit: managed(al2023)},
	} {
		predict(t, s, func(t *testing.T, node *corev1.Node, _ []cloud.Finding) {
			got := node.Status.Allocatable.StorageEphemeral()
			if got.Value() < observed || got.Value() > observed+4<<20 || got.Cmp(resource.MustParse("18Gi")) >= 0 {
				t.Errorf("got %d, and a real Node offers %d", got.Value(), observed)
			}
		})
	}
}

func TestAPolicyThatTakesItsTypesInOrderMayStillLaunchTheLeast(t *testing.T) {
	for _, spotPercent := range []int{0, 50} {
		predict(t, setup{machine: linux("m5.large"), edit: func(_ *world, s *awssim.Settings) {
			s.Overrides = []awssim.Override{{InstanceType: "m5.xlarge"}, {InstanceType: "m5.large"}}
			s.Distribution = awssim.Distribution{OnDemandStrategy: "prioritized", SpotPercent: spotPercent}
		}}, func(t *testing.T, node *corev1.Node, findings []cloud.Finding) {
			wantFacts(t, node, facts{"cpu": "2", corev1.LabelInstanceTypeStable: "m5.xlarge"})
			wantFinding(t, findings, cloud.Info, "least of each resource")
		})
	}
}

func TestAMixedPolicyGivesTheLeastOfAllItsTypes(t *testing.T) {
	type override = awssim.Override
	for name, c := range map[string]struct {
		overrides []override
		want      facts
		severity  cloud.Severity
		finding   string
	}{
		"the larger comes first": {
			[]override{{InstanceType: "m5.xlarge"}, {InstanceType: "m5.large"}},
			facts{typeLabel: "m5.xlarge", "cpu": "2", "memory": "8Gi"}, cloud.Info, "m5.xlarge, m5.large",
		},
		"the first has more memory": {
			[]override{{InstanceType: "m5.xlarge"}, {InstanceType: "c5.xlarge"}},
			facts{typeLabel: "m5.xlarge", "cpu": "4", "memory": "8Gi"}, cloud.Info, "m5.xlarge, c5.xlarge",
		},
		"the first is larger, and of another architecture": {
			[]override{{InstanceType: "m5.xlarge"}, {InstanceType: "m6g.large", Image: awssim.ArmImage}},
			facts{typeLabel: "m5.xlarge", archLabel: "amd64", "cpu": "2"}, cloud.Warning, "architecture",
		},
		"only one has a GPU": {
			[]override{{InstanceType: "g4dn.xlarge"}, {InstanceType: "m5.xlarge"}}, facts{"nvidia.com/gpu": "0"}, cloud.Info, "g4dn.xlarge, m5.xlarge",
		},
		"a type and requirements": {
			[]override{{InstanceType: "r5.2xlarge"}, {Requirements: &awssim.Requirements{MinCPUs: 3}}}, facts{"cpu": "4", "memory": "8Gi"}, cloud.Info, "r5.2xlarge",
		},
		"one has a smaller disk": {
			[]override{{InstanceType: "m5.large"}, {InstanceType: "c5.xlarge", Template: awssim.TemplateRef{Name: "small"}}},
			facts{storage: "10Gi"}, cloud.Info, "m5.large, c5.xlarge",
		},
		"two architectures": {
			[]override{{InstanceType: "m6g.large", Image: awssim.ArmImage}, {InstanceType: "m5.large"}},
			facts{typeLabel: "m6g.large", archLabel: "arm64"}, cloud.Warning, "architecture",
		},
		"one is not sold in the region": {
			[]override{{InstanceType: "m99.huge"}, {InstanceType: "m5.xlarge"}}, facts{typeLabel: "m5.xlarge", "cpu": "4"}, cloud.Warning, "m99.huge",
		},
	} {
		t.Run(name, func(t *testing.T) {
			predict(t, setup{machine: linux("r5.2xlarge"), edit: func(w *world, s *awssim.Settings) {
				w.AddTemplateVersion("small", linux("", awssim.Volume{Device: "xvda", GiB: 10}))
				s.Overrides = c.overrides
			}}, func(t *testing.T, node *corev1.Node, findings []cloud.Finding) {
				wantFacts(t, node, c.want)
				wantFinding(t, findings, c.severity, c.finding)
			})
		})
	}
}

func TestWhatEKSAddsIsPredicted(t *testing.T) {
	sourced := al2023
	sourced.Source = awssim.SourceTemplate{ID: "lt-0abc", Version: "7"}
	windows := awssim.Machine{InstanceType: "m5.large", Image: awssim.WindowsImage}
	for name, c := range map[string]struct {
		setup
		want facts
	}{
		"Linux": {setup{machine: linux("m5.large"), edit: managed(sourced)}, facts{
			"eks.amazonaws.com/nodegroup-image": awssim.LinuxImage, "eks.amazonaws.com/sourceLaunchTemplateId": "lt-0abc",
			"eks.amazonaws.com/sourceLaunchTemplateVersion": "7", "beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "amd64",
			corev1.LabelInstanceType: "m5.large", corev1.LabelFailureDomainBetaRegion: "us-east-1", corev1.LabelFailureDomainBetaZone: "us-east-1a",
			windowsAddress: "", "nvidia.com/gpu.present": "",
		}},
		"Windows": {
			setup{machine: windows, edit: managed(awssim.Nodegroup{AMIType: "WINDOWS_FULL_2019_x86_64"})},
			facts{windowsAddress: "9", corev1.LabelWindowsBuild: "10.0.17763", "beta.kubernetes.io/os": "windows"},
		},
		"self-managed Windows": {setup{machine: windows}, facts{windowsAddress: "9", corev1.LabelWindowsBuild: "10.0.20348"}},
		"NVIDIA on 1.35":       {setup{machine: linux("g4dn.xlarge"), edit: managed(al2023)}, facts{"nvidia.com/gpu.present": "true"}},
		"NVIDIA on 1.34": {
			setup{machine: linux("g4dn.xlarge"), edit: managed(awssim.Nodegroup{AMIType: "AL2023_x86_64_NVIDIA", Version: "1.34"})},
			facts{"nvidia.com/gpu.present": ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			predict(t, c.setup, func(t *testing.T, node *corev1.Node, _ []cloud.Finding) { wantFacts(t, node, c.want) })
		})
	}
}

func TestAGuessNamesTheTagThatSettlesIt(t *testing.T) {
	for name, c := range map[string]struct {
		setup
		severity   cloud.Severity
		tag, value string
	}{
		"an NVIDIA GPU":     {setup{machine: linux("g4dn.xlarge")}, cloud.Warning, labelTag + gpuLabel, "nvidia-tesla-t4"},
		"an AMD GPU":        {setup{machine: linux("g4ad.xlarge")}, cloud.Warning, labelTag + gpuLabel, "amd"},
		"memory":            {setup{machine: linux("m5.large")}, cloud.Info, resourceTag + "memory", "7Gi"},
		"pods":              {setup{machine: linux("m5.large"), edit: managed(al2023)}, cloud.Info, resourceTag + "pods", "29"},
		"local disks":       {setup{machine: linux("g4dn.xlarge")}, cloud.Info, resourceTag + storage, "100Gi"},
		"no volume":         {setup{machine: awssim.Machine{InstanceType: "m5.large"}}, cloud.Warning, resourceTag + storage, "100Gi"},
		"Windows addresses": {setup{machine: awssim.Machine{InstanceType: "m5.large", Image: awssim.WindowsImage}}, cloud.Info, resourceTag + windowsAddress, "144"},
	} {
		t.Run(name, func(t *testing.T) {
			predict(t, c.setup, func(t *testing.T, _ *corev1.Node, findings []cloud.Finding) {
				wantFinding(t, findings, c.severity, c.tag)
			})
			c.tags = map[string]string{c.tag: c.value}
			predict(t, c.setup, func(t *testing.T, _ *corev1.Node, findings []cloud.Finding) { wantNoFinding(t, findings, c.tag) })
		})
	}
}

func TestTheGPULabelIsNotAskedForInVain(t *testing.T) {
	for _, s := range []setup{
		{machine: linux("m5.large")},
		// With the label, the autoscaler would wait for a GPU that never comes.
		{machine: linux("inf2.24xlarge")},
		{machine: linux("g4dn.xlarge"), edit: managed(awssim.Nodegroup{Labels: map[string]string{gpuLabel: "t4"}})},
	} {
		predict(t, s, func(t *testing.T, _ *corev1.Node, findings []cloud.Finding) { wantNoFinding(t, findings, gpuLabel) })
	}
}

func TestTheCSIDriverTagIsExplained(t *testing.T) {
	s := setup{machine: linux("m5.large"), tags: map[string]string{awssim.TemplatePrefix + "csi-driver": "ebs.csi.aws.com"}}
	predict(t, s, func(t *testing.T, _ *corev1.Node, findings []cloud.Finding) {
		wantFinding(t, findings, cloud.Warning, "preventPodSchedulingIfMissing")
	})
}

func TestEachZoneHasATemplate(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		setup{machine: linux("m5.large"), edit: managed(al2023)}.apply(w)
		w.Configure(pool, func(s *awssim.Settings) { s.Zones = []string{"us-east-1a", "us-east-1b", "us-east-1c"} })
		c, offered := w.startCluster(pool), map[string]bool{}
		for range 40 {
			c.pass(time.Second)
			node := c.node(pool)
			zone := node.Labels[corev1.LabelTopologyZone]
			offered[zone] = true
			wantFacts(t, node, facts{"topology.ebs.csi.aws.com/zone": zone, corev1.LabelFailureDomainBetaZone: zone})
		}
		if len(offered) != 3 {
			t.Errorf("the zones offered are %v", offered)
		}
		_, findings, _ := w.template()
		wantFinding(t, findings, cloud.Info, "one group for each zone")
	})
}

// The manual's balancing flags have to cover these.
func TestTheLabelsThatDifferBetweenManagedGroupsOfOneZoneEach(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var labels []map[string]string
		for _, zone := range []string{"a", "b"} {
			w.PutNodegroup(awssim.Nodegroup{Cluster: "prod", Name: zone, Source: awssim.SourceTemplate{ID: "lt-" + zone, Version: "1"}})
			w.AddGroupWith(sim.GroupSpec{Name: zone, Max: 5}, func(s *awssim.Settings) {
				s.Zones, s.ZoneIDs = []string{"us-east-1" + zone}, []string{"use1-" + zone}
				s.Tags["eks:cluster-name"], s.Tags["eks:nodegroup-name"] = "prod", zone
			})
			group := w.list()[zone].Group
			shape, err := w.backend.Shape(t.Context(), group)
			if err != nil {
				t.Fatal(err)
			}
			node, _, err := nodetemplate.Build(group, shape)
			if err != nil {
				t.Fatal(err)
			}
			labels = append(labels, node.Labels)
		}
		want := map[string]bool{
			corev1.LabelHostname: true, corev1.LabelTopologyZone: true, corev1.LabelFailureDomainBetaZone: true,
			"topology.ebs.csi.aws.com/zone": true, "topology.k8s.aws/zone-id": true, "nodegroup-name": true,
			"eks.amazonaws.com/nodegroup": true, "eks.amazonaws.com/sourceLaunchTemplateId": true,
		}
		for key, value := range labels[0] {
			if differs := labels[1][key] != value; differs != want[key] {
				t.Errorf("%s is %q and %q", key, value, labels[1][key])
			}
		}
	})
}

func TestTagsStandInWhenEKSCannotBeReached(t *testing.T) {
	for name, cut := range map[string]func(*world){
		"errors": func(w *world) { w.Break(describeNodegroup) },
		"silence": func(w *world) {
			w.intercept(func(_ string, _ http.ResponseWriter, req *http.Request) bool {
				isEKS := strings.HasPrefix(req.URL.Path, "/clusters/")
				if isEKS {
					<-req.Context().Done()
				}
				return isEKS
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				setup{machine: linux("m5.large"), edit: managed(al2023), tags: map[string]string{awssim.TemplatePrefix + "taint/own": ":NoSchedule"}}.apply(w)
				cut(w)
				c := w.serve()
				time.Sleep(30 * time.Second)
				node := c.node(pool)
				wantFacts(t, node, facts{"taint own": ":NoSchedule", "cpu": "2", "eks.amazonaws.com/nodegroup": "workers"})
				if got := node.Status.Allocatable.Memory().String(); got != "7518Mi" {
					t.Errorf("it offers %s of memory", got)
				}

				// doctor looks once, and has to show what the server ends up with.
				surveyed := fleet.New(w.backend, fleet.Options{})
				c.must(surveyed.Survey(t.Context()))
				_, err := surveyed.Template(pool)
				c.must(err)
				wantFinding(t, surveyed.Status().Groups[0].Findings, cloud.Warning, "VPC endpoint")
			})
		})
	}
}

func TestLaunchConfigurationsAreReadWithinTheCallBudget(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const groups, perSecond, burst = 100, 5, 50
		for _, name := range w.addGroups(groups, sim.GroupSpec{Max: 5}) {
			w.AddLaunchConfiguration(name, linux("m5.large"))
			w.Configure(name, func(s *awssim.Settings) { s.LaunchConfiguration = name })
		}
		started := time.Now()
		w.serve()
		for range 30 {
			calls := w.Calls()
			made := autoScalingCalls(calls) + calls["DescribeLaunchConfigurations"]
			if allowed := burst + int(perSecond*time.Since(started).Seconds()) + 1; made > allowed {
				t.Fatalf("%d calls in %v, want at most %d", made, time.Since(started), allowed)
			}
			time.Sleep(time.Second)
		}
		if got := w.Calls()["DescribeLaunchConfigurations"]; got != groups {
			t.Errorf("%d launch configurations were read", got)
		}
	})
}
