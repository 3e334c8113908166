package history

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const (
	maxPods = 16
	// faultsFor times a step's N is how long an API fault lasts.
	faultsFor = 20 * time.Second
	// A launch takes up to slowestLaunch, which is longer than the provision time.
	slowestLaunch = 4 * 25 * time.Second
	// Reads lag by up to stalest, and replies by up to slowestReply.
	stalest      = 10 * time.Second
	slowestReply = 4 * 600 * time.Millisecond
)

type action struct {
	name string
	do   func(w *world, group string, n time.Duration)
}

// actions lists some more than once, so that they come up more often.
var actions = []action{
	{"wait", func(*world, string, time.Duration) {}},
	{"add pods", addPods}, {"add pods", addPods}, {"add pods", addPods}, {"add pods", addPods},
	{"remove pods", func(w *world, _ string, n time.Duration) {
		w.pods = max(0, w.pods-int(n))
		w.cluster.RemovePods(int(n))
	}},

	{"launches succeed", func(w *world, group string, n time.Duration) { w.setLaunch(group, sim.Launch{Delay: n * time.Second}) }},
	{"launches are late", func(w *world, group string, n time.Duration) {
		w.setLaunch(group, sim.Launch{Delay: n * slowestLaunch / 4})
	}},
	{"stock-out", stockOut},
	{"add pods in a stock-out", both(stockOut, addPods)}, {"add pods in a stock-out", both(stockOut, addPods)},
	{"partial stock-out", func(w *world, group string, n time.Duration) {
		w.setLaunch(group, sim.Launch{Outcome: sim.StockOut, Successes: int(n), Delay: time.Second})
	}},
	{"silent stock-out", func(w *world, group string, _ time.Duration) { w.setLaunch(group, sim.Launch{Outcome: sim.Silent}) }},
	{"machines die while booting", func(w *world, group string, _ time.Duration) {
		w.setLaunch(group, sim.Launch{Outcome: sim.DiesBooting})
	}},
	{"machines never join", func(w *world, group string, _ time.Duration) { w.boot[group] = never }},
	{"machines join slowly", func(w *world, group string, n time.Duration) { w.boot[group] = max(n*20*time.Second, quickestBoot) }},
	{"a launch crosses the next lowering", crossNextLowering},
	{"add pods in a stock-out that ends as the size is lowered", both(crossNextLowering, both(stockOut, addPods))},

	{"evict", toMachine(func(w *world, id string, _ time.Duration) { w.cloud.Evict(id) })},
	{"launch a replacement first", toInstance(func(aws *rig.AWS, id string, n time.Duration) { aws.Replace(id, n*20*time.Second) })},
	{"a machine is unhealthy", toInstance(func(aws *rig.AWS, id string, n time.Duration) { aws.MarkUnhealthy(id, n*5*time.Second) })},
	{"another writer protects a machine", both(leaveStrays, protectAsAnother)},
	{"suspend or resume Terminate", func(w *world, group string, n time.Duration) { w.suspendTerminate(group, n > 2) }},
	{"delete a node that has just been evicted", deleteEvicted},
	{"delete a node whose eviction a stale read hides", both(staleReads, deleteEvicted)},
	{"surge", func(w *world, group string, n time.Duration) {
		w.cloud.Surge(group, n*20*time.Second)
	}},
	{"another writer grows", func(w *world, group string, n time.Duration) { w.writeAsAnother(group, int(n)) }},
	{"another writer shrinks", func(w *world, group string, n time.Duration) { w.writeAsAnother(group, -int(n)) }},

	{"throttle", fault(func(f *sim.Faults, n time.Duration) { f.Throttles = 2 * int(n) })},
	{"server errors", fault(func(f *sim.Faults, n time.Duration) { f.ServerErrors = 2 * int(n) })},
	{"lose replies", fault(func(f *sim.Faults, n time.Duration) { f.LostReplies = int(n) })},
	{"stale reads", staleReads},
	{"increase over a growth that a stale read hides", both(staleReads, func(w *world, group string, n time.Duration) {
		w.writeAsAnother(group, int(n))
		w.increase(group, 5*time.Second)
	})},
	{"slow replies", fault(func(f *sim.Faults, n time.Duration) { f.Latency = n * slowestReply / 4 })},
	{"writes answer late", fault(func(f *sim.Faults, n time.Duration) { f.WriteDelay = n * 6 * time.Second })},
	{"listings omit machines", fault(func(f *sim.Faults, n time.Duration) { f.OmitOldest = int(n * n) })},
	{"listings omit machines for long", omitForLong},
	{"listings lag", func(w *world, _ string, n time.Duration) {
		lag := n * time.Minute
		if w.onAWS() {
			lag = n * stalest / 4
		}
		w.addFault(n*faultsFor, func(f *sim.Faults) { f.ListingLag = lag })
	}},
	{"writes land late", fault(func(f *sim.Faults, n time.Duration) { f.LateWrites, f.LateBy = 1, n*15*time.Second })},
	{"empty listings", fault(func(f *sim.Faults, n time.Duration) { f.EmptyBodies, f.EmptyListings = int(n)%2, int(n)/2 })},
	{"short pages", fault(func(f *sim.Faults, n time.Duration) { f.PageSize = int(n) })},
	{"hang", fault(func(f *sim.Faults, _ time.Duration) { f.Hang = true })},
	{"sick group", func(w *world, group string, n time.Duration) {
		w.addFault(n*faultsFor, func(f *sim.Faults) { f.Unreadable = group })
	}},

	{"repeat the last delete", repeatDelete},
	{"delete a node thrice at once", deleteThrice},
	{"cancel an increase", func(w *world, group string, n time.Duration) { w.increase(group, n*400*time.Millisecond) }},

	{"restart the autoscaler", func(w *world, _ string, _ time.Duration) { w.startAutoscaler() }},
	{"break the connection", func(w *world, _ string, _ time.Duration) { w.link.Close() }},
	{"kill the shim", func(w *world, _ string, _ time.Duration) { w.process.kill() }},
	{"kill the shim after its next write", func(w *world, _ string, _ time.Duration) { w.process.doomed.Store(true) }},
	{"kill the shim, and lose its files", both(leaveStrays, func(w *world, _ string, _ time.Duration) {
		w.process.kill()
		w.files = filepath.Join(w.files, "new")
	})},
	{"restart both", func(w *world, _ string, _ time.Duration) {
		w.process.kill()
		w.startAutoscaler()
	}},
}

