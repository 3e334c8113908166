package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
)

const (
	// convergesWithin covers the autoscaler's longest backoff and a few timeouts.
	convergesWithin = 45 * time.Minute
	// machineIDsLast is a little less than a machine's ID is promised to resolve.
	machineIDsLast = 29 * time.Minute
)

// census is one group as the shim shows it.
type census struct{ target, live, slots int }

func (w *world) count(tool pb.CloudProviderClient, group string) (c census, ok bool) {
	size, sizeErr := tool.NodeGroupTargetSize(context.Background(), &pb.NodeGroupTargetSizeRequest{Id: group})
	listing, listErr := tool.NodeGroupNodes(context.Background(), &pb.NodeGroupNodesRequest{Id: group})
	w.witness.listed(group, w.process, listing.GetInstances())
	c.target = int(size.GetTargetSize())
	for _, instance := range listing.GetInstances() {
		switch {
		case isSlot(instance.GetId()):
			c.slots++
		case instance.GetStatus().GetInstanceState() != pb.InstanceStatus_instanceDeleting:
			c.live++
		}
	}
	// A group that a new shim has never been able to read is left out.
	return c, sizeErr == nil && listErr == nil
}

// probe checks the listings while everything else stands still.
func (w *world) probe() {
	synctest.Wait()
	w.asTool(func(tool pb.CloudProviderClient) {
		served := map[string]bool{}
		for _, group := range w.groups() {
			var c census
			if c, served[group] = w.count(tool, group); served[group] && c.target > c.live && c.live+c.slots != c.target {
				w.witness.breach("%s does not add up: %+v", group, c)
			}
		}
		var everShown map[string]shown
		w.witness.locked(func() { everShown = maps.Clone(w.witness.shown) })
		for id, s := range everShown {
			// Nothing changes about a placeholder that has gone, so once for each shim is enough.
			if !served[s.group] || w.process.resolved[id] || !isSlot(id) && (s.by != w.process || time.Since(s.last) > machineIDsLast) {
				continue
			}
			w.process.resolved[id] = isSlot(id) && time.Since(s.last) > 0
			reply, err := tool.NodeGroupForNode(context.Background(), &pb.NodeGroupForNodeRequest{Node: &pb.ExternalGrpcNode{Name: id, ProviderID: id}})
			if reply.GetNodeGroup().GetId() != s.group {
				w.witness.breach("%s was listed in %s, and resolves to %v (%v)", id, s.group, reply, err)
			}
		}
	})
}

// wantTargetToFall checks by how much the calls lower a target. If they take time,
// others may have changed it too, and the audit of the cloud has to do.
func (w *world) wantTargetToFall(group string, atMost int, calls func(pb.CloudProviderClient)) {
	synctest.Wait()
	w.asTool(func(tool pb.CloudProviderClient) {
		started, truth := time.Now(), w.cloud.State(group)
		before, _ := w.count(tool, group)
		calls(tool)
		synctest.Wait()
		after, ok := w.count(tool, group)
		// A delete begins with a read, which may bring other news.
		current := before.target == truth.Desired && before.live == len(truth.Working())
		if ok && (atMost == 0 || current) && time.Since(started) == 0 && before.target-after.target > atMost {
			w.witness.breach("deletes that should lower the target of %s by %d took it from %d to %d", group, atMost, before.target, after.target)
		}
	})
}

func (w *world) awaitConvergence() (converged bool) {
	// An autoscaler clears its predecessor's taints once, and only from Nodes whose
	// group it can learn then. If the shim was not ready, it takes another restart.
	if slices.ContainsFunc(w.cluster.Nodes(), w.witness.leftTainted) {
		w.startAutoscaler()
	}
	unsettled := ""
	for deadline := time.Now().Add(convergesWithin); time.Now().Before(deadline); w.pass(10 * time.Second) {
		if w.history.parks() {
			w.startStopped()
		}
		if unsettled = w.unsettled(); unsettled == "" {
			w.probe()
			return true
		}
	}
	w.witness.breach("%s after the faults stopped, %s", convergesWithin, unsettled)
	return false
}

