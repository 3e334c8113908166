package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/internal/sim"
	"github.com/scaleshim/scaleshim/placeholder"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
)

const (
	// convergesWithin covers the autoscaler's longest backoff and a few timeouts.
	convergesWithin = 45 * time.Minute
	// machineIDsLast is a little less than a machine's ID is promised to resolve.
	machineIDsLast = 29 * time.Minute
	// blindSpot is how long before our write another can go unseen on AWS: a stale
	// read of several pages, and then the write's own way there.
	blindSpot = stalest + 4*slowestReply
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
		for _, group := range groups {
			var c census
			if c, served[group] = w.count(tool, group); served[group] && c.target > c.live && c.live+c.slots != c.target {
				w.witness.breach("%s does not add up: %+v", group, c)
			}
		}
		var everShown map[string]shown
		w.witness.locked(func() { everShown = maps.Clone(w.witness.shown) })
		for id, s := range everShown {
			if !served[s.group] || !isSlot(id) && (s.by != w.process || time.Since(s.last) > machineIDsLast) {
				continue
			}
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

// awaitConvergence first lets every launch land and every shrink race be decided.
func (w *world) awaitConvergence() {
	w.pass(slowestLaunch)
	// An autoscaler clears its predecessor's taints once, and only from Nodes whose
	// group it can learn then. If the shim was not ready, it takes another restart.
	if slices.ContainsFunc(w.cluster.Nodes(), w.witness.leftTainted) {
		w.startAutoscaler()
	}
	unsettled := ""
	for deadline := time.Now().Add(convergesWithin); time.Now().Before(deadline); w.pass(10 * time.Second) {
		if unsettled = w.unsettled(); unsettled == "" {
			w.probe()
			return
		}
	}
	w.witness.breach("%s after the faults stopped, %s", convergesWithin, unsettled)
}

func (w *world) unsettled() (problem string) {
	if pending := w.cluster.Pending(); pending > 0 {
		return fmt.Sprintf("%d pods are pending", pending)
	}
	problem = "the shim is not serving"
	w.asTool(func(tool pb.CloudProviderClient) {
		var problems []string
		for _, group := range groups {
			c, ok := w.count(tool, group)
			truth := w.cloud.State(group)
			machines, joined := 0, 0
			for _, m := range truth.Machines {
				if m.End == sim.Alive {
					machines++
					if !m.Failed && !time.Now().Before(w.joinsAt[m.ProviderID]) {
						joined++
					}
				}
			}
			// The autoscaler keeps a group's minimum, joined or not. Azure does not fill
			// capacity that stays written off.
			spared := group == first && machines <= w.history.Minimum
			sized := truth.Desired == machines || (!w.onAWS() && truth.Desired > machines)
			if !ok || c != (census{target: machines, live: machines}) || !sized || (joined < machines && !spared) {
				problems = append(problems, fmt.Sprintf("%s shows %+v, with a desired size of %d and %d machines, of which %d joined",
					group, c, truth.Desired, machines, joined))
			}
		}
		problem = strings.Join(problems, "; ")
	})
	return problem
}

func (w *world) onAWS() bool { return strings.HasPrefix(w.history.Cloud, "aws") }

// audit compares what happened in the cloud with what was asked for. Nothing else
// is running by then.
func (w *world) audit() tally {
	v := w.witness
	counts := tally{Histories: 1, Backoffs: v.backoffs}
	for id := range v.shown {
		if isSlot(id) {
			counts.Placeholders++
		}
	}
	for _, group := range groups {
		truth := w.cloud.State(group)
		counts.Machines += len(truth.Machines)
		w.auditWrites(group, truth, &counts)
		for _, m := range truth.Machines {
			registered := !v.registered[m.ProviderID].IsZero() && !v.registered[m.ProviderID].After(m.Ended)
			switch {
			case m.Decrements > 1:
				v.breach("%s lowered the size %d times", m.ProviderID, m.Decrements)
			case !registered:
			case m.End == sim.Deleted && !v.named[m.ProviderID]:
				v.breach("%s had registered, and was deleted although nobody named its Node", m.ProviderID)
			case m.End == sim.ScaledIn && w.lostRace(group, truth, m.Ended):
				counts.LostRaces++
			case m.End == sim.ScaledIn && w.deletedLate(truth, m.Ended):
				counts.LateDeletes++
			case m.End == sim.ScaledIn:
				v.breach("%s had registered, and the cloud ended it after a write of ours", m.ProviderID)
			}
		}
	}
	if *strict && counts.LostRaces+counts.LostUpdates+counts.LateDeletes > 0 {
		v.breach("harm that is otherwise only counted: %+v", counts)
	}
	return counts
}

func (w *world) auditWrites(group string, truth sim.State, counts *tally) {
	for _, write := range truth.Writes {
		byIncrease := slices.ContainsFunc(w.witness.increases, func(i increase) bool {
			return i.group == group && i.size == write.To && i.overlaps(write.At, write.At)
		})
		switch {
		case !byIncrease && write.To < write.From:
			counts.Lowerings++
		case !byIncrease:
			counts.Repairs++
		case write.To >= write.From:
		case w.overwroteUnseen(group, write):
			counts.LostUpdates++
		default:
			w.witness.breach("an increase took %s from %d to %d", group, write.From, write.To)
		}
	}
}

func (w *world) overwroteUnseen(group string, write sim.Write) bool {
	return w.onAWS() && w.hindered(write.At.Add(-blindSpot), write.At) &&
		slices.ContainsFunc(w.witness.unseen[group], func(at time.Time) bool { return span{at, at.Add(blindSpot)}.overlaps(write.At, write.At) })
}

// lostRace reports whether a machine's end follows a lowering on AWS that a launch
// crossed, and that the shim was kept from repairing.
func (w *world) lostRace(group string, truth sim.State, ended time.Time) bool {
	return w.onAWS() && slices.ContainsFunc(truth.Writes, func(write sim.Write) bool {
		if write.To >= write.From || write.At.After(ended) || ended.Sub(write.At) > placeholder.RepairWatch {
			return false
		}
		crossed := slices.ContainsFunc(truth.Machines, func(m sim.Machine) bool {
			return span{write.At.Add(-blindSpot), ended}.overlaps(m.Launched, m.Launched)
		})
		// After another writer, the size is no longer ours to repair.
		overwritten := slices.ContainsFunc(w.witness.unseen[group], func(at time.Time) bool { return span{write.At, ended}.overlaps(at, at) })
		return crossed && (overwritten || w.hindered(write.At, ended))
	})
}

// deletedLate reports whether a machine's end follows a delete that lowered the size
// for another, which AWS had just begun to replace and a faulty API still showed.
func (w *world) deletedLate(truth sim.State, ended time.Time) bool {
	return w.onAWS() && slices.ContainsFunc(truth.Machines, func(m sim.Machine) bool {
		unseen := span{m.Ended, m.Ended.Add(blindSpot)}
		return m.End == sim.Reclaimed && m.Decrements > 0 && w.witness.named[m.ProviderID] &&
			w.hindered(unseen.from, unseen.to) && unseen.overlaps(ended.Add(-placeholder.RepairWatch), ended)
	})
}

func (w *world) hindered(from, to time.Time) bool {
	return slices.ContainsFunc(w.witness.hindered, func(s span) bool { return s.overlaps(from, to) })
}
