package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const (
	maxParked = 4
	// maxParkedAge is short enough for long histories to reach it.
	maxParkedAge = 25 * time.Minute
)

// parkingActions come on top of the others where groups park.
var parkingActions = slices.Concat(actions, slices.Repeat([]action{
	{"drain nodes", drainNodes}, {"drain nodes", drainNodes}, {"add pods", addPods},
}, 4), []action{
	{"someone stops a machine for a while", stopForAWhile},
	{"someone starts a parked machine", startParked},
	{"the model changes", func(w *world, group string, _ time.Duration) {
		in, name := w.cloud.Locate(group)
		in.(*rig.Azure).ChangeModel(name)
	}},
	{"a machine is protected from parking", toMachine(func(w *world, id string, _ time.Duration) { w.azure(id).ProtectVM(id) })},
	{"Kubernetes is unreachable", func(w *world, _ string, n time.Duration) { w.kube.breakFor(&w.kube.unreachableUntil, n) }},
	{"Nodes cannot be deleted", func(w *world, _ string, n time.Duration) { w.kube.breakFor(&w.kube.deniedUntil, 2*n) }},
	{"someone lifts the taints", func(w *world, _ string, _ time.Duration) { w.liftTaints() }},
})

func (h history) parks() bool { return strings.Contains(h.Cloud, "parking") }

// azure returns the simulator that has a machine.
func (w *world) azure(providerID string) *rig.Azure {
	if strings.Contains(providerID, "-"+west+"/") {
		return w.cloud.Source(west).(*rig.Azure)
	}
	return w.cloud.Rig.(*rig.Azure)
}

// kube is the cluster as the shim reaches it. It judges each delete of a Node by the truth.
type kube struct {
	cloud.Nodes
	world                         *world
	unreachableUntil, deniedUntil atomic.Int64
}

func (*kube) breakFor(until *atomic.Int64, n time.Duration) {
	until.Store(time.Now().Add(n * faultsFor).UnixNano())
}

func (k *kube) heal() {
	k.unreachableUntil.Store(0)
	k.deniedUntil.Store(0)
}

func (k *kube) Get(ctx context.Context, name string) (cloud.Node, error) {
	if time.Now().UnixNano() < k.unreachableUntil.Load() {
		<-ctx.Done()
		return cloud.Node{}, ctx.Err()
	}
	return k.Nodes.Get(ctx, name)
}

func (k *kube) Delete(ctx context.Context, node cloud.Node) error {
	switch now := time.Now().UnixNano(); {
	case now < k.unreachableUntil.Load():
		return errors.New("connection refused")
	case now < k.deniedUntil.Load():
		return fmt.Errorf("deleting a Node: %w", cloud.ErrDenied)
	}
	before, missing := k.Nodes.Get(ctx, node.Name)
	if err := k.Nodes.Delete(ctx, node); err != nil || missing != nil {
		return err
	}
	if m := k.world.machine(before.ProviderID); !before.Tainted || before.Ready || m.End == sim.Alive && !m.Deallocated {
		k.world.witness.breach("the Node %+v was deleted, and its machine is %+v", before, m)
	}
	k.world.witness.endLife(before.ProviderID)
	return nil
}

// parkAtFirst leaves the last n of a new group's machines parked, with no Nodes.
func (w *world) parkAtFirst(group string, n int) {
	machines := w.cloud.State(group).Machines
	for _, m := range machines[len(machines)-n:] {
		w.azure(m.ProviderID).DeallocateVM(m.ProviderID)
		time.Sleep(time.Minute)
	}
}

