package server_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/scaleshim/scaleshim/cloud"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const azureSets = "Microsoft.Compute/virtualMachineScaleSets/"

// lot is a harness with a scale set "p" that parks, and a cluster with its Nodes.
type lot struct {
	*harness
	azure   *rig.Azure
	cluster camodel.Cluster
	kube    spiedNodes
}

// spiedNodes counts calls, and can deny them.
type spiedNodes struct {
	cloud.Nodes
	calls                 atomic.Int32
	denyCheck, denyDelete atomic.Bool
}

func (s *spiedNodes) call(denied bool) error {
	if s.calls.Add(1); denied {
		return fmt.Errorf("delete on nodes: %w", cloud.ErrDenied)
	}
	return nil
}

func (s *spiedNodes) Check(context.Context) error { return s.call(s.denyCheck.Load()) }

func (s *spiedNodes) Get(ctx context.Context, name string) (cloud.Node, error) {
	s.calls.Add(1)
	return s.Nodes.Get(ctx, name)
}

func (s *spiedNodes) Delete(ctx context.Context, node cloud.Node) error {
	if err := s.call(s.denyDelete.Load()); err != nil {
		return err
	}
	return s.Nodes.Delete(ctx, node)
}

func onLot(t *testing.T, spec sim.GroupSpec, test func(*testing.T, *lot)) {
	on(t, "azure", func(t *testing.T, h *harness) {
		l := &lot{harness: h, azure: h.cloud.(*rig.Azure)}
		l.kube.Nodes = l.cluster.API()
		spec.Name, spec.Max = "p", 50
		h.cloud.AddGroup(spec)
		for _, m := range l.machines() {
			l.cluster.AddNode(camodel.Node{Name: m.NodeName, ProviderID: m.ProviderID, Ready: true})
		}
		test(t, l)
	})
}

func (l *lot) machines() []sim.Machine { return l.cloud.State("p").Machines }

func (l *lot) serve(options server.Options) {
	options.Parking = &server.Parking{Nodes: &l.kube, Max: 50, MaxAge: time.Hour}
	l.startWith(l.backend(), options)
}

// run loops as an autoscaler does. The Nodes of machines that are off stop being Ready.
func (l *lot) run(d time.Duration) {
	for ; d > 0; d -= 10 * time.Second {
		l.loop()
		for _, m := range l.machines() {
			l.cluster.SetReady(m.NodeName, !m.Deallocated)
		}
		for _, node := range l.cluster.Nodes() {
			must(l.NodeGroupForNode(l.t.Context(), &pb.NodeGroupForNodeRequest{Node: &pb.ExternalGrpcNode{Name: node.Name, ProviderID: node.ProviderID}}))(l.t)
		}
		time.Sleep(10 * time.Second)
	}
}

func (l *lot) scaleDown(i int) error {
	m := l.machines()[i]
	l.cluster.Drain(m.NodeName)
	ctx, cancel := context.WithTimeout(l.t.Context(), 30*time.Second)
	defer cancel()
	_, err := l.NodeGroupDeleteNodes(ctx, &pb.NodeGroupDeleteNodesRequest{Id: "p", Nodes: []*pb.ExternalGrpcNode{{Name: m.NodeName, ProviderID: m.ProviderID}}})
	return err
}

// parkOne serves, and parks the first machine.
func (l *lot) parkOne() {
	l.serve(server.Options{})
	l.run(10 * time.Second)
	l.check(l.scaleDown(0))
	l.run(90 * time.Second)
}

// want has a word for each VM that the set has ever had, and the number of Nodes.
func (l *lot) want(machines string, nodes int) {
	l.t.Helper()
	var got []string
	for _, m := range l.machines() {
		switch {
		case m.End != sim.Alive:
			got = append(got, "gone")
		case m.Off:
			got = append(got, "off")
		default:
			got = append(got, "on")
		}
	}
	if strings.Join(got, " ") != machines || len(l.cluster.Nodes()) != nodes {
		l.t.Errorf("the VMs are %v, with %d Nodes; want %s, with %d", got, len(l.cluster.Nodes()), machines, nodes)
	}
}

// wantSlots has the error code of each placeholder, or "-".
func (l *lot) wantSlots(want string) {
	l.t.Helper()
	var got []string
	for _, instance := range l.instances("p") {
		if strings.HasPrefix(instance.GetId(), "scaleshim:") {
			got = append(got, max("-", instance.GetStatus().GetErrorInfo().GetErrorCode()))
		}
	}
	if strings.Join(got, " ") != want {
		l.t.Errorf("the placeholders are %v, want %s", got, want)
	}
}

var twoThatPark = sim.GroupSpec{Running: 2, Parks: true}

func TestParkingShowsInStatusEventsAndMetrics(t *testing.T) {
	onLot(t, twoThatPark, func(t *testing.T, l *lot) {
		l.parkOne()
		l.want("off on", 1)
		if g := l.status("p").GetGroups()[0]; !g.GetParks() || g.GetParked() != 1 || g.GetTarget() != 1 || g.GetDesired() != 2 || g.GetInstances()[0].GetState() != "parked" {
			t.Errorf("the status is %v", g)
		}
		_, metrics := l.get("/metrics")
		wantText(t, metrics, `machines{group="p",state="parked"} 1`, `kind="park",outcome="ok"} 1`, `kind="delete-node",outcome="ok"} 1`)
		l.check(l.increase("p", 2))
		_, metrics = l.get("/metrics")
		wantText(t, metrics, `machines{group="p",state="starting"} 1`)
		wantText(t, fmt.Sprint(l.events("p", "write")),
			"park a machine (scale-down): ok", "delete the Node of a parked machine", "start a machine (scale-up): ok", "increase the size from 2 to 3: ok")
		l.run(time.Minute)
		l.want("on on on", 1)
	})
}

