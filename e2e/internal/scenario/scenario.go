// Package scenario holds scaleshim's promises as one table of stories. Each runs
// unchanged on the model of the autoscaler, in virtual time, and on a real
// Cluster Autoscaler (see e2e), on either simulated cloud.
//
// There are two groups under the priority expander, First and Second, and one
// pod fills one node.
package scenario

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/proto/debug"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const (
	// First is the group that the autoscaler prefers.
	First = "first"
	// Second is the fallback, and always has room.
	Second = "second"
	// PoolLabel is the node label that holds the group's name.
	PoolLabel = camodel.PoolLabel
)

// Scenario is one story, with its assertions.
type Scenario struct {
	Name string
	// ScalesDown asks for an autoscaler that removes empty nodes after
	// Timing.Unneeded. In the other scenarios it must leave them.
	ScalesDown bool
	// Only names the one cloud that the story is for, or is empty.
	Only string
	// Settled says that neither the autoscaler's release nor the reading of Azure bears on the story.
	// The model then plays it only on the usual ones.
	Settled bool
	// Unshielded asks for a shim with --scale-in-protection=false.
	Unshielded bool
	// Parks says that First parks its machines. It needs a Uniform scale set, and a shim
	// that may delete Nodes.
	Parks bool
	// Reconnects says that the autoscaler's connection breaks, and that it must find the
	// shim again.
	Reconnects bool

	// OldNodes says that the autoscaler must take the story's Nodes for too old to be starting. A real
	// API server dates them itself, so a real autoscaler needs a short --max-node-startup-time.
	OldNodes bool

	// patient asks for a provision time that the story's own delays fit into, such as the
	// start of a new autoscaler.
	patient bool
	play    func(*run)
}

// RunsOn reports whether the story can be told on a cloud.
func (s Scenario) RunsOn(cloudName string) bool { return s.Only == "" || s.Only == cloudName }

// Prepare gives a new rig the settings that the story needs.
func (s Scenario) Prepare(cloud rig.Rig) {
	if aws, ok := cloud.(*rig.AWS); ok {
		aws.Unshielded = s.Unshielded
	}
}

// slowestRestart is what a busy machine may need to start an autoscaler.
const slowestRestart = 2 * time.Minute

// Pace returns the timing that the scenario's World and Stage are to use. Machines
// that a slow restart left older than Provision would rightly not be adopted.
func (s Scenario) Pace(timing Timing) Timing {
	if s.patient {
		timing.Provision = max(timing.Provision, slowestRestart)
	}
	return timing
}

// World is a cluster, an autoscaler and a shim in front of the simulated cloud.
// Nothing runs at first. A method that cannot do its job fails the test.
type World interface {
	// Start starts the shim and then the autoscaler, whichever is not running.
	Start()
	KillAutoscaler()
	KillShim()
	// LoseFiles gives the next shim an empty state folder, as a new pod has.
	LoseFiles()
	// Reconnect breaks the autoscaler's connection, and nothing else.
	Reconnect()
	// Prefer sets the priorities of the next autoscaler to start.
	Prefer(groups ...string)
	// StartStandby starts a second shim, with an autoscaler that is not the leader.
	StartStandby()
	// Promote makes the standby the leader, once the old one has been killed.
	Promote()

	View

	// AddNode registers a Node, as its kubelet would.
	AddNode(node camodel.Node)
	// SetReady leaves the autoscaler's taint as it is.
	SetReady(name string, ready bool)
	NodeNames() []string
	// RemoveNode leaves the Node's pod pending.
	RemoveNode(name string)
	// AddPods adds pods that run only in a pool, or anywhere if it is empty.
	AddPods(n int, pool string)
	RemovePods(n int)
	Pending() int

	// Target is the size that the leader's shim reports for a group.
	Target(group string) int
	// Findings are the problems that its status shows for a group, or for all.
	Findings(group string) []*debug.Finding
	// Events are those of every autoscaler so far, in order.
	Events() []camodel.Event
}

// Timing sets the pace of a run.
type Timing struct {
	// Provision is the autoscaler's --max-node-provision-time, M for short.
	Provision time.Duration
	// Scan is its --scan-interval, and Unneeded its --scale-down-unneeded-time.
	Scan, Unneeded time.Duration
	// Boot is how long a machine of First takes to join.
	Boot time.Duration
}

var (
	// Defaults has the autoscaler's default timers.
	Defaults = Timing{Provision: 15 * time.Minute, Scan: 10 * time.Second, Unneeded: 10 * time.Minute, Boot: 90 * time.Second}
	// Brisk suits real time. Provision still leaves room for Azure to report a
	// failure on a busy machine.
	Brisk = Timing{Provision: 30 * time.Second, Scan: time.Second, Unneeded: 5 * time.Second, Boot: 15 * time.Second}
)

// Stage is where a scenario is played.
type Stage struct {
	World World
	// Cloud has no groups yet, and CloudName is "aws" or "azure".
	Cloud     sim.Cloud
	CloudName string
	// KeepsSize says that the cloud's size cannot be lowered for a machine that
	// never appeared, as on a Flexible scale set. Only the target follows then.
	KeepsSize bool
	// Flexible says that the groups are Flexible scale sets.
	Flexible bool
	Timing   Timing
	// SpareLoops is added to the one loop that a fallback may take. Autoscaler 1.30
	// needs one, because it ends the loop in which it deletes a failed instance.
	SpareLoops int
	// VirtualTime says that durations do not depend on the machine, and may be asserted.
	VirtualTime bool
}

// Play runs the scenario and logs its timeline. Whatever the story, no loop may
// be aborted, and no registered machine may die or be parked unless it was scaled down.
func (s Scenario) Play(t *testing.T, stage Stage) {
	t.Helper()
	r := newRun(t, stage)
	r.parks = s.Parks
	defer func() {
		r.wantNoHarm()
		t.Log(r.timeline())
	}()
	s.play(r)
}