// followPower checks what has been done to a machine since the last tick, and reports whether
// its kubelet is running.
func (w *world) followPower(group string, m sim.Machine) (on bool) {
	id := m.ProviderID
	if len(m.Parks) > w.parks[id] {
		w.parks[id] = len(m.Parks)
		w.witness.locked(func() { w.witness.parked[id] = true })
	}
	if len(m.Starts) > w.starts[id] {
		w.starts[id], w.joinsAt[id] = len(m.Starts), m.Starts[len(m.Starts)-1].Add(w.boot[group])
		if _, err := w.cluster.API().Get(context.Background(), m.NodeName); err == nil {
			// The model's pods would wait for ever on a Node that does not come back.
			if w.joinsAt[id] = time.Now(); !w.startedByOthers[id] {
				w.witness.breach("%s was started while its old Node was there", id)
			}
		}
		delete(w.startedByOthers, id)
	}
	if at, stopped := w.stoppedUntil[id]; stopped && !time.Now().Before(at) {
		w.startAsAnother(id)
	}
	if !m.Off {
		delete(w.offSince, id)
		return true
	}
	if w.offSince[id].IsZero() {
		w.offSince[id] = time.Now()
	}
	if time.Since(w.offSince[id]) >= nodeLingers {
		w.cluster.SetReady(m.NodeName, false)
	}
	return false
}

// drainNodes is a scale-down that waits for no timer: a taint, a delete, and the taint's
// removal if that fails.
func drainNodes(w *world, group string, n time.Duration) {
	w.pods = max(0, w.pods-int(n))
	w.cluster.RemovePods(int(n))
	for _, node := range w.cluster.Nodes() {
		if n == 0 || node.Pool != group || node.Tainted || !w.cluster.Drain(node.Name) {
			continue
		}
		n--
		w.witness.name(node.ProviderID)
		err := errors.New("the shim is not serving")
		w.asTool(func(tool pb.CloudProviderClient) {
			ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
			defer cancel()
			_, err = tool.NodeGroupDeleteNodes(ctx, &pb.NodeGroupDeleteNodesRequest{
				Id: group, Nodes: []*pb.ExternalGrpcNode{{Name: node.Name, ProviderID: node.ProviderID}},
			})
		})
		if err != nil {
			w.cluster.Undrain(node.Name)
		}
	}
}

func stopForAWhile(w *world, group string, n time.Duration) {
	toMachine(func(w *world, id string, n time.Duration) {
		w.stoppedUntil[id] = time.Now().Add(n * 2 * faultsFor)
		w.azure(id).DeallocateVM(id)
	})(w, group, n)
}

func startParked(w *world, group string, _ time.Duration) {
	machines := w.cloud.State(group).Machines
	if i := slices.IndexFunc(machines, w.isParked); i >= 0 {
		w.startAsAnother(machines[i].ProviderID)
	}
}

func (w *world) startAsAnother(providerID string) {
	delete(w.stoppedUntil, providerID)
	w.startedByOthers[providerID] = true
	w.witness.undoPark(providerID)
	w.azure(providerID).StartVM(providerID)
}

// liftTaints leaves stopped machines in the target, where they were being parked.
func (w *world) liftTaints() {
	for _, node := range w.cluster.Nodes() {
		if node.Tainted {
			w.cluster.Undrain(node.Name)
			w.witness.undoPark(node.ProviderID)
		}
	}
}

// isParked reports whether a machine is off for good: it has no power, and no Node.
func (w *world) isParked(m sim.Machine) bool {
	return m.End == sim.Alive && m.Deallocated && !m.Failed &&
		!slices.ContainsFunc(w.cluster.Nodes(), func(node camodel.Node) bool { return node.Name == m.NodeName })
}

// startStopped is an operator who starts the machines that are off and still have a Node in
// use. The model's pods never leave a Node that is not Ready.
func (w *world) startStopped() {
	for _, node := range w.cluster.Nodes() {
		if m := w.machine(node.ProviderID); !node.Tainted && m.End == sim.Alive && m.Deallocated {
			w.startAsAnother(m.ProviderID)
		}
	}
}

func (p watched) Park(ctx context.Context, group cloud.Group, removals []cloud.Removal) []cloud.RemovalResult {
	defer p.meetDoom()
	return p.Backend.(cloud.Parker).Park(ctx, group, removals)
}

func (p watched) Start(ctx context.Context, group cloud.Group, machines []cloud.Machine) error {
	defer p.meetDoom()
	return p.Backend.(cloud.Parker).Start(ctx, group, machines)
}
