package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/placeholder"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/judge"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

// shown is an ID that was listed.
type shown struct {
	group string
	by    *process
	last  time.Time
}

// witness notes what the checks need to know, from every goroutine of a run.
type witness struct {
	world *world
	// groupsFrom is the shim that last told the autoscaler the groups.
	groupsFrom atomic.Pointer[process]

	mu     sync.Mutex
	broken []string
	// registered is when an autoscaler first asked about each machine's real Node, and named
	// has the machines whose real Node somebody asked to delete.
	registered map[string]time.Time
	named      map[string]bool
	// parked has the machines that the shim has deallocated, until their Nodes have gone.
	parked map[string]bool
	// unmapped has the real Nodes that an autoscaler asked about in vain.
	unmapped  map[string]bool
	deleted   *pb.NodeGroupDeleteNodesRequest
	deletedBy *process

	shown map[string]shown
	// innocent has the group of each slot that was bought after its last stock-out,
	// and inStockSince is zero during one.
	innocent     map[string]string
	inStockSince map[string]time.Time
	// These are for the judge, by group. writes are the shim's calls, whatever came of them.
	writes              map[string][]judge.Change
	flagCalls           map[string][]judge.FlagCall
	operatorFlags       map[string][]judge.OperatorFlag
	absences, omissions []judge.Span
	backoffs            int
}

func newWitness(w *world) *witness {
	return &witness{
		world: w, registered: map[string]time.Time{}, named: map[string]bool{}, unmapped: map[string]bool{},
		shown: map[string]shown{}, parked: map[string]bool{},
		innocent: map[string]string{}, inStockSince: map[string]time.Time{},
		writes: map[string][]judge.Change{}, flagCalls: map[string][]judge.FlagCall{}, operatorFlags: map[string][]judge.OperatorFlag{},
	}
}

func (v *witness) locked(do func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	do()
}

func (v *witness) breach(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	v.world.log.Info("BROKEN: " + text)
	v.locked(func() { v.broken = append(v.broken, text) })
}

func (v *witness) name(providerID string) { v.locked(func() { v.named[providerID] = true }) }

// endLife is for a parked machine whose Node has gone. If it is started, it is a new one.
func (v *witness) endLife(providerID string) {
	v.wantNamedIfParked(providerID)
	v.undoPark(providerID)
	v.locked(func() {
		delete(v.parked, providerID)
		delete(v.registered, providerID)
		delete(v.named, providerID)
		delete(v.unmapped, providerID)
	})
}

// undoPark is for a parked machine that may come back into the target. To name it again is then
// a new scale-down, and no repeat.
func (v *witness) undoPark(providerID string) {
	m := v.world.machine(providerID)
	wasParked := m.Off || len(m.Parks) > 0
	v.locked(func() {
		names := func(node *pb.ExternalGrpcNode) bool { return node.GetProviderID() == providerID }
		if wasParked && slices.ContainsFunc(v.deleted.GetNodes(), names) {
			v.deleted = nil
		}
	})
}

func (v *witness) wantNamedIfParked(providerID string) {
	var unasked bool
	if v.locked(func() { unasked = v.parked[providerID] && !v.named[providerID] }); unasked {
		v.breach("%s was parked although nobody named its Node", providerID)
	}
}

func spanFromNow(lasts time.Duration) judge.Span {
	return judge.Span{From: time.Now(), To: time.Now().Add(lasts)}
}

// absent says that the shim is dead or cut off for so long.
func (v *witness) absent(lasts time.Duration) {
	v.locked(func() { v.absences = append(v.absences, spanFromNow(lasts)) })
}

// omitting says that listings lack machines for so long.
func (v *witness) omitting(lasts time.Duration) {
	v.locked(func() { v.omissions = append(v.omissions, spanFromNow(lasts)) })
}

// writing is for a call of a process that is about to be sent.
func (v *witness) writing(by *process, group cloud.Group, call judge.Change) {
	call.Sender, call.Sent, call.ReadAt = by.life, time.Now(), v.readAt(group)
	v.locked(func() { v.writes[group.ID] = append(v.writes[group.ID], call) })
}

func (v *witness) readAt(group cloud.Group) time.Time {
	return group.Now.Add(-v.world.skewOf(group.ID))
}

func (v *witness) launchChanged(group string, launch sim.Launch) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case launch.Outcome == sim.StockOut || launch.Outcome == sim.DiesBooting:
		delete(v.inStockSince, group)
		maps.DeleteFunc(v.innocent, func(_, of string) bool { return of == group })
	case v.inStockSince[group].IsZero():
		v.inStockSince[group] = time.Now()
	}
}

func (v *witness) lastDelete(by *process) (request *pb.NodeGroupDeleteNodesRequest) {
	v.locked(func() {
		if v.deletedBy == by {
			request = v.deleted
		}
	})
	return request
}

func (v *witness) leftTainted(node camodel.Node) (left bool) {
	v.locked(func() { left = node.Tainted && v.unmapped[node.ProviderID] })
	return left
}

func (v *witness) event(event camodel.Event) {
	switch event.Kind {
	case camodel.LoopStarted:
		return
	case camodel.Asked:
		v.list(event.Group)
	case camodel.BackedOff:
		v.locked(func() { v.backoffs++ })
	}
	v.world.log.Info("AUTOSCALER", "kind", event.Kind, "group", event.Group, "text", event.Text)
}

