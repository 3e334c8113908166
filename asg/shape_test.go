package asg_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

const (
	typeLabel = corev1.LabelInstanceTypeStable
	archLabel = corev1.LabelArchStable
	osLabel   = corev1.LabelOSStable
	storage   = "ephemeral-storage"
	gpuLabel  = "k8s.amazonaws.com/accelerator"
)

// facts are a Node's labels and capacity by name, and its taints as "taint KEY".
// Whatever the Node lacks is the empty string.
type facts map[string]string

func wantFacts(t *testing.T, node *corev1.Node, want facts) {
	t.Helper()
	got := maps.Clone(node.Labels)
	for name, quantity := range node.Status.Capacity {
		got[string(name)] = quantity.String()
	}
	for _, taint := range node.Spec.Taints {
		got["taint "+taint.Key] += taint.Value + ":" + string(taint.Effect)
	}
	for key, value := range want {
		if got[key] != value {
			t.Errorf("%s is %q, want %q", key, got[key], value)
		}
	}
}

// template builds the group's Node from whatever its lookup returns.
func (w *world) template() (node *corev1.Node, findings []cloud.Finding, lookupErr error) {
	g := w.read(cloud.Check)
	shape, lookupErr := w.backend.Shape(w.t.Context(), g)
	node, findings, _ = nodetemplate.Build(g, shape)
	return node, append(findings, shape.Findings...), lookupErr
}

// setup is a group whose launch template has one version, the machine.
type setup struct {
	machine awssim.Machine
	edit    func(*world, *awssim.Settings)
	tags    map[string]string
}

func (s setup) apply(w *world) {
	w.AddTemplateVersion("own", s.machine)
	w.AddGroup(sim.GroupSpec{Name: pool, Max: 5})
	var settings awssim.Settings
	w.Configure(pool, func(current *awssim.Settings) { settings = *current })
	settings.Template = awssim.TemplateRef{Name: "own"}
	maps.Copy(settings.Tags, s.tags)
	if s.edit != nil {
		s.edit(w, &settings)
	}
	w.Configure(pool, func(current *awssim.Settings) { *current = settings })
}

func linux(instanceType string, volumes ...awssim.Volume) awssim.Machine {
	return awssim.Machine{InstanceType: instanceType, Image: awssim.LinuxImage, Volumes: volumes}
}

func mixed(overrides ...awssim.Override) func(*world, *awssim.Settings) {
	return func(_ *world, s *awssim.Settings) { s.Overrides = append([]awssim.Override{}, overrides...) }
}

func version(v string) func(*world, *awssim.Settings) {
	return func(w *world, s *awssim.Settings) {
		w.AddTemplateVersion("own", linux("c5.xlarge"))
		id := w.AddTemplateVersion("own", linux("r5.2xlarge"))
		s.Template.ID, s.Template.Version = id, v
	}
}

func managed(ng awssim.Nodegroup) func(*world, *awssim.Settings) {
	return func(w *world, s *awssim.Settings) {
		ng.Cluster, ng.Name = "prod", "workers"
		w.PutNodegroup(ng)
		s.Tags["eks:cluster-name"], s.Tags["eks:nodegroup-name"] = ng.Cluster, ng.Name
	}
}

