package asg_test

// Each test here rebuilds a public report against the in-tree provider, and runs it
// through the whole shim. A bare number is an issue of kubernetes/autoscaler.

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/asg"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/camodel"
)

const fallback = "fallback"

var stockOut = sim.Launch{Outcome: sim.StockOut, Delay: time.Second}

// #10147
func TestFieldALaunchThatCrossesTheCleanUpKillsNoNode(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 10, Running: 6, Launch: stockOut})
		w.RaceNextShrink(pool)
		c := w.startCluster(pool)
		c.AddPods(7, "")
		c.pass(3 * time.Minute)
		if !slices.ContainsFunc(w.State(pool).Writes, func(write sim.Write) bool { return write.To == 6 }) {
			t.Error("the size was never lowered, so there was no race")
		}
		if state := w.State(pool); len(state.Machines) != 7 || len(state.Working()) != 7 || state.Desired != 7 {
			t.Errorf("the size was not repaired for the latecomer: %+v", w.State(pool).Machines)
		}
	})
}

// #9182
func TestFieldOneFailureInALargeScaleUpCancelsOnlyItsOwnSlot(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 100, Running: 62, Launch: sim.Launch{Successes: 31, Outcome: sim.Silent, Delay: 40 * time.Second}})
		c := w.serve()
		c.must(c.increase(pool, 32))
		// These launches are as slow as EC2 is to list their instances, and AWS shows them.
		w.AddActivity(pool, awssim.Activity{Description: launching, Started: time.Now(), Ended: time.Now().Add(40 * time.Second), Status: "Successful"})
		time.Sleep(time.Second)
		w.AddActivity(pool, awssim.Activity{
			Description: launching, Started: time.Now(), Ended: time.Now(), Status: "Failed", Message: "Insufficient capacity.",
		})
		time.Sleep(10 * time.Second)
		if c.hasFailure(pool) {
			t.Error("slots are condemned while their launches run")
		}
		c.must(c.deleteUnregistered(c.placeholders(pool)[0]))
		time.Sleep(20 * time.Second)
		if w.wantSize(pool, 94, 62); c.target(pool) != 93 {
			t.Errorf("the target is %d, want 93", c.target(pool))
		}
		for range 18 {
			_, err := c.conn.Refresh(t.Context(), &pb.RefreshRequest{})
			c.must(err)
			time.Sleep(10 * time.Second)
		}
		w.wantSize(pool, 93, 93)
	})
}

// #4095
func TestFieldRepeatedDeletesOfATerminatingInstanceDecrementOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroupWith(sim.GroupSpec{Name: pool, Max: 10, Running: 5}, func(s *awssim.Settings) { s.TerminatingFor = time.Hour })
		c, doomed := w.serve(), w.State(pool).Machines[0].ProviderID
		c.see(w.State(pool).Machines[1])
		for range 90 {
			c.must(c.deleteUnregistered(doomed))
			time.Sleep(10 * time.Second)
		}
		if !slices.ContainsFunc(c.instances(pool), func(i *pb.Instance) bool {
			return i.GetId() == doomed && i.GetStatus().GetInstanceState() == pb.InstanceStatus_instanceDeleting
		}) {
			t.Error("the instance is not listed as deleting")
		}
		c.must(c.increase(pool, 1))
		if state := w.State(pool); w.Calls()[terminate] != 1 || state.Desired != 5 || len(state.Working()) != 5 {
			t.Errorf("after %d terminations and an increase the group is %+v", w.Calls()[terminate], state)
		}
	})
}

// #9043
func TestFieldAGroupThatCannotReachItsMinimumStopsNoOther(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Min: 30, Max: 50, Desired: 35, Running: 1, Launch: stockOut})
		w.AddGroup(sim.GroupSpec{Name: fallback, Max: 50})
		c := w.startCluster(pool, fallback)
		c.AddPods(3, "")
		c.pass(7 * time.Minute)
		w.wantSize(pool, 30, 1)
		w.wantSize(fallback, 2, 2)
		c.pass(40 * time.Minute)
		c.AddPods(1, fallback)
		if c.pass(time.Minute); c.Pending() > 0 {
			t.Error("past the provision time, the other group no longer grows")
		}
	})
}

// #4142
func TestFieldAShortageFallsToTheNextPriority(t *testing.T) {
	for code, message := range map[string]string{
		"VcpuLimitExceeded":            "You have requested more vCPU capacity than your current vCPU limit of 32 allows.",
		"InsufficientInstanceCapacity": "Could not launch Spot Instances. There is no Spot capacity available.",
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.AddGroup(sim.GroupSpec{Name: pool, Max: 5, Launch: sim.Launch{Outcome: sim.StockOut, Delay: time.Second, Message: message}})
			w.AddGroup(sim.GroupSpec{Name: fallback, Max: 5})
			c := w.startCluster(pool, fallback)
			c.AddPods(2, "")
			c.pass(35 * time.Second)
			if backoffs := c.saw(camodel.BackedOff, pool); len(backoffs) == 0 || !strings.Contains(backoffs[0].Text, code) {
				t.Errorf("the backoffs are %v, want one for %s", backoffs, code)
			}
			w.wantSize(pool, 0, 0)
			w.wantSize(fallback, 2, 2)
		})
	}
}

