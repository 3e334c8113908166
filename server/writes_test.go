package server_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
)

func TestABadWriteNamesItsCauseAndChangesNothing(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.cloud.AddGroup(sim.GroupSpec{Name: "short", Max: 5, Launch: sim.Launch{Outcome: sim.Silent}})
		h.start()
		h.check(h.increase("short", 1))
		slot := &pb.ExternalGrpcNode{ProviderID: h.instances("short")[0].GetId()}
		stranger := &pb.ExternalGrpcNode{Name: "n", ProviderID: "kind://n"}
		before := []sim.State{h.cloud.State("a"), h.cloud.State("b"), h.cloud.State("short")}

		wantStatus(t, h.increase("c", 1), codes.NotFound, `growing "c": no such node group`)
		wantStatus(t, h.increase("", 1), codes.NotFound, "no such node group")
		wantStatus(t, h.increase("a", 0), codes.InvalidArgument, "must be above zero")
		wantStatus(t, h.increase("a", -1), codes.InvalidArgument, "must be above zero")
		wantStatus(t, h.increase("a", 4), codes.OutOfRange, "the maximum 5")
		wantStatus(t, h.increase("a", math.MaxInt32), codes.OutOfRange, "cannot grow by 2147483647")

		wantStatus(t, h.decrease("c", -1), codes.NotFound, "no such node group")
		wantStatus(t, h.decrease("short", 0), codes.InvalidArgument, "must be below zero")
		wantStatus(t, h.decrease("short", 1), codes.InvalidArgument, "must be below zero")
		wantStatus(t, h.decrease("a", math.MinInt32), codes.FailedPrecondition, "delete them by ID")

		wantStatus(t, h.delete("c", h.node("a", 0)), codes.NotFound, "no such node group")
		wantStatus(t, h.delete("a"), codes.InvalidArgument, "names no node")
		wantStatus(t, h.delete("a", h.node("a", 0), &pb.ExternalGrpcNode{Name: "n"}), codes.InvalidArgument, `node 2 ("n") has no providerID`)
		wantStatus(t, h.delete("a", h.node("a", 0), h.node("b", 0)), codes.InvalidArgument, `is in "b"`)
		wantStatus(t, h.delete("a", slot), codes.InvalidArgument, `is in "short"`)
		wantStatus(t, h.delete("short", slot, stranger), codes.NotFound, "kind://n")
		wantStatus(t, h.delete("a", h.node("a", 0), h.node("a", 1)), codes.FailedPrecondition, "the minimum is 1")
		wantStatus(t, h.delete("a", slices.Repeat([]*pb.ExternalGrpcNode{h.node("a", 0)}, 10001)...), codes.InvalidArgument, "more than 10000 nodes")

		time.Sleep(2 * time.Minute)
		if diff := cmp.Diff(before, []sim.State{h.cloud.State("a"), h.cloud.State("b"), h.cloud.State("short")}); diff != "" {
			t.Error(diff)
		}
		if got := []int32{h.target("a"), h.target("b"), h.target("short")}; !slices.Equal(got, []int32{2, 1, 1}) {
			t.Errorf("the targets are %v", got)
		}
	})
}

func TestAStockOutIsListedAndItsDeleteShrinksTheGroup(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.cloud.SetLaunch("a", sim.Launch{Outcome: sim.StockOut, Delay: time.Second})
		h.start()
		wantStatus(t, h.refresh(), codes.OK, "")
		wantStatus(t, h.increase("a", 2), codes.OK, "")
		time.Sleep(10 * time.Second)

		var failed []*pb.ExternalGrpcNode
		for _, instance := range h.instances("a") {
			if info := instance.GetStatus().GetErrorInfo(); info != nil {
				if info.GetInstanceErrorClass() != 1 || instance.GetStatus().GetInstanceState() != pb.InstanceStatus_instanceCreating {
					t.Errorf("listed as %v", instance)
				}
				failed = append(failed, &pb.ExternalGrpcNode{Name: instance.GetId(), ProviderID: instance.GetId()})
			}
		}
		for range 2 {
			wantStatus(t, h.delete("a", failed...), codes.OK, "")
			if got := h.target("a"); got != 2 || len(failed) != 2 {
				t.Fatalf("the target is %d after deleting %d", got, len(failed))
			}
		}
		time.Sleep(30 * time.Second)
		if state := h.cloud.State("a"); state.Desired != 2 || len(state.Working()) != 2 {
			t.Errorf("the cloud is left with %+v", state)
		}
	})
}

func TestADeleteEndsExactlyTheNamedMachine(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.start()
		wantStatus(t, h.delete("a", &pb.ExternalGrpcNode{ProviderID: h.node("a", 0).GetProviderID()}), codes.OK, "")
		time.Sleep(time.Minute)
		state := h.cloud.State("a")
		if state.Machines[0].End != sim.Deleted || state.Machines[1].End != sim.Alive || state.Desired != 1 || h.target("a") != 1 {
			t.Errorf("the target is %d, and the cloud has %+v", h.target("a"), state)
		}
	})
}