func (w *world) perform(s step) {
	i := slices.IndexFunc(parkingActions, func(a action) bool { return a.name == s.Action })
	if i < 0 {
		w.t.Fatalf("there is no action %q", s.Action)
	}
	w.log.Info("STEP", "action", s.Action, "group", s.Group, "n", s.N)
	parkingActions[i].do(w, w.history.idOf(s.Group), time.Duration(s.N))
}

func both(a, b func(*world, string, time.Duration)) func(*world, string, time.Duration) {
	return func(w *world, group string, n time.Duration) {
		a(w, group, n)
		b(w, group, n)
	}
}

func staleReads(w *world, _ string, n time.Duration) {
	w.addFault(n*faultsFor, func(f *sim.Faults) { f.StaleBy = n * stalest / 4 })
}

// increase ignores the outcome, which under faults may be anything.
func (w *world) increase(group string, patience time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	w.asTool(func(tool pb.CloudProviderClient) {
		_, _ = tool.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: group, Delta: 1})
	})
}

func protectAsAnother(w *world, group string, n time.Duration) {
	toInstance(func(aws *rig.AWS, id string, _ time.Duration) {
		if !w.machine(id).Protected {
			w.witness.operatorFlagged(group, id)
		}
		aws.Protect(id, true)
	})(w, group, n)
}

func leaveStrays(w *world, _ string, _ time.Duration) { w.strays = true }

func crossNextLowering(w *world, group string, _ time.Duration) { w.cloud.RaceNextShrink(group) }

// addPods fills the empty nodes first, so that n pods are left pending.
func addPods(w *world, _ string, n time.Duration) {
	empty := max(0, len(w.cluster.Nodes())-w.pods)
	added := min(empty+int(n), maxPods-w.pods)
	w.pods += added
	w.cluster.AddPods(added, "")
}

func stockOut(w *world, group string, n time.Duration) {
	w.setLaunch(group, sim.Launch{Outcome: sim.StockOut, Delay: n * time.Second})
}

func fault(edit func(*sim.Faults, time.Duration)) func(*world, string, time.Duration) {
	return func(w *world, _ string, n time.Duration) {
		w.addFault(n*faultsFor, func(f *sim.Faults) { edit(f, n) })
	}
}

func toMachine(do func(w *world, providerID string, n time.Duration)) func(*world, string, time.Duration) {
	return func(w *world, group string, n time.Duration) {
		if working := w.cloud.State(group).Working(); len(working) > 0 {
			do(w, working[int(n)%len(working)].ProviderID, n)
		}
	}
}

// toInstance does nothing on Azure.
func toInstance(do func(aws *rig.AWS, providerID string, n time.Duration)) func(*world, string, time.Duration) {
	return func(w *world, group string, n time.Duration) {
		if aws, _ := w.aws(group); aws != nil {
			toMachine(func(_ *world, id string, n time.Duration) { do(aws, id, n) })(w, group, n)
		}
	}
}

// deleteEvicted sends the delete that a stale read turns into a late one.
func deleteEvicted(w *world, group string, n time.Duration) {
	if i := slices.IndexFunc(w.cluster.Nodes(), func(node camodel.Node) bool { return node.Pool == group }); i >= 0 {
		w.cloud.Evict(w.cluster.Nodes()[i].ProviderID)
		deleteThrice(w, group, n)
	}
}

func repeatDelete(w *world, _ string, _ time.Duration) {
	if request := w.witness.lastDelete(w.process); request != nil {
		w.wantTargetToFall(request.GetId(), 0, func(tool pb.CloudProviderClient) { w.send(tool, request, time.Second) })
	}
}

// deleteThrice gives up after a short while, so that some deletes are cancelled.
func deleteThrice(w *world, group string, n time.Duration) {
	for _, node := range w.cluster.Nodes() {
		if node.Pool != group {
			continue
		}
		request := &pb.NodeGroupDeleteNodesRequest{Id: group, Nodes: []*pb.ExternalGrpcNode{{Name: node.Name, ProviderID: node.ProviderID}}}
		w.witness.name(node.ProviderID)
		w.wantTargetToFall(group, 1, func(tool pb.CloudProviderClient) {
			var calls sync.WaitGroup
			for range 3 {
				calls.Go(func() { w.send(tool, request, n*time.Second) })
			}
			calls.Wait()
		})
		return
	}
}

// send ignores the outcome, which under faults may be anything.
func (w *world) send(tool pb.CloudProviderClient, request *pb.NodeGroupDeleteNodesRequest, patience time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, _ = tool.NodeGroupDeleteNodes(ctx, request)
}