// #5591
func TestFieldASuspendedGroupIsPassedOver(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroupWith(sim.GroupSpec{Name: pool, Max: 5}, func(s *awssim.Settings) { s.Suspended = []string{"Launch"} })
		w.AddGroup(sim.GroupSpec{Name: fallback, Max: 5})
		c := w.startCluster(pool, fallback)
		c.AddPods(1, "")
		c.pass(35 * time.Second)
		w.wantSize(pool, 0, 0)
		w.wantSize(fallback, 1, 1)
		wantError(t, c.increase(pool, 1), "Launch process is suspended")
	})
}

// #4851
func TestFieldWeightsMakeNoPhantomPlaceholder(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroupWith(sim.GroupSpec{Name: "uneven", Max: 10, Running: 3}, weighted(2, 1, 1))
		w.AddGroupWith(sim.GroupSpec{Name: pool, Max: 10, Running: 2}, weighted(2, 2))
		c := w.startCluster(pool)
		if groups, phantoms := c.groups(), append(c.placeholders(pool), c.placeholders("uneven")...); len(groups) != 2 || len(phantoms) > 0 {
			t.Errorf("got the groups %v and the placeholders %v", groups, phantoms)
		}
		c.AddPods(3, "")
		c.pass(time.Minute)
		w.wantSize(pool, 6, 3)
		w.wantSize("uneven", 4, 3)
	})
}

// #7540
func TestFieldForeignNodesHaveNoGroupAndNoError(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 5, Running: 1})
		w.AddGroupWith(sim.GroupSpec{Name: "unmanaged", Max: 5, Running: 1}, func(s *awssim.Settings) { s.Tags = nil })
		c, member := w.serve(), w.State(pool).Machines[0].ProviderID
		for id, want := range map[string]string{
			member: pool,
			"":     "",
			w.State("unmanaged").Machines[0].ProviderID:              "",
			"aws:///us-east-1a/0123abcd/fargate-ip-10-0-0-1":         "",
			"eks-hybrid:///us-east-1/prod/rack-7":                    "",
			"aws:///use1-az3/sagemaker/cluster/hyperpod-x-i-0123abc": "",
		} {
			reply, err := c.conn.NodeGroupForNode(t.Context(), &pb.NodeGroupForNodeRequest{Node: &pb.ExternalGrpcNode{Name: "n", ProviderID: id}})
			if got := reply.GetNodeGroup().GetId(); err != nil || got != want {
				t.Errorf("%q: got %q and %v, want %q", id, got, err, want)
			}
		}
	})
}

// kubernetes/kops#9959
func TestFieldAMissingGroupIsLeftOutUntilItExists(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 5})
		w.restart(func(o *asg.Options) { o.Nodes, o.Discovery = []string{"0:5:later", "0:5:" + pool}, nil })
		c := w.startCluster(pool)
		c.AddPods(1, "")
		c.pass(30 * time.Second)
		if w.wantSize(pool, 1, 1); len(c.groups()) != 1 {
			t.Errorf("the groups are %v", c.groups())
		}
		w.AddGroup(sim.GroupSpec{Name: "later", Max: 5})
		if c.pass(time.Minute); len(c.groups()) != 2 {
			t.Errorf("the groups are %v", c.groups())
		}
	})
}

// #6481
func TestFieldAManagedGroupKeepsItsTaints(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		setup{machine: linux("m5.large"), edit: managed(awssim.Nodegroup{Taints: []awssim.Taint{{Key: "gpu", Effect: "NO_SCHEDULE"}}})}.apply(w)
		c := w.serve()
		for _, trouble := range []func(...string){func(...string) {}, w.Break, w.Deny} {
			w.Break()
			trouble(describeNodegroup)
			if w.callsDuring(func() { time.Sleep(10 * time.Minute) })[describeNodegroup] == 0 {
				t.Error("the node group was not looked up again")
			}
			wantFacts(t, c.node(pool), facts{"taint gpu": ":NoSchedule"})
		}
	})
}

// #1650
func TestFieldAnEmptyGroupHasEphemeralStorage(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		setup{machine: linux("m5.large", awssim.Volume{Device: "/dev/xvda", GiB: 100})}.apply(w)
		c := w.serve()
		wantFacts(t, c.node(pool), facts{storage: "100Gi"})
		w.Configure(pool, func(s *awssim.Settings) { s.Tags[awssim.TemplatePrefix+"resources/"+storage] = "85Gi" })
		time.Sleep(time.Minute + time.Second)
		wantFacts(t, c.node(pool), facts{storage: "85Gi"})
	})
}