func (v *witness) call(call camodel.Call) {
	p := v.world.current.Load()
	switch request := call.Request.(type) {
	case *pb.NodeGroupForNodeRequest:
		if node := request.GetNode(); node.GetName() != node.GetProviderID() {
			var known bool
			v.locked(func() { known = !v.registered[node.GetProviderID()].IsZero() })
			first := !known && v.world.hasNode(node.GetProviderID())
			v.locked(func() {
				if reply, _ := call.Response.(*pb.NodeGroupForNodeResponse); reply.GetNodeGroup().GetId() == "" {
					v.unmapped[node.GetProviderID()] = true
				}
				if first {
					v.registered[node.GetProviderID()] = call.Started
				}
			})
		}
	case *pb.NodeGroupDeleteNodesRequest:
		genuine, _ := call.Deleted()
		for _, id := range genuine {
			v.name(id)
		}
		if call.Err == nil {
			v.locked(func() { v.deleted, v.deletedBy = request, p })
		}
	case *pb.NodeGroupIncreaseSizeRequest:
		if call.Err == nil {
			v.noteInnocents(request.GetId(), call.Started)
		}
	case *pb.NodeGroupNodesRequest:
		listing, _ := call.Response.(*pb.NodeGroupNodesResponse)
		v.listed(request.GetId(), p, listing.GetInstances())
		v.wantLoopToGoOn(p, call)
	case *pb.NodeGroupsRequest:
		v.groupsFrom.Store(p)
		v.wantLoopToGoOn(p, call)
	case *pb.RefreshRequest, *pb.NodeGroupTargetSizeRequest:
		v.wantLoopToGoOn(p, call)
	}
}

// wantLoopToGoOn checks a call whose failure would end the loop for every group.
func (v *witness) wantLoopToGoOn(p *process, call camodel.Call) {
	if call.Err == nil || !p.serving() || status.Code(call.Err) == codes.Canceled {
		return
	}
	if status.Code(call.Err) == codes.NotFound && v.groupsFrom.Load() != p {
		return // The group is one that only an earlier shim could read.
	}
	for _, excuse := range []error{fleet.ErrNotReady, fleet.ErrBlind, shimtest.ErrRefused} {
		if strings.Contains(call.Err.Error(), excuse.Error()) {
			return
		}
	}
	v.breach("a read ended the loop: %v", call.Err)
}

// noteInnocents finds the slots that an increase has just opened.
func (v *witness) noteInnocents(group string, asked time.Time) {
	var before map[string]shown
	v.locked(func() { before = maps.Clone(v.shown) })
	instances := v.list(group)
	// An attempt that began during a stock-out may take this long to fail.
	const failsWithin = 5 * time.Second
	v.locked(func() {
		if since := v.inStockSince[group]; since.IsZero() || asked.Sub(since) < failsWithin || len(instances) == 0 {
			return
		}
		newest := instances[len(instances)-1].GetId()
		if _, known := before[newest]; !known && isSlot(newest) {
			v.innocent[newest] = group
		}
	})
	v.listed(group, v.world.current.Load(), instances)
}

func (v *witness) list(group string) (instances []*pb.Instance) {
	p := v.world.current.Load()
	v.world.asTool(func(tool pb.CloudProviderClient) {
		listing, _ := tool.NodeGroupNodes(context.Background(), &pb.NodeGroupNodesRequest{Id: group})
		instances = listing.GetInstances()
	})
	v.listed(group, p, instances)
	return instances
}

// ownCodes blame no launch that the cloud reported as failed.
var ownCodes = []string{"", cloud.LaunchTimeout, cloud.CapacityWithdrawn, cloud.StartCancelled, cloud.WriteFailed}

func (v *witness) listed(group string, by *process, instances []*pb.Instance) {
	for _, instance := range instances {
		id, code := instance.GetId(), instance.GetStatus().GetErrorInfo().GetErrorCode()
		var innocent, registered bool
		v.locked(func() {
			v.shown[id] = shown{group, by, time.Now()}
			innocent, registered = v.innocent[id] != "", !v.registered[id].IsZero()
		})
		switch {
		case code != "" && registered:
			v.breach("%s has registered, and is listed with %s", id, code)
		case innocent && !slices.Contains(ownCodes, code):
			v.breach("%s was bought after the last stock-out, and is listed with %s", id, code)
		}
	}
}

func isSlot(id string) bool {
	_, ok := placeholder.GroupOf(id)
	return ok
}

// operatorFlagged is for a machine that had no flag.
func (v *witness) operatorFlagged(group, providerID string) {
	v.locked(func() {
		v.operatorFlags[group] = append(v.operatorFlags[group], judge.OperatorFlag{Machine: providerID, At: time.Now()})
	})
}

// forgetOperatorFlags is for an operator who has cleared them. Those that the shim had cleared still count.
func (v *witness) forgetOperatorFlags(group string) {
	v.locked(func() {
		v.operatorFlags[group] = slices.DeleteFunc(v.operatorFlags[group], func(flag judge.OperatorFlag) bool { return !flag.MetAClear(v.flagCalls[group]) })
	})
}