func TestTemplates(t *testing.T) {
	const p = awssim.TemplatePrefix
	m5 := linux("m5.large")
	for name, c := range map[string]struct {
		setup
		want facts
	}{
		"template by name": {setup{machine: m5}, facts{
			typeLabel: "m5.large", archLabel: "amd64", osLabel: "linux", "cpu": "2", "memory": "8Gi", "pods": "110",
			"nvidia.com/gpu": "0", storage: "20Gi", corev1.LabelTopologyRegion: "us-east-1",
			corev1.LabelTopologyZone: "us-east-1a", "topology.ebs.csi.aws.com/zone": "us-east-1a",
		}},
		"default version":  {setup{machine: m5, edit: version("$Default")}, facts{typeLabel: "m5.large"}},
		"numbered version": {setup{machine: m5, edit: version("2")}, facts{typeLabel: "c5.xlarge"}},
		"latest version":   {setup{machine: m5, edit: version("$Latest")}, facts{typeLabel: "r5.2xlarge"}},
		"launch configuration": {setup{edit: func(w *world, s *awssim.Settings) {
			w.AddLaunchConfiguration("old", linux("c5.xlarge", awssim.Volume{Device: "/dev/xvda", GiB: 80}))
			s.LaunchConfiguration = "old"
		}}, facts{typeLabel: "c5.xlarge", "cpu": "4", storage: "80Gi"}},
		"an override": {
			setup{machine: m5, edit: mixed(awssim.Override{InstanceType: "m5.xlarge"})},
			facts{typeLabel: "m5.xlarge", "memory": "16Gi", storage: "20Gi"},
		},
		"no overrides": {setup{machine: m5, edit: mixed()}, facts{typeLabel: "m5.large"}},
		"override with its own template": {setup{machine: m5, edit: func(w *world, s *awssim.Settings) {
			w.AddTemplateVersion("arm", awssim.Machine{Image: awssim.ArmImage, Volumes: []awssim.Volume{{Device: "xvda", GiB: 30}}})
			s.Overrides = []awssim.Override{{InstanceType: "m6g.large", Template: awssim.TemplateRef{Name: "arm"}}}
		}}, facts{archLabel: "arm64", storage: "30Gi"}},
		"override with its own image": {
			setup{machine: m5, edit: mixed(awssim.Override{InstanceType: "m5.large", Image: awssim.WindowsImage})}, facts{osLabel: "windows"},
		},
		"requirements give what all matches have": {
			setup{machine: m5, edit: mixed(awssim.Override{Requirements: &awssim.Requirements{MinCPUs: 3, MinMemoryMiB: 4096}})},
			facts{typeLabel: "c5.xlarge", "cpu": "4", "memory": "8Gi", "nvidia.com/gpu": "0"},
		},
		"requirements in the template": {
			setup{machine: awssim.Machine{Image: awssim.ArmImage, Requirements: &awssim.Requirements{MinCPUs: 1}}},
			facts{typeLabel: "m6g.large", archLabel: "arm64", "memory": "8Gi"},
		},
		"requirements that allow only GPU types": {
			setup{machine: m5, edit: mixed(awssim.Override{Requirements: &awssim.Requirements{Allowed: []string{"g4dn.*"}}})},
			facts{typeLabel: "g4dn.xlarge", "nvidia.com/gpu": "1"},
		},
		"requirements that allow GPUs of two makers": {
			setup{machine: m5, edit: mixed(awssim.Override{Requirements: &awssim.Requirements{Allowed: []string{"g4*"}}})},
			facts{"nvidia.com/gpu": "0", "amd.com/gpu": ""},
		},
		"NVIDIA":         {setup{machine: linux("g4dn.12xlarge")}, facts{"nvidia.com/gpu": "4"}},
		"fractional GPU": {setup{machine: linux("g6f.large")}, facts{"nvidia.com/gpu": "1"}},
		"AMD":            {setup{machine: linux("g4ad.xlarge")}, facts{"nvidia.com/gpu": "0", "amd.com/gpu": "1"}},
		"Neuron": {
			setup{machine: linux("inf2.24xlarge")}, facts{"nvidia.com/gpu": "0", "aws.amazon.com/neuron": "6", "aws.amazon.com/neuroncore": "12"},
		},
		"Apple silicon": {setup{machine: linux("mac2.metal")}, facts{archLabel: "arm64"}},
		"Windows through an SSM parameter": {
			setup{machine: awssim.Machine{InstanceType: "m5.large", Image: "resolve:ssm:/" + awssim.WindowsImage}},
			facts{osLabel: "windows", storage: "50Gi"},
		},
		"a second volume": {setup{machine: linux("m5.large", awssim.Volume{Device: "/dev/sdf", GiB: 500})}, facts{storage: "20Gi"}},
		"Bottlerocket": {setup{machine: awssim.Machine{
			InstanceType: "m5.large", Image: awssim.BottlerocketImage,
			Volumes: []awssim.Volume{{Device: "/dev/xvda", GiB: 4}, {Device: "/dev/xvdb", GiB: 90}},
		}}, facts{storage: "90Gi"}},
		"CPU options": {
			setup{machine: awssim.Machine{InstanceType: "r5.2xlarge", Image: awssim.LinuxImage, Cores: 4, ThreadsPerCore: 1}}, facts{"cpu": "4"},
		},
		"Local Zone": {setup{machine: m5, edit: func(_ *world, s *awssim.Settings) {
			s.Zones, s.ZoneIDs = []string{"us-east-1-bos-1a"}, []string{"use1-bos1-az1"}
		}}, facts{corev1.LabelTopologyRegion: "us-east-1", corev1.LabelTopologyZone: "us-east-1-bos-1a", "topology.k8s.aws/zone-id": "use1-bos1-az1"}},
		"tags": {setup{machine: m5, tags: map[string]string{
			p + "label/example.com/tier": " gold ", p + "label/" + osLabel: "windows",
			p + "taint/example.com/own": "team:noschedule", p + "taint/bare": ":NoExecute",
			p + "resources/" + storage: "100G", p + "resources/vpc.amazonaws.com/PrivateIPv4Address": "9",
			"aws:eks:cluster-name": "prod", "eks:colour": "red", p + "label/colour": "blue", "Name": "workers",
		}}, facts{
			"example.com/tier": "gold", osLabel: "windows", "taint example.com/own": "team:NoSchedule", "taint bare": ":NoExecute",
			storage: "100G", "vpc.amazonaws.com/PrivateIPv4Address": "9", "cluster-name": "prod", "colour": "blue", "Name": "",
		}},
		"EKS managed": {setup{
			machine: m5,
			tags:    map[string]string{p + "label/tier": "stale", p + "taint/gpu": "old:NoSchedule", p + "resources/pods": "10"},
			edit: managed(awssim.Nodegroup{
				Version: "1.34", AMIType: "WINDOWS_CORE_2022_x86_64", CapacityType: "SPOT", DiskGiB: 64,
				Labels: map[string]string{"tier": "gold"},
				Taints: []awssim.Taint{{Key: "gpu", Effect: "NO_SCHEDULE"}, {Key: "spot", Value: "yes", Effect: "PREFER_NO_SCHEDULE"}},
				Tags:   map[string]string{p + "resources/pods": "29", p + "label/team": "ml", p + "label/tier": "tagged", p + "taint/own": ":NoExecute"},
			}),
		}, facts{
			"tier": "gold", "taint gpu": ":NoSchedule", "taint spot": "yes:PreferNoSchedule", "pods": "29", "team": "ml", "taint own": ":NoExecute",
			osLabel: "windows", storage: "64Gi", "eks.amazonaws.com/nodegroup": "workers", "eks.amazonaws.com/capacityType": "SPOT",
			"k8sVersion": "1.34", "diskSize": "64", "nodegroup-name": "workers",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c.apply(w)
				node, findings, err := w.template()
				// A GPU without its label is the one thing here to warn of.
				findings = slices.DeleteFunc(findings, func(f cloud.Finding) bool {
					return f.Severity == cloud.Info || strings.Contains(f.Problem, gpuLabel)
				})
				if err != nil || len(findings) > 0 {
					t.Fatalf("got %v and %v", err, findings)
				}
				wantFacts(t, node, c.want)
			})
		})
	}
}

