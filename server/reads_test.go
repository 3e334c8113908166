package server_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/testing/protocmp"
	corev1 "k8s.io/api/core/v1"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
)

func TestEveryReadIsAnsweredAtOnceWhileTheCloudHangs(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.start()
		ctx := t.Context()
		h.cloud.SetFaults(sim.Faults{Hang: true})
		go func() { _ = h.increase("a", 1) }()
		time.Sleep(2 * time.Second)
		started, calls := time.Now(), h.cloud.Calls()

		wantStatus(t, h.refresh(), codes.OK, "")
		a := &pb.NodeGroup{Id: "a", MinSize: 1, MaxSize: 5, Debug: "a (1:5)"}
		groups := must(h.NodeGroups(ctx, &pb.NodeGroupsRequest{}))(t).GetNodeGroups()
		if diff := cmp.Diff([]*pb.NodeGroup{a, {Id: "b", MaxSize: 5, Debug: "b (0:5)"}}, groups, protocmp.Transform()); diff != "" {
			t.Error(diff)
		}
		owner := must(h.NodeGroupForNode(ctx, &pb.NodeGroupForNodeRequest{Node: h.node("a", 1)}))(t)
		if diff := cmp.Diff(a, owner.GetNodeGroup(), protocmp.Transform()); diff != "" {
			t.Error(diff)
		}
		if instances := h.instances("a"); len(instances) != 2 || h.target("a") != 2 || instances[0].GetId() != h.node("a", 0).GetProviderID() {
			t.Errorf("listed %v", instances)
		}
		template := must(h.NodeGroupTemplateNodeInfo(ctx, &pb.NodeGroupTemplateNodeInfoRequest{Id: "a"}))(t)
		for _, encoded := range [][]byte{template.GetNodeInfo(), template.GetNodeBytes()} {
			var node corev1.Node
			if err := node.Unmarshal(encoded); err != nil || node.Labels["pool"] != "a" || node.Status.Allocatable.Cpu().Value() != 2 {
				t.Errorf("the template is %v (%v)", &node, err)
			}
		}
		label := must(h.GPULabel(ctx, &pb.GPULabelRequest{}))(t).GetLabel()
		if types := must(h.GetAvailableGPUTypes(ctx, &pb.GetAvailableGPUTypesRequest{}))(t).GetGpuTypes(); label == "" || len(types) == 0 {
			t.Errorf("the GPU label is %q, with types %v", label, types)
		}
		must(h.Cleanup(ctx, &pb.CleanupRequest{}))(t)
		wantStatus(t, h.refresh(), codes.OK, "")

		if diff := cmp.Diff(calls, h.cloud.Calls()); diff != "" || time.Since(started) > 0 {
			t.Errorf("the reads waited %s, and called the cloud: %s", time.Since(started), diff)
		}
	})
}

func TestAForeignNodeGetsAnEmptyGroup(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		for _, id := range []string{"", "kind://n", "aws:///us-east-1a/i-0ffffffffffffffff", "scaleshim://gone/x-1"} {
			reply := must(h.NodeGroupForNode(t.Context(), &pb.NodeGroupForNodeRequest{Node: &pb.ExternalGrpcNode{Name: "n", ProviderID: id}}))(t)
			if reply.GetNodeGroup() == nil || reply.GetNodeGroup().GetId() != "" {
				t.Errorf("%q is in %v", id, reply.GetNodeGroup())
			}
		}
	})
}

func TestReadsThatCannotBeAnswered(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		ctx := t.Context()
		_, err := h.NodeGroupForNode(ctx, &pb.NodeGroupForNodeRequest{})
		wantStatus(t, err, codes.InvalidArgument, "the node is missing")
		_, err = h.NodeGroupTargetSize(ctx, &pb.NodeGroupTargetSizeRequest{Id: "c"})
		wantStatus(t, err, codes.NotFound, `"c"`)
		_, err = h.NodeGroupNodes(ctx, &pb.NodeGroupNodesRequest{Id: "c"})
		wantStatus(t, err, codes.NotFound, `"c"`)
		_, err = h.NodeGroupTemplateNodeInfo(ctx, &pb.NodeGroupTemplateNodeInfoRequest{Id: "c"})
		wantStatus(t, err, codes.NotFound, `"c"`)
		_, err = h.NodeGroupGetOptions(ctx, &pb.NodeGroupAutoscalingOptionsRequest{Id: "c"})
		wantStatus(t, err, codes.NotFound, `"c"`)
		_, err = h.PricingNodePrice(ctx, &pb.PricingNodePriceRequest{Node: h.node("a", 0)})
		wantStatus(t, err, codes.Unimplemented, "")
		_, err = h.PricingPodPrice(ctx, &pb.PricingPodPriceRequest{})
		wantStatus(t, err, codes.Unimplemented, "")
	})
}

func TestOneSickGroupFailsNoCall(t *testing.T) {
	on(t, "azure", func(t *testing.T, h *harness) {
		h.start()
		h.cloud.SetFaults(sim.Faults{Unreadable: "a"})
		time.Sleep(20 * time.Minute)
		wantStatus(t, h.refresh(), codes.OK, "")
		wantStatus(t, h.increase("b", 1), codes.OK, "")
		if h.target("a") != 2 || len(h.instances("a")) != 2 {
			t.Error("the sick group is not served from its last good state")
		}

		h.shim.Kill()
		h.start()
		if groups := must(h.NodeGroups(t.Context(), &pb.NodeGroupsRequest{}))(t).GetNodeGroups(); len(groups) != 1 {
			t.Errorf("a group that was never read is among %v", groups)
		}
		wantText(t, h.log.String(), `msg="the group is left out" group=a`)
	})
}
