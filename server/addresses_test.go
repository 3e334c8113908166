package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/proto/debug"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const describeInstances = "DescribeInstances"

// k3sNode is a Node as k3s registers it on EC2 by default.
func k3sNode(m sim.Machine) *pb.ExternalGrpcNode {
	name := "ip-" + strings.ReplaceAll(m.Address, ".", "-")
	return &pb.ExternalGrpcNode{Name: name, ProviderID: "k3s://" + name}
}

// askFor plays loops that ask about the Nodes for that long, and returns their groups in the last.
func (h *harness) askFor(d time.Duration, nodes ...*pb.ExternalGrpcNode) (groups []string) {
	h.t.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(10 * time.Second) {
		h.check(h.refresh())
		groups = nil
		for _, node := range nodes {
			groups = append(groups, must(h.NodeGroupForNode(h.t.Context(), &pb.NodeGroupForNodeRequest{Node: node}))(h.t).GetNodeGroup().GetId())
		}
	}
	return groups
}

func (h *harness) wantLookups(want int) {
	h.t.Helper()
	if got := h.cloud.Calls()[describeInstances]; got != want {
		h.t.Errorf("addresses were looked up in %d calls, want %d", got, want)
	}
}

func (h *harness) addressFinding() *debug.Finding {
	findings := h.status("").GetFindings()
	if i := slices.IndexFunc(findings, func(f *debug.Finding) bool { return strings.Contains(f.GetProblem(), "address") }); i >= 0 {
		return findings[i]
	}
	return nil
}

func TestEachAddressIsLookedUpOnce(t *testing.T) {
	for name, start := range map[string]func(*harness){"live": (*harness).start, "read-only": (*harness).watch} {
		t.Run(name, func(t *testing.T) {
			on(t, "aws", func(t *testing.T, h *harness) {
				h.cloud.AddGroup(sim.GroupSpec{Name: "c", Max: 500, Running: 450})
				start(h)
				controlPlane := k3sNode(sim.Machine{Address: "192.0.2.1"})
				got := h.askFor(5*time.Minute, controlPlane, k3sNode(h.cloud.State("a").Machines[1]), k3sNode(h.cloud.State("c").Machines[449]))
				if want := []string{"", "a", "c"}; !slices.Equal(got, want) {
					t.Errorf("the groups are %q, want %q", got, want)
				}
				h.wantLookups(3) // AWS takes 200 in a call.
			})
		})
	}
}

func TestNoAddressIsLookedUpInAnOrdinaryCluster(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		working, booting := h.cloud.State("a").Machines[0], h.cloud.State("a").Machines[1]
		got := h.askFor(5*time.Minute,
			&pb.ExternalGrpcNode{Name: k3sNode(working).GetName(), ProviderID: working.ProviderID},
			// Its machine is in no group of ours, or has gone and passed its address on.
			&pb.ExternalGrpcNode{Name: k3sNode(booting).GetName(), ProviderID: "aws:///us-east-1a/i-0fedcba9876543210"},
			&pb.ExternalGrpcNode{Name: "fargate-ip-10-9-9-9.ec2.internal", ProviderID: "aws:///us-east-1a/7c9e/fargate-ip-10-9-9-9.ec2.internal"},
		)
		if want := []string{"a", "", ""}; !slices.Equal(got, want) {
			t.Errorf("the groups are %q, want %q", got, want)
		}
		h.wantLookups(0)
	})
}

func TestANodeWithOnlyAnAddressSparesItsMachine(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.start()
		machine := h.cloud.State("b").Machines[0]
		node := &pb.ExternalGrpcNode{Name: k3sNode(machine).GetName()}
		h.askFor(time.Minute, node, h.node("a", 0))
		h.check(h.delete("b", &pb.ExternalGrpcNode{Name: machine.ProviderID, ProviderID: machine.ProviderID}))
		if time.Sleep(time.Minute); len(h.cloud.State("b").Working()) != 1 {
			t.Error("the machine was ended as unregistered")
		}
	})
}

func TestADeniedLookupOfAddressesIsReportedWhileItMatters(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		aws := h.cloud.(*rig.AWS)
		aws.Deny(describeInstances)
		h.start()
		// A cloud controller gives each of these its provider ID within seconds.
		for i := range 12 {
			h.askFor(20*time.Second, &pb.ExternalGrpcNode{Name: fmt.Sprintf("ip-10-9-9-%d", i)})
			if finding := h.addressFinding(); finding != nil {
				t.Fatalf("Nodes that lack their ID only at first gave the finding %v", finding)
			}
		}
		node := k3sNode(h.cloud.State("b").Machines[0])
		h.askFor(3*time.Minute, node)
		wantText(t, h.addressFinding().GetProblem(), node.GetName(), "ec2:DescribeInstances")
		wantText(t, h.log.String(), node.GetName())

		aws.Deny()
		if got := h.askFor(2*time.Minute, node); got[0] != "b" || h.addressFinding() != nil {
			t.Errorf("with the permission, the group is %q and the finding %v", got, h.addressFinding())
		}
	})
}