func TestMisspeltTagsAreReported(t *testing.T) {
	for _, key := range []string{
		awssim.TemplatePrefix + "labels/tier", awssim.TemplatePrefix + "resource/cpu", awssim.TemplatePrefix + "label",
		"K8s.io/Cluster-Autoscaler/node-template/label/tier", "kubernetes.io/cluster-autoscaler/node-template/label/tier",
	} {
		inWorld(t, func(t *testing.T, w *world) {
			setup{machine: linux("m5.large"), tags: map[string]string{key: "1"}}.apply(w)
			_, findings, _ := w.template()
			wantFinding(t, findings, cloud.Warning, key)
		})
	}
}

func TestTemplatesWithoutAPermission(t *testing.T) {
	const p = awssim.TemplatePrefix
	sized := map[string]string{p + "resources/cpu": "7", p + "resources/memory": "7Gi"}
	needs := setup{machine: linux(""), edit: mixed(awssim.Override{Requirements: &awssim.Requirements{MinCPUs: 3, MinMemoryMiB: 4096, MinGPUs: 1}})}
	disk := linux("m5.large", awssim.Volume{Device: "/dev/xvda", GiB: 80})
	for name, c := range map[string]struct {
		setup
		denied string
		// fails says that the lookup names the permission in an error, not in a finding.
		fails bool
		want  facts
	}{
		"types, with tags":      {setup{machine: disk, tags: sized}, "ec2:" + describeTypes, true, facts{typeLabel: "m5.large", "cpu": "7", storage: "80Gi"}},
		"types, without tags":   {setup{machine: disk}, "ec2:" + describeTypes, true, nil},
		"templates, with tags":  {setup{machine: disk, tags: sized}, "ec2:" + describeTemplates, true, facts{"cpu": "7", corev1.LabelTopologyZone: "us-east-1a"}},
		"templates, overridden": {setup{machine: disk, edit: mixed(awssim.Override{InstanceType: "c5.xlarge"})}, "ec2:" + describeTemplates, false, facts{"cpu": "4"}},
		"images":                {setup{machine: disk}, "ec2:" + describeImages, false, facts{"cpu": "2", storage: "80Gi"}},
		"images, requirements":  {needs, "ec2:" + describeImages, true, facts{"cpu": "3", "memory": "4Gi", "nvidia.com/gpu": "1"}},
		"matching":              {needs, "ec2:" + matchTypes, true, facts{"cpu": "3", "memory": "4Gi", "nvidia.com/gpu": "1"}},
		"EKS":                   {setup{machine: disk, edit: managed(awssim.Nodegroup{})}, "eks:" + describeNodegroup, true, facts{"cpu": "2"}},
		"SSM": {
			setup{machine: awssim.Machine{InstanceType: "m5.large", Image: "resolve:ssm:/" + awssim.LinuxImage}},
			"ssm:GetParameters", false, facts{"cpu": "2", storage: ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c.apply(w)
				_, operation, _ := strings.Cut(c.denied, ":")
				w.Deny(operation)
				node, findings, err := w.template()
				if errors.Is(err, cloud.ErrDenied) != c.fails || (node == nil) != (c.want == nil) {
					t.Fatalf("got %v and the node %v", err, node)
				}
				if c.fails {
					wantError(t, err, "allow "+c.denied)
				} else {
					wantFinding(t, findings, cloud.Warning, "allow "+c.denied)
				}
				if node != nil {
					wantFacts(t, node, c.want)
				}
			})
		})
	}
}

