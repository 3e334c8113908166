package supply

import (
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// Call is something for the driver to do in the cloud or the cluster. The zero value is none.
type Call struct {
	Kind CallKind
	// At is when it was handed out.
	At    time.Time
	Group cloud.Group
	// Purpose is for Read.
	Purpose cloud.Purpose
	// Size is what a Resize sets, and Intent why. Group.Desired is what we believe it to replace.
	Size   int
	Intent Intent
	// Machines are for Flag, Unflag, Start, GetNodes and DeleteNodes.
	Machines []cloud.Machine
	// Removals are for Delete and Park.
	Removals []cloud.Removal
	// Nodes go with Machines, for GetNodes (by name alone) and DeleteNodes.
	Nodes []cloud.Node
}

// CallKind says what a Call is.
type CallKind uint8

// The kinds of call. Those from Park on are made only for groups that park.
const (
	None CallKind = iota
	Read
	Flag
	Unflag
	Resize
	Delete
	Park
	Start
	GetNodes
	DeleteNodes
)

// Intent is why the size is written.
type Intent uint8

// The intents.
const (
	// NoIntent is for a call that is neither a Resize nor the flags of a Grow.
	NoIntent Intent = iota
	// Grow buys machines.
	Grow
	// Lower takes written-off capacity out of the size.
	Lower
	// Repair makes room for machines that crossed one of our writes.
	Repair
	// Absorb makes the size match weighted machines that overshoot it, before one is removed or loses its flag.
	Absorb
	// Restore undoes a Lower, for a machine that came meanwhile and cannot be flagged.
	Restore
)

// Result is what came of a Call.
type Result struct {
	// Err is for a call that has one outcome.
	Err error
	// Group is for Read.
	Group cloud.Group
	// Removals and Nodes go with those of the call.
	Removals []cloud.RemovalResult
	Nodes    []NodeResult
}

// NodeResult is what came of getting or deleting one Node.
type NodeResult struct {
	Node cloud.Node
	Err  error
}
