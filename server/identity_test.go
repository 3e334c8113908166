package server_test

import (
	"path"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

// An image that was made from a running machine gives each new Node that machine's provider ID.
func TestANodeWithAnotherMachinesIDCostsNeither(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		original, cloned := h.cloud.State("a").Machines[0].ProviderID, h.cloud.State("a").Machines[1].ProviderID
		own := &pb.ExternalGrpcNode{Name: path.Base(original), ProviderID: original}
		clone := &pb.ExternalGrpcNode{Name: path.Base(cloned) + ".ec2.internal", ProviderID: original}
		for _, order := range [][]*pb.ExternalGrpcNode{{clone, own}, {own, clone}} {
			if got := h.askFor(time.Minute, order...); got[slices.Index(order, own)] != "a" || got[slices.Index(order, clone)] != "" {
				t.Errorf("the groups of %v are %q", order, got)
			}
		}
		h.check(h.delete("a", &pb.ExternalGrpcNode{Name: cloned, ProviderID: cloned}))
		wantStatus(t, h.delete("a", clone), codes.NotFound, original)
		if time.Sleep(time.Minute); len(h.cloud.State("a").Working()) != 2 {
			t.Error("a working machine was ended")
		}
	})
}