func TestKubernetesIsCalledOnlyForGroupsThatPark(t *testing.T) {
	for name, readOnly := range map[string]bool{"no such group": false, "read-only": true} {
		t.Run(name, func(t *testing.T) {
			onLot(t, sim.GroupSpec{Running: 2, Parks: readOnly}, func(t *testing.T, l *lot) {
				l.azure.DeallocateVM(l.machines()[1].ProviderID)
				l.serve(server.Options{ReadOnly: readOnly})
				l.run(2 * time.Minute)
				if !readOnly {
					l.check(l.scaleDown(0))
					l.check(l.increase("p", 1))
				}
				if l.run(time.Minute); l.kube.calls.Load() > 0 {
					t.Errorf("it was called %d times", l.kube.calls.Load())
				}
			})
		})
	}
}

func TestParkingIsRefusedWithoutThePermissionForNodes(t *testing.T) {
	onLot(t, twoThatPark, func(t *testing.T, l *lot) {
		l.kube.denyCheck.Store(true)
		l.parkOne()
		l.want("gone on", 2)
		wantText(t, l.status("p").String(), "parking is refused", "get and delete Nodes")
	})
}

func TestAServerWithoutParkingDeletes(t *testing.T) {
	onLot(t, twoThatPark, func(t *testing.T, l *lot) {
		l.start()
		l.check(l.scaleDown(0))
		l.want("gone on", 2)
		wantText(t, l.status("p").String(), "asks for parking")
	})
}

func TestAMachineWhoseNodeCannotBeDeletedIsNeverStarted(t *testing.T) {
	onLot(t, twoThatPark, func(t *testing.T, l *lot) {
		l.kube.denyDelete.Store(true)
		l.parkOne()
		l.check(l.increase("p", 1))
		l.run(time.Minute)
		l.want("off on on", 2)
		wantText(t, l.status("p").String(), "cannot be deleted")
		l.kube.denyDelete.Store(false)
		l.run(2 * time.Minute)
		l.want("off on on", 1)
	})
}

func TestAStandbyDeletesNeitherNodesNorParkedMachines(t *testing.T) {
	onLot(t, twoThatPark, func(_ *testing.T, l *lot) {
		m := l.machines()[0]
		l.cluster.Drain(m.NodeName)
		l.cluster.SetReady(m.NodeName, false)
		l.azure.DeallocateVM(m.ProviderID)
		l.serve(server.Options{})
		time.Sleep(2 * time.Hour)
		l.want("off on", 2)
		l.run(time.Minute)
		l.want("gone on", 1)
	})
}

func TestAnIncreaseWhoseStartWentThroughIsNeverRefused(t *testing.T) {
	onLot(t, twoThatPark, func(_ *testing.T, l *lot) {
		l.parkOne()
		l.azure.RefuseGrowth("p", 2, armsim.Refusal{Status: http.StatusConflict, Code: "OperationNotAllowed", Message: "The core quota would be exceeded."})
		l.check(l.increase("p", 3))
		l.wantSlots("- OperationNotAllowed OperationNotAllowed")
		l.run(time.Minute)
		l.want("on on", 1)
	})
}

func TestAnIncreaseBuysIfStartsAreDenied(t *testing.T) {
	onLot(t, twoThatPark, func(t *testing.T, l *lot) {
		l.parkOne()
		l.azure.Deny(azureSets + "start/action")
		l.check(l.increase("p", 1))
		l.run(time.Minute)
		l.want("off on on", 1)
		wantText(t, l.status("p").String(), "start/action")
	})
}

func TestAMachineIsDeletedOnceParkingItHasBeenDenied(t *testing.T) {
	onLot(t, twoThatPark, func(t *testing.T, l *lot) {
		l.serve(server.Options{})
		l.azure.Deny(azureSets + "deallocate/action")
		wantStatus(t, l.scaleDown(0), codes.PermissionDenied, "deallocate/action")
		l.check(l.scaleDown(0))
		l.want("gone on", 2)
	})
}

func TestASlowStartIsAnsweredInTimeAndTheRestIsStillBought(t *testing.T) {
	onLot(t, twoThatPark, func(t *testing.T, l *lot) {
		l.parkOne()
		l.cloud.SetFaults(sim.Faults{WriteDelay: 7 * time.Second})
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		must(l.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: "p", Delta: 2}))(t)
		l.wantSlots("- -")
		l.run(time.Minute)
		l.want("on on on", 1)
		l.wantSlots("")
	})
}

func TestNodesDrainedOneByOneAreParkedWithinAzuresLimit(t *testing.T) {
	onLot(t, sim.GroupSpec{Running: 40, Parks: true}, func(t *testing.T, l *lot) {
		l.serve(server.Options{})
		var drains sync.WaitGroup
		for i := range 40 {
			drains.Go(func() { wantStatus(t, l.scaleDown(i), codes.OK, "") })
			time.Sleep(2 * time.Second)
		}
		drains.Wait()
		l.run(3 * time.Minute)
		if l.want(strings.Repeat("off ", 39)+"off", 0); l.azure.OverLimit() > 0 {
			t.Errorf("%d calls were over a limit", l.azure.OverLimit())
		}
	})
}
