package e2e

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"cmp"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// watchedLoops gives each of three zones several turns.
const watchedLoops = 12

func TestGrowthFromZero(t *testing.T) {
	minor := cluster.AutoscalerMinor(t)
	shim := cluster.BuildShim(t)
	clusters := newPool(t)
	defer clusters.wait()

	for name, csiAware := range map[string]bool{"zone-3": false, "zone-3-csi-aware": true} {
		if csiAware && minor < 35 {
			continue
		}
		clusters.run(name, func(t *testing.T, c *cluster.Cluster) {
			cloud := rig.NewAzure()
			cloud.AddGroup(sim.GroupSpec{Name: scenario.First, Max: 10})
			cloud.Configure(scenario.First, func(m *armsim.Model) { m.Zones = []string{"1", "2", "3"} })
			w := newWorld(t, c, shim, cloud, patient, false)
			want := 1
			if csiAware {
				w.autoscalerArgs = append(w.autoscalerArgs, "--enable-csi-node-aware-scheduling=true")
				// 1.35 cannot simulate a Node that has no CSINode.
				if minor == 35 {
					want = 0
				}
			}
			w.watchPod(corev1.PodSpec{Volumes: []corev1.Volume{w.addDisk(name, armsim.Location+"-3")}}, nil)
			if got := cloud.State(scenario.First).Desired; got != want {
				t.Errorf("%d machines were bought, want %d as docs/templates.md says", got, want)
			}
		})
	}

	for name, request := range map[corev1.ResourceName]string{corev1.ResourceMemory: "7600Mi", corev1.ResourceEphemeralStorage: "18Gi"} {
		clusters.run("too little "+string(name), func(t *testing.T, c *cluster.Cluster) {
			cloud := rig.NewAWS()
			cloud.PutNodegroup(awssim.Nodegroup{Cluster: "prod", Name: "small"})
			cloud.AddGroupWith(sim.GroupSpec{Name: scenario.First, Max: 10}, func(group *awssim.Settings) {
				group.Tags["eks:cluster-name"], group.Tags["eks:nodegroup-name"] = "prod", "small"
			})
			cloud.AddTemplateVersion("large", awssim.Machine{
				InstanceType: "m5.xlarge", Image: awssim.LinuxImage, Volumes: []awssim.Volume{{Device: "/dev/xvda", GiB: 40}},
			})
			cloud.AddGroupWith(sim.GroupSpec{Name: scenario.Second, Max: 10}, func(group *awssim.Settings) { group.Template.Name = "large" })
			newWorld(t, c, shim, cloud, patient, false).watchPod(corev1.PodSpec{}, corev1.ResourceList{name: resource.MustParse(request)})
			if small, large := cloud.State(scenario.First).Desired, cloud.State(scenario.Second).Desired; small != 0 || large != 1 {
				t.Errorf("%d small and %d large machines were bought, want one large", small, large)
			}
		})
	}

	const efa = "vpc.amazonaws.com/efa"
	for name, c := range map[string]struct {
		machine awssim.Machine
		taints  []awssim.Taint
		edit    func(*awssim.Settings)
		pod     corev1.PodSpec
		needs   corev1.ResourceList
		want    int
	}{
		"a start-up taint": {taints: []awssim.Taint{{Key: "ebs.csi.aws.com/agent-not-ready", Effect: "NO_EXECUTE"}}, want: 1},
		"another taint":    {taints: []awssim.Taint{{Key: "example.com/own", Effect: "NO_EXECUTE"}}},
		"the first override's type": {
			edit: func(s *awssim.Settings) {
				s.Overrides = []awssim.Override{{InstanceType: "m5.xlarge"}, {InstanceType: "c5.xlarge"}}
			},
			pod: corev1.PodSpec{NodeSelector: map[string]string{corev1.LabelInstanceTypeStable: "m5.xlarge"}}, want: 1,
		},
		"EFA": {
			machine: awssim.Machine{InstanceType: "g4dn.12xlarge", Interfaces: []string{"efa", "efa", "efa", "efa"}},
			needs:   corev1.ResourceList{efa: resource.MustParse("4")}, want: 1,
		},
		"memory that Amazon Linux reserves": {
			machine: awssim.Machine{InstanceType: "m5.24xlarge"}, needs: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("378Gi")},
		},
	} {
		clusters.run(name, func(t *testing.T, k *cluster.Cluster) {
			cloud := rig.NewAWS()
			c.machine.InstanceType, c.machine.Image = cmp.Or(c.machine.InstanceType, "m5.large"), awssim.LinuxImage
			cloud.AddTemplateVersion("own", c.machine)
			cloud.PutNodegroup(awssim.Nodegroup{Cluster: "prod", Name: "workers", Taints: c.taints})
			cloud.AddGroupWith(sim.GroupSpec{Name: scenario.First, Max: 10}, func(group *awssim.Settings) {
				group.Template.Name, group.Tags["eks:cluster-name"], group.Tags["eks:nodegroup-name"] = "own", "prod", "workers"
				if c.edit != nil {
					c.edit(group)
				}
			})
			newWorld(t, k, shim, cloud, patient, false).watchPod(c.pod, c.needs)
			if got := cloud.State(scenario.First).Desired; got != c.want {
				t.Errorf("%d machines were bought, want %d", got, c.want)
			}
		})
	}
}

// watchPod starts the autoscaler, and gives it watchedLoops with one pending pod.
func (w *world) watchPod(spec corev1.PodSpec, requests corev1.ResourceList) {
	w.Start()
	w.leader.autoscaler.AwaitLog(w.t, cluster.LoopStart)
	spec.Containers = []corev1.Container{{Name: "work", Image: "never-pulled", Resources: corev1.ResourceRequirements{Requests: requests, Limits: requests}}}
	w.create("/api/v1/namespaces/default/pods", &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "work-"}, Spec: spec})
	w.awaitLoops(count(w.Events(), camodel.LoopStarted) + watchedLoops)
}

// addDisk returns a volume that is bound to an Azure disk in one zone.
func (w *world) addDisk(name, zone string) corev1.Volume {
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	w.create("/api/v1/persistentvolumes", &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes,
			ClaimRef:               &corev1.ObjectReference{Namespace: "default", Name: name},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disk.csi.azure.com", VolumeHandle: name}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{
					{Key: "topology.disk.csi.azure.com/zone", Operator: corev1.NodeSelectorOpIn, Values: []string{zone}},
				},
			}}}},
		},
	})
	w.create("/api/v1/namespaces/default/persistentvolumeclaims", &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	})
	return corev1.Volume{Name: "disk", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}
}

func (w *world) create(collection string, object runtime.Object) {
	w.t.Helper()
	if err := w.cluster.Do(http.MethodPost, collection, object, nil); err != nil {
		w.t.Fatal(err)
	}
}
