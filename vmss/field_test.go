package vmss_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/scaleshim/scaleshim/proto/debug"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

// The tests in this file replay, on a whole shim, what users of the in-tree
// provider have reported.

// https://github.com/kubernetes/autoscaler/issues/8323
func TestFieldAnAsynchronousAllocationFailureReachesTheAutoscaler(t *testing.T) {
	for name, options := range map[string]armsim.Options{
		"failed VMs stay":       {},
		"rolled back":           {RollBack: true},
		"lowered late":          {LateDecrement: true},
		"flexible":              {Flexible: true, ViewOnly: true},
		"flexible, rolled back": {Flexible: true, RollBack: true, DeltaWrites: true},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, options, func(t *testing.T, w *world) {
				const code = "OverconstrainedAllocationRequest"
				a := w.serve(poolOf(2, slowStockOut))
				w.FailWith(pool, code)
				a.must(a.increase(pool, 3))
				a.wait(launchTakes + 10*time.Second)
				equal(t, "target while the errors stand", a.target(), 5)
				a.deleteFailed(3, code)
				equal(t, "target", a.target(), 2)
				a.wait(time.Minute)
				equal(t, "target, capacity, working", [3]int{a.target(), w.State(pool).Desired, w.working()}, [3]int{2, 2, 2})
			})
		})
	}
}

// https://github.com/kubernetes/autoscaler/issues/9452
func TestFieldACapacityOfZeroDoesNotCutNinetyVMs(t *testing.T) {
	for _, overprovision := range []bool{false, true} {
		simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
			a := w.serve(poolOf(90, sim.Launch{}))
			w.Configure(pool, func(m *armsim.Model) { m.Overprovision = overprovision })
			w.meddle("GET "+pool+"$", w.rewrite(`"capacity":90`, `"capacity":0`, "Succeeded", "Updating"))
			a.must(a.increase(pool, 1))
			a.wait(time.Minute)
			equal(t, "capacity, working", [2]int{w.State(pool).Desired, w.working()}, [2]int{91, 91})
		})
	}
}

// https://github.com/kubernetes/autoscaler/issues/3240
func TestFieldNothingIsWrittenWhileTheSizeIsUnknown(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		a := w.serve(poolOf(200, sim.Launch{}))
		w.Throttle(20*time.Minute, "GetScaleSet", "ListScaleSets")
		wantError(t, a.increase(pool, 3), nil, "throttled")
		a.shim.Kill()

		w.connect()
		a.conn = shimtest.Launch(t, w.backend, server.Options{}).Dial()
		time.Sleep(time.Minute)
		wantError(t, a.increase(pool, 3), nil)
		equal(t, "writes", w.Calls()["UpdateScaleSet"], 0)

		time.Sleep(20 * time.Minute)
		a.refresh()
		a.must(a.increase(pool, 3))
		equal(t, "working", w.working(), 203)
	})
}

// https://github.com/kubernetes/autoscaler/pull/5767
func TestFieldARunningVMThatShowsFailedIsLeftAlone(t *testing.T) {
	inBothModes(t, func(t *testing.T, w *world) {
		w.AddGroup(poolOf(2, sim.Launch{}))
		w.MarkFailed(w.vm(0), "NetworkingInternalOperationError", "The network hiccuped.")
		a := w.serve()
		// After a restart, the autoscaler lists instances before it asks about Nodes.
		equal(t, "errors before the Node is known", len(a.failed(pool)), 0)
		a.groupOf(w.vm(0))
		a.wait(20 * time.Minute)
		equal(t, "errors", len(a.failed(pool)), 0)
		equal(t, "state", a.instances(pool)[0].GetStatus().GetInstanceState(), pb.InstanceStatus_instanceRunning)
	})
}

// https://github.com/Azure/AKS/issues/5488
func TestFieldAFailedVMGoesEvenAtTheMinimum(t *testing.T) {
	inBothModes(t, func(_ *testing.T, w *world) {
		a := w.serve(sim.GroupSpec{Name: pool, Min: 2, Max: 5, Running: 1, Desired: 2, Launch: sim.Launch{Outcome: sim.StockOut}})
		for range 3 {
			a.instances(pool)
			a.groupOf(w.vm(0))
			a.wait(10 * time.Second)
		}
		a.deleteFailed(1, "ZonalAllocationFailed")
		w.wantEnds(sim.Alive, sim.Deleted)
	})
}

// https://github.com/kubernetes/autoscaler/issues/2607
func TestFieldAQuotaGivesWhatFitsAndAClearError(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		a := w.serve(poolOf(2, sim.Launch{}))
		w.RefuseGrowth(pool, 3, armsim.Refusal{Status: http.StatusConflict, Code: "OperationNotAllowed", Message: "It would exceed the Family Cores quota."})
		a.must(a.increase(pool, 8))
		a.wait(time.Minute)
		a.groupOf(w.vm(2))
		a.wait(time.Minute)
		a.deleteFailed(7, "OperationNotAllowed")
		equal(t, "target, VMs, writes", [3]int{a.target(), w.working(), w.Calls()["UpdateScaleSet"]}, [3]int{3, 3, 4})

		// With no room at all, one more write shows that, and nothing is retried.
		wantError(t, a.increase(pool, 7), nil, "ResourceExhausted", "OperationNotAllowed", "Family Cores quota")
		a.wait(5 * time.Minute)
		equal(t, "target, instances, writes", [3]int{a.target(), len(a.instances(pool)), w.Calls()["UpdateScaleSet"]}, [3]int{3, 3, 6})
	})
}