// wantNoSurplus adds pods to a world that has healed, interrupts their machines' boot, and
// checks that no more machines launch than the pods need. It reports whether it could
// judge: a write fills any capacity that a Flexible set has kept written off, and a dead machine
// that the autoscaler has kept for a minimum has to be replaced.
func (w *world) wantNoSurplus() (judged bool) {
	launched := func() (n int) {
		for _, group := range w.groups() {
			for _, m := range w.cloud.State(group).Machines {
				n += 1 + len(m.Starts)
			}
		}
		return n
	}
	for _, group := range w.groups() {
		truth := w.cloud.State(group)
		dead := slices.ContainsFunc(truth.Working(), func(m sim.Machine) bool { return time.Now().Before(w.joinsAt[m.ProviderID]) })
		if dead || truth.Desired != len(truth.Working())+count(truth.Machines, w.isParked) {
			return false
		}
		w.boot[group] = 2 * quickestBoot
	}
	w.process.doomed.Store(false)
	w.log.Info("LAST PODS")
	before := launched()
	w.cluster.AddPods(max(0, len(w.cluster.Nodes())-w.pods)+w.history.LastPods, "")
	needed := w.cluster.Pending()
	w.pass(15 * time.Second)
	w.perform(step{Action: cmp.Or(w.history.LastAction, "wait")})
	for deadline := time.Now().Add(convergesWithin); w.cluster.Pending() > 0 && time.Now().Before(deadline); {
		w.pass(10 * time.Second)
	}
	if got := launched() - before; got > needed || w.cluster.Pending() > 0 {
		w.witness.breach("%d machines were launched for %d pods, and %d are pending", got, needed, w.cluster.Pending())
	}
	return true
}

func (w *world) unsettled() (problem string) {
	if pending := w.cluster.Pending(); pending > 0 {
		return fmt.Sprintf("%d pods are pending", pending)
	}
	problem = "the shim is not serving"
	w.asTool(func(tool pb.CloudProviderClient) {
		var problems []string
		for _, group := range w.groups() {
			c, ok := w.count(tool, group)
			truth := w.cloud.State(group)
			machines, joined, parked := 0, 0, count(truth.Machines, w.isParked)
			if parked > maxParked {
				problems = append(problems, fmt.Sprintf("%s has %d parked machines", group, parked))
			}
			for _, m := range truth.Machines {
				if m.End != sim.Alive && time.Since(m.Ended) <= nodeLingers+tick {
					problems = append(problems, m.ProviderID+" has only just ended")
				}
				if m.End == sim.Alive && m.Protected {
					problems = append(problems, m.ProviderID+" is still protected")
				}
				if m.End == sim.Alive && !w.isParked(m) {
					machines++
					if !m.Failed && !m.Off && !time.Now().Before(w.joinsAt[m.ProviderID]) {
						joined++
					}
				}
			}
			// The autoscaler keeps a group's minimum, joined or not. The capacity of a Flexible
			// scale set is never lowered.
			spared := group == first && machines <= w.history.Minimum
			sized := truth.Desired == machines+parked || (strings.Contains(w.history.Cloud, "flexible") && truth.Desired > machines)
			if !ok || c != (census{target: machines, live: machines}) || !sized || (joined < machines && !spared) {
				problems = append(problems, fmt.Sprintf("%s shows %+v, with a desired size of %d and %d machines, of which %d joined",
					group, c, truth.Desired, machines, joined))
			}
		}
		problem = strings.Join(problems, "; ")
	})
	return problem
}

func count(machines []sim.Machine, match func(sim.Machine) bool) (n int) {
	for _, m := range machines {
		if match(m) {
			n++
		}
	}
	return n
}

func (w *world) onAWS() bool { return strings.HasPrefix(w.history.Cloud, "aws") }
