package parking

import (
	"cmp"
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/internal/core/timers"
)

// nodeState is what the cluster has under the name of a machine's Node.
type nodeState uint8

const (
	unchecked nodeState = iota
	absent
	// tainted has been given up by the autoscaler, and untainted has not.
	tainted
	untainted
	// ofAnother has another provider ID. The machine's kubelet would take it over.
	ofAnother
)

// node is what is known of a machine's Node. A started machine's kubelet would take over its old
// one, with the autoscaler's taint on it, so that has to go first.
type node struct {
	// name is the one that an autoscaler has used, and askedAt when it last did.
	name    string
	askedAt time.Time
	// state and found are from the look that began at checkedAt.
	state     nodeState
	found     cloud.Node
	checkedAt time.Time
	// triedAt is when the last look began, and err why it failed.
	triedAt time.Time
	err     error
}

func (n *node) isFresh(now time.Time) bool { return now.Sub(n.checkedAt) < timers.Call }

func (n *node) wasJustTried(now time.Time) bool { return now.Sub(n.triedAt) < timers.Call }

func (n *node) isKnownGone(now time.Time) bool {
	return n.state == absent && n.err == nil && n.isFresh(now)
}

// exists reports whether the last word on the Node, from a look or from a caller, is that it is there.
func (n *node) exists() bool {
	if n.state == untainted {
		return true
	}
	seenGoneSince := n.state == absent && !n.askedAt.After(n.checkedAt)
	return !n.askedAt.IsZero() && !seenGoneSince
}

// NoteNode says that a caller has named a machine's real Node.
func (l *Lot) NoteNode(now time.Time, providerID, name string) {
	if len(l.vms) == 0 {
		return
	}
	if v := l.find(providerID); v != nil {
		v.node.name = cmp.Or(name, v.node.name)
		v.node.askedAt = now
	}
}

// look hands out a look at the machines' Nodes, unless a call to the cluster is under way.
func (l *Lot) look(now time.Time, vms []*vm) supply.Call {
	if l.askingCluster || len(vms) == 0 {
		return supply.Call{}
	}
	call := supply.Call{Kind: supply.GetNodes, At: now}
	for _, v := range vms {
		call.Machines = append(call.Machines, v.Machine)
		call.Nodes = append(call.Nodes, cloud.Node{Name: cmp.Or(v.node.name, v.NodeName)})
	}
	l.askingCluster = true
	return call
}

// nextLook follows the Nodes that may change what a machine without power counts as.
func (l *Lot) nextLook(alarm *clock.Alarm, c Conditions) supply.Call {
	return l.look(alarm.Now, l.where(func(v *vm) bool {
		n := &v.node
		switch {
		case v.Parking.Power == cloud.Allocated && !v.park.dropped:
			return false // It is working, or the cloud is about to park it.
		case n.state == absent && !n.exists() && !v.park.dropped:
			return false // Without power it cannot register again.
		case n.state == untainted || n.state == ofAnother:
			// Only a person or the autoscaler changes that, so there is no hurry.
			return alarm.Due(n.triedAt.Add(timers.Loop))
		}
		return alarm.Due(n.triedAt.Add(c.PollEvery))
	}))
}

func (l *Lot) looked(call supply.Call, results []supply.NodeResult) {
	var failed error
	l.askingCluster = false
	for i, result := range results {
		v := l.find(call.Machines[i].ProviderID)
		if v == nil {
			continue
		}
		n, before := &v.node, v.node.state
		n.triedAt = call.At
		n.err = nil
		switch {
		case errors.Is(result.Err, cloud.ErrNotFound):
			n.state = absent
		case result.Err != nil:
			n.err = result.Err
			failed = result.Err
			continue
		case supply.Key(result.Node.ProviderID) != v.key:
			n.state = ofAnother
		case result.Node.Tainted:
			n.state = tainted
		default:
			n.state = untainted
		}
		n.found = result.Node
		n.checkedAt = call.At
		staysParked := v.state == parked && n.state != untainted
		staysOn := v.state == on && v.Parking.Power == cloud.Allocated
		if n.state != before && !staysParked && !staysOn {
			l.out.Reread = true
		}
	}
	if failed != nil && l.getErr == nil {
		l.emit(news.Event{Kind: news.NodesUnread, Err: failed})
	}
	l.getErr = failed
}

// nextNodeDelete deletes the Node of a machine that a fresh reading shows deallocated, if a fresh
// look shows the taint on a Node that is not Ready. The delete fails if the Node has changed since.
func (l *Lot) nextNodeDelete(alarm *clock.Alarm, c Conditions) supply.Call {
	now := alarm.Now
	vms := l.where(func(v *vm) bool {
		isGivenUpAndDown := v.node.state == tainted && !v.node.found.Ready
		return v.isAtRest() && l.isListed(v) && isGivenUpAndDown && v.node.isFresh(now)
	})
	switch {
	case len(vms) == 0 || !c.InCharge || l.askingCluster || !alarm.Due(l.deleteNodesAt):
		return supply.Call{}
	case !l.turns.IsFresh(now, cloud.Grow):
		return l.turns.Read(alarm, cloud.Grow)
	}
	call := supply.Call{Kind: supply.DeleteNodes, At: now}
	for _, v := range vms {
		call.Machines = append(call.Machines, v.Machine)
		call.Nodes = append(call.Nodes, v.node.found)
	}
	l.askingCluster = true
	l.deleteNodesAt = now.Add(c.PollEvery)
	return call
}

func (l *Lot) nodesDeleted(now time.Time, call supply.Call, results []supply.NodeResult) {
	l.askingCluster = false
	for i, result := range results {
		if errors.Is(result.Err, cloud.ErrConflict) {
			continue // The next look decides again.
		}
		id := call.Machines[i].ProviderID
		write := news.Write{Kind: news.WriteDeleteNode, Reason: call.Nodes[i].Name}
		l.emit(news.Event{Kind: news.Wrote, Write: write, Machine: id, Err: result.Err})
		l.deleteErr = result.Err
		switch v := l.find(id); {
		case result.Err != nil:
			l.deleteNodesAt = now.Add(timers.Loop)
		case v != nil:
			v.node.state = absent
			v.node.checkedAt = now
		}
	}
}
