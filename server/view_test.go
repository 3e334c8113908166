package server_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/testing/protocmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/scaleshim/scaleshim/internal/drive/mirror"
	"github.com/scaleshim/scaleshim/proto/debug"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// handFed is a cluster whose mirror the test writes itself.
type handFed chan *mirror.Mirror

func (c handFed) Watch(_ context.Context, m *mirror.Mirror) { c <- m }

func (h *harness) startWatching() *mirror.Mirror { return h.startWatchingWith(server.Options{}) }

func (h *harness) startWatchingWith(options server.Options) *mirror.Mirror {
	cluster := make(handFed, 1)
	options.Cluster = cluster
	h.startWith(h.backend(), options)
	m := <-cluster
	m.SetLoaded()
	return m
}

func pendingPod(namespace, name, pool string) *mirror.Pod {
	return mirror.TrimPod(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.PodSpec{NodeSelector: map[string]string{"pool": pool}, TopologySpreadConstraints: make([]corev1.TopologySpreadConstraint, 1)},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}},
	})
}

func (h *harness) why(namespace, name string) (*debug.WhyResponse, error) {
	return h.Why(h.t.Context(), &debug.WhyRequest{Namespace: namespace, Name: name})
}

func TestWhyJudgesEveryGroup(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.cloud.AddGroup(sim.GroupSpec{Name: "full", Min: 1, Max: 1, Running: 1, Labels: map[string]string{"pool": "a"}})
		h.startWatching().SetPod(pendingPod("team", "web", "a"))
		why := must(h.why("", "web"))(t)
		want := []*debug.GroupFit{
			{Id: "a", Fits: "yes"},
			{Id: "b", Fits: "no", Misfits: []string{"label: the pod needs pool=a, and the group has no such label"}},
			{Id: "full", Fits: "yes", CannotGrow: "at-maximum"},
		}
		if diff := cmp.Diff(want, why.GetGroups(), protocmp.Transform()); diff != "" {
			t.Error(diff)
		}
		if diff := cmp.Diff([]string{"topology spread"}, why.GetUsedAndNotJudged()); diff != "" || why.GetNamespace() != "team" {
			t.Error(why.GetNamespace(), diff)
		}
	})
}

func TestWhySaysWhyItHasNoAnswer(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		_, err := h.why("", "web")
		wantStatus(t, err, codes.FailedPrecondition, "--kubeconfig")
	})
	on(t, "aws", func(t *testing.T, h *harness) {
		m := h.startWatching()
		m.SetPod(pendingPod("one", "web", "a"))
		m.SetPod(pendingPod("two", "web", "a"))
		_, err := h.why("", "")
		wantStatus(t, err, codes.InvalidArgument, "names no pod")
		_, err = h.why("", "web")
		wantStatus(t, err, codes.InvalidArgument, "such as one and two")
		_, err = h.why("three", "web")
		wantStatus(t, err, codes.NotFound, "it has one already")
		m.SetErr(mirror.Server, errors.New("no route"))
		_, err = h.why("one", "web")
		wantStatus(t, err, codes.FailedPrecondition, "no route")
	})
}

func TestAViewThatLacksTheAutoscalersNodesIsIgnored(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		m, node := h.startWatching(), h.node("a", 0)
		wantView := func(inUse string) {
			t.Helper()
			for range 3 {
				h.check(h.refresh())
				must(h.NodeGroupForNode(t.Context(), &pb.NodeGroupForNodeRequest{Node: node}))(t)
				time.Sleep(10 * time.Second)
			}
			_, metrics := h.get("/metrics")
			wantText(t, metrics, "scaleshim_cluster_view_ok "+inUse)
		}
		m.SetNode(&mirror.Node{Name: node.GetName(), ProviderID: "aws:///elsewhere/i-1"})
		wantView("0")
		wantText(t, h.log.String(), "it is another cluster's", "the same --kubeconfig")
		m.SetNode(&mirror.Node{Name: node.GetName(), ProviderID: node.GetProviderID()})
		wantView("1")
	})
}

func TestTheAutoscalersOwnStatusReplacesTheEstimate(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		m := h.startWatching()
		want := func(reason string, age time.Duration, group string, state mirror.GroupState) {
			t.Helper()
			m.SetAutoscalerStatus(&mirror.AutoscalerStatus{At: time.Now().Add(-age), Groups: map[string]mirror.GroupStatus{group: {State: state}}})
			if got := h.status("b").GetGroups()[0].GetCannotGrow(); got != reason {
				t.Errorf("the reason is %q, want %q", got, reason)
			}
		}
		want("backed-off", 0, "b", mirror.BackedOff)
		want("", time.Hour, "b", mirror.BackedOff)
		want("unhealthy", 0, "b", mirror.Unhealthy)

		h.loop()
		wantStatus(t, h.increase("b", 100), codes.OutOfRange, "maximum")
		time.Sleep(time.Minute)
		want("backed-off", 0, "another autoscaler's", mirror.Idle)
		want("backed-off", 2*time.Minute, "b", mirror.Idle)
		want("", 0, "b", mirror.Idle)
	})
}

func TestAnOptionsReplyKeepsFieldsThatAreNewerThanWeAre(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.cloud.AddGroup(sim.GroupSpec{Name: "tagged", Max: 1, Options: map[string]string{"scaledownunneededtime": "1h"}})
		h.start()
		unknown := protowire.AppendBytes(protowire.AppendTag(nil, 11, protowire.BytesType), []byte{8, 60})
		defaults := &pb.NodeGroupAutoscalingOptions{ZeroOrMaxNodeScaling: true}
		defaults.ProtoReflect().SetUnknown(unknown)
		reply := must(h.NodeGroupGetOptions(t.Context(), &pb.NodeGroupAutoscalingOptionsRequest{Id: "tagged", Defaults: defaults}))(t).GetNodeGroupAutoscalingOptions()
		if !bytes.Equal(reply.ProtoReflect().GetUnknown(), unknown) || !reply.GetZeroOrMaxNodeScaling() || reply.GetScaleDownUnneededDuration().AsDuration() != time.Hour {
			t.Errorf("the reply is %v", reply)
		}
	})
}

func TestAWaitingDeleteIsCalledOffIfItsNodeLosesTheTaint(t *testing.T) {
	for _, c := range []struct{ lifted, isK3s bool }{{false, false}, {true, false}, {false, true}, {true, true}} {
		on(t, "aws", func(t *testing.T, h *harness) {
			m, node := h.startWatching(), h.node("a", 1)
			if c.isK3s {
				node = k3sNode(h.cloud.State("a").Machines[1])
			}
			seen := mirror.Node{Name: node.GetName(), ProviderID: node.GetProviderID()}
			m.SetNode(&seen)
			h.askFor(20*time.Second, node)
			loopFor := func(d time.Duration) {
				for range d / (10 * time.Second) {
					h.loop()
					time.Sleep(10 * time.Second)
				}
			}
			h.cloud.(*rig.AWS).Replace(h.node("a", 0).GetProviderID(), 2*time.Minute)
			loopFor(20 * time.Second)
			h.check(h.delete("a", node))
			time.Sleep(500 * time.Millisecond) // The view is late.
			tainted := seen
			tainted.Taints = []corev1.Taint{{Key: mirror.DeletionTaint}}
			m.SetNode(&tainted)
			loopFor(20 * time.Second)
			if c.lifted {
				m.SetNode(&seen)
			}
			loopFor(6 * time.Minute)
			if lives := h.cloud.State("a").Machines[1].End == sim.Alive; lives != c.lifted {
				t.Errorf("with %+v, the machine lives: %t", c, lives)
			}
		})
	}
}