func TestNoRoomIsOfferedWhileAnIncreaseWouldBeRefused(t *testing.T) {
	const lasts = 100 * time.Second
	for name, arrange := range map[string]func(*autoscaler){
		"the set cannot be read": func(a *autoscaler) {
			a.SetFaults(sim.Faults{Unreadable: pool})
			wantError(t, a.increase(pool, 1), nil)
		},
		"reads are throttled": func(a *autoscaler) { a.Throttle(lasts, "ListScaleSets", "GetScaleSet") },
		"another set's write was throttled": func(a *autoscaler) {
			a.Throttle(lasts, "UpdateScaleSet")
			wantError(t, a.increase("other", 1), nil)
		},
	} {
		simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
			a := w.serve(poolOf(1, sim.Launch{}), sim.GroupSpec{Name: "other", Max: 5})
			maximum := func() int32 {
				reply, err := a.conn.NodeGroupForNode(a.rpc(), &pb.NodeGroupForNodeRequest{Node: realNode(w.vm(0))})
				a.must(err)
				return reply.GetNodeGroup().GetMaxSize()
			}
			arrange(a)
			a.wait(40 * time.Second)
			equal(t, name+": the maximum", maximum(), 1)
			a.wait(lasts - 40*time.Second)
			w.SetFaults(sim.Faults{})
			a.wait(11 * time.Second)
			equal(t, name+": the maximum afterwards", maximum(), 1000)
		})
	}
}

func TestAnIncreaseGetsAllThatFits(t *testing.T) {
	// A slow cloud has the search go on after the autoscaler has had its answer.
	for _, delay := range []time.Duration{0, 3 * time.Second} {
		for _, room := range []int{1, 2, 13, 39} {
			simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
				a := w.serve(poolOf(0, sim.Launch{}))
				w.RefuseGrowth(pool, room, armsim.Refusal{Status: http.StatusBadRequest, Code: "SubnetIsFull", Message: "No addresses are left."})
				w.SetFaults(sim.Faults{WriteDelay: delay})
				a.wait(20 * time.Second)
				a.must(a.increase(pool, 40))
				for range 6 {
					equal(t, "target", a.target(), 40)
					a.wait(10 * time.Second)
				}
				equal(t, "VMs", w.working(), room)
				equal(t, "requests past Azure's limits", w.OverLimit(), 0)
				equal(t, "failed placeholders", len(a.failed(pool)), 40-room)
			})
		}
	}
}

// https://github.com/kubernetes/kubernetes/issues/71994
func TestFieldAnInstanceIsSpeltAsItsNodeSpellsIt(t *testing.T) {
	inBothModes(t, func(t *testing.T, w *world) {
		a := w.serve(poolOf(2, sim.Launch{}))
		spelling := strings.NewReplacer("sim-nodes", "SIM-Nodes", pool, "pool").Replace(w.vm(0))
		equal(t, "group", a.groupOf(spelling), pool)
		equal(t, "instance ID", a.instances(pool)[0].GetId(), spelling)
		a.must(a.delete(realNode(spelling)))
		w.wantEnds(sim.Deleted, sim.Alive)
	})
}

// https://github.com/kubernetes/autoscaler/issues/4138
func TestFieldAForeignProviderIDHasNoGroup(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		a := w.serve(poolOf(1, sim.Launch{}))
		for _, id := range []string{"rke2://worker1", "azure://", strings.Replace(w.vm(0), "sim-nodes", "another", 1)} {
			equal(t, "group of "+id, a.groupOf(id), "")
		}
	})
}

// https://github.com/kubernetes/autoscaler/issues/5526
func TestFieldAMissingScaleSetIsLeftOut(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.flags("0:5:absent|0:5:"+pool, "")
		a := w.serve(poolOf(1, sim.Launch{}))
		equal(t, "target", a.target(), 1)
		status, err := a.conn.Status(a.rpc(), &debug.StatusRequest{})
		a.must(err)
		if out := status.GetLeftOut(); len(out) != 1 || out[0].GetId() != "absent" || !strings.Contains(out[0].GetReason(), armsim.ResourceGroup) {
			t.Errorf("left out: %v", out)
		}
	})
}

// https://github.com/kubernetes/autoscaler/issues/2327
func TestFieldAnUnknownSizeFailsOnlyItsOwnTemplate(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.AddGroup(poolOf(0, sim.Launch{}))
		w.Configure(pool, func(m *armsim.Model) { m.Size = "Standard_Z1_v99" })
		a := w.serve(sim.GroupSpec{Name: "known", Max: 1})
		template := func(group string) (node corev1.Node, err error) {
			reply, err := a.conn.NodeGroupTemplateNodeInfo(a.rpc(), &pb.NodeGroupTemplateNodeInfoRequest{Id: group})
			if err == nil {
				err = node.Unmarshal(reply.GetNodeBytes())
			}
			return node, err
		}
		_, err := template(pool)
		wantError(t, err, nil, "Standard_Z1_v99", "resource tags")
		node, err := template("known")
		a.must(err)
		equal(t, "resources", resources(&node), "cpu=2 memory=8Gi")

		w.tag(tagPrefix+"resources_cpu", "3", tagPrefix+"resources_memory", "5Gi")
		a.wait(40 * time.Second)
		node, err = template(pool)
		a.must(err)
		equal(t, "resources from tags", resources(&node), "cpu=3 memory=5Gi")
	})
}