func TestAPassingErrorIsNeverTakenForALastingOne(t *testing.T) {
	for _, broken := range []string{describeNodegroup, describeImages, describeTemplates} {
		inWorld(t, func(t *testing.T, w *world) {
			setup{machine: linux("m5.large"), edit: managed(awssim.Nodegroup{})}.apply(w)
			w.Deny(describeTypes)
			w.Break(broken)
			_, _, err := w.template()
			if wantError(t, err, broken); errors.Is(err, cloud.ErrDenied) {
				t.Errorf("%s: got %v", broken, err)
			}
			w.Deny()
			w.Break()
			if _, _, err := w.template(); err != nil {
				t.Errorf("%s: the error was kept: %v", broken, err)
			}
		})
	}
}

func TestWhatDoesNotExistIsNamed(t *testing.T) {
	for text, s := range map[string]setup{
		"instance type m99.huge":       {machine: linux("m99.huge")},
		"version 9":                    {machine: linux("m5.large"), edit: version("9")},
		`launch configuration "gone"`:  {edit: func(_ *world, s *awssim.Settings) { s.LaunchConfiguration = "gone" }},
		"instance requirements":        {machine: awssim.Machine{Image: awssim.LinuxImage, Requirements: &awssim.Requirements{MinCPUs: 999}}},
		"name one in the launch templ": {machine: linux("")},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			s.apply(w)
			_, _, err := w.template()
			if wantError(t, err, text); !errors.Is(err, cloud.ErrNotFound) {
				t.Errorf("got %v, want not found", err)
			}
		})
	}
}

func TestTheShapeKeyFollowsTheLaunchSettingsAlone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 5})
		key := w.read(cloud.Check).Blueprint.Key()
		w.resize(2)
		time.Sleep(time.Minute)
		w.restart(func(*asg.Options) {})
		if w.read(cloud.Check).Blueprint.Key() != key {
			t.Error("the key changed with the size")
		}
		for name, edit := range map[string]func(*awssim.Settings){
			"version": func(s *awssim.Settings) { s.Template.Version = "1" },
			"zone":    func(s *awssim.Settings) { s.Zones = []string{"us-east-1b"} },
			"type":    func(s *awssim.Settings) { s.Overrides = []awssim.Override{{InstanceType: "c5.xlarge"}} },
			"EKS":     func(s *awssim.Settings) { s.Tags["eks:cluster-name"], s.Tags["eks:nodegroup-name"] = "a", "b" },
		} {
			w.Configure(pool, edit)
			last := key
			if key = w.read(cloud.Check).Blueprint.Key(); key == last {
				t.Errorf("the key did not change with the %s", name)
			}
		}
	})
}
