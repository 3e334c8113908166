package server_test

import (
	"fmt"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/scaleshim/scaleshim/internal/drive/mirror"
	"github.com/scaleshim/scaleshim/proto/debug"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// mlNode is a new Node on the machine of the group b.
func (h *harness) mlNode() *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "node", UID: "1", CreationTimestamp: metav1.Now(), Labels: map[string]string{"team": "ml"}},
		Spec: corev1.NodeSpec{
			ProviderID: h.node("b", 0).GetProviderID(),
			Taints:     []corev1.Taint{{Key: "dedicated", Value: "ml", Effect: corev1.TaintEffectNoSchedule}},
		},
		Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{"cpu": resource.MustParse("1900m"), "memory": resource.MustParse("7000Mi"), "pods": resource.MustParse("29")},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// offerOfB is what the autoscaler is told of that group.
func (h *harness) offerOfB() string {
	h.t.Helper()
	reply := must(h.NodeGroupTemplateNodeInfo(h.t.Context(), &pb.NodeGroupTemplateNodeInfoRequest{Id: "b"}))(h.t)
	var node corev1.Node
	must(0, node.Unmarshal(reply.GetNodeBytes()))(h.t)
	return fmt.Sprintf("team=%s, %d taints, 29 pods: %t", node.Labels["team"], len(node.Spec.Taints), node.Status.Allocatable.Pods().Value() == 29)
}

const learnedOffer = "team=ml, 1 taints, 29 pods: true"

func TestWhatIsLearnedOutlivesTheProcess(t *testing.T) {
	for _, place := range []string{"files", "ConfigMap", "ConfigMap of a watcher"} {
		t.Run(place, func(t *testing.T) {
			onEachCloud(t, func(t *testing.T, h *harness) {
				store, folder := &sim.Store{}, t.TempDir()
				options := func(readOnly bool) server.Options {
					if place == "files" {
						return server.Options{StateDir: folder}
					}
					return server.Options{Store: store.Client(), ReadOnly: readOnly}
				}
				cluster := h.startWatchingWith(options(strings.HasSuffix(place, "watcher")))
				node := h.mlNode()
				for range 2 {
					must(0, h.refresh())(t)
					h.target("b")
				}
				cluster.SetNode(mirror.TrimNode(node))
				// An operator is quicker than scaleshim's next look.
				node.Labels["team"] = "quarantine"
				node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "broken", Effect: corev1.TaintEffectNoSchedule})
				cluster.SetNode(mirror.TrimNode(node))
				time.Sleep(time.Minute)
				wantText(t, h.offerOfB(), learnedOffer)

				writes := store.Writes()
				cluster.SetNode(mirror.TrimNode(node))
				time.Sleep(10 * time.Minute)
				if more := store.Writes() - writes; more > 0 {
					t.Errorf("%d writes with nothing new", more)
				}

				h.shim.Kill()
				cluster = h.startWatchingWith(options(false))
				wantText(t, h.offerOfB(), learnedOffer)
				cluster.SetNode(mirror.TrimNode(node))
				time.Sleep(time.Minute)
				wantText(t, h.offerOfB(), learnedOffer)

				status := must(debug.NewDebugClient(h.GRPC).Status(t.Context(), &debug.StatusRequest{Id: "b"}))(t)
				var parts strings.Builder
				for _, part := range status.GetGroups()[0].GetTemplate().GetParts() {
					fmt.Fprintln(&parts, part.GetKind(), part.GetKey(), part.GetValue(), part.GetOrigin())
				}
				wantText(t, parts.String(), "label team ml learned", "resource memory 7000Mi learned", "label kubernetes.io/os linux predicted")
			})
		})
	}
}

func TestANodeWithAnOddProviderIDTeachesToo(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		cluster, node := h.startWatching(), h.mlNode()
		node.Spec.ProviderID = strings.Replace(node.Spec.ProviderID, ":///", "://", 1)
		cluster.SetNode(mirror.TrimNode(node))
		h.askFor(time.Minute, &pb.ExternalGrpcNode{Name: node.Name, ProviderID: node.Spec.ProviderID})
		wantText(t, h.offerOfB(), learnedOffer)
	})
}

func TestNewLaunchSettingsLeaveOnlyTheLearnedLabels(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.startWatching().SetNode(mirror.TrimNode(h.mlNode()))
		time.Sleep(time.Minute)
		wantText(t, h.offerOfB(), learnedOffer)
		switch cloud := h.cloud.(type) {
		case *rig.AWS:
			cloud.AddTemplateVersion("new", awssim.Machine{InstanceType: "m5.large", Image: awssim.LinuxImage, UserData: "echo new"})
			cloud.Configure("b", func(s *awssim.Settings) { s.Template = awssim.TemplateRef{Name: "new"} })
		case *rig.Azure:
			cloud.Configure("b", func(m *armsim.Model) { m.Tags["release"] = "new" })
		}
		time.Sleep(10 * time.Minute)
		wantText(t, h.offerOfB(), "team=ml, 0 taints, 29 pods: false")
	})
}

func TestWhatCannotPassThroughTheProtocolIsNamedWhenItApplies(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		cluster, client := h.startWatching(), debug.NewDebugClient(h.GRPC)
		remarksOn := func(spec corev1.PodSpec) string {
			cluster.SetPod(mirror.TrimPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "pod"}, Spec: spec}))
			return strings.Join(must(client.Why(t.Context(), &debug.WhyRequest{Name: "pod"}))(t).GetRemarks(), "\n")
		}
		withVolume := corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}}}}

		cluster.SetVolumeDriver(mirror.VolumeDriver{Name: "ebs.csi.aws.com"})
		needless := remarksOn(withVolume)
		cluster.SetVolumeDriver(mirror.VolumeDriver{Name: "ebs.csi.aws.com", IsStrict: true})
		if needless += remarksOn(corev1.PodSpec{}); needless != "" {
			t.Errorf("it says %s", needless)
		}
		wantText(t, remarksOn(withVolume), "ebs.csi.aws.com", "preventPodSchedulingIfMissing")
		wantText(t, remarksOn(corev1.PodSpec{ResourceClaims: []corev1.PodResourceClaim{{Name: "gpu"}}}), "DRA resource claim")
		time.Sleep(2 * time.Second)
		wantText(t, h.log.String(), "preventPodSchedulingIfMissing")
	})
}

func TestTheLabelsOfFeatureDiscoveryTakeLittleRoom(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		store, node := &sim.Store{}, h.mlNode()
		for i := range 100 {
			node.Labels[fmt.Sprintf("feature.node.kubernetes.io/cpu-cpuid.%X", crc32.ChecksumIEEE([]byte{byte(i)}))] = "true"
		}
		h.startWatchingWith(server.Options{Store: store.Client(), ReadOnly: true}).SetNode(mirror.TrimNode(node))
		time.Sleep(time.Minute)
		if size := len(fmt.Sprint(store.Data())); size > 2000 {
			t.Errorf("one group takes %d bytes", size)
		}
		h.shim.Kill()
		h.startWatchingWith(server.Options{Store: store.Client()})
		wantText(t, h.offerOfB(), learnedOffer)
	})
}
