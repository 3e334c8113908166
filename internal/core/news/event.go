// Package news holds the events that the core gives out. They say what has happened, and command nothing.
package news

import (
	"errors"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

// Event is something that happened to a group. The log, the counters and the history are
// all made from the one stream of them. Fields that a Kind does not name are zero.
type Event struct {
	At    time.Time
	Group string
	Kind  EventKind

	// Count is a number of slots or machines, and Machine is set if it is one.
	Count   int
	Machine string
	Failure *cloud.Failure
	Took    time.Duration
	Waited  time.Duration
	Reason  string
	Err     error
	Write   Write
	Finding cloud.Finding

	// ByTool says that the caller is no autoscaler.
	ByTool bool
	// FromRecord says that it comes from the cloud's record. Past keeps it out of the log and
	// the counters, and Repeat out of the history, which has it from that record already.
	FromRecord, Past, Repeat bool
}

// EventKind says what an Event is.
type EventKind int

// The kinds of event.
const (
	// CapacityFailed is a launch that failed or a deadline that passed: Count, Failure.
	CapacityFailed EventKind = iota
	// Registered is an awaited machine whose Node has appeared: Machine, Took since its launch, and
	// Waited since it was asked for.
	Registered
	// Adopted is capacity in flight that an increase took over: Count.
	Adopted
	// BackoffOwed is an increase refused so that the autoscaler backs off: Failure.
	BackoffOwed
	// Repaired is a size raised again for machines that crossed a write: Count.
	Repaired
	// Wrote is a write to the cloud: Write, Err, Machine if it is to one, and
	// Count for flags.
	Wrote
	// IncreaseMet is an increase that needed no write: Write.
	IncreaseMet
	// Released is placeholders that the autoscaler gave up: Count, Reason, and
	// Write.Delta for a decrease.
	Released
	// LoweringDeferred is written-off capacity with no autoscaler left to want it gone.
	LoweringDeferred
	// ReadFailed is the first of a run of failed reads: Err.
	ReadFailed
	// Found is a problem that is new: Finding.
	Found
	// GroupLeftOut is a group that was found and cannot be served: Reason.
	GroupLeftOut
	// GroupDropped is a group that is no longer served.
	GroupDropped
	// Requested is a caller's request to change the group: Count, Reason, ByTool.
	Requested
	// Refused is the error with which such a request was answered: Err, ByTool.
	Refused
	// Told is instances that an autoscaler is first shown with errors: Count, and the
	// Failure of one.
	Told
	// Recorded is anything but a failure in the cloud's record: Reason, Machine.
	Recorded
	// NodesUnread is the first of a run of failed looks at Nodes: Err.
	NodesUnread
	// DeleteDeferred is a delete that was answered OK, and waits for a replacement to end: Machine.
	DeleteDeferred
	// DeleteCalledOff is such a delete whose Node has lost the autoscaler's taint: Machine.
	DeleteCalledOff
	// ResizedByOthers is a change of the size that was not ours: Write.From and Write.To.
	ResizedByOthers
	// MachineWent is a machine that left without our delete: Machine.
	MachineWent
)

// Write describes a write to the cloud.
type Write struct {
	Kind WriteKind
	// From and To are desired sizes, for a write of the size.
	From, To int
	// Delta, Adopted and Reused are for an increase, and KeepSize is for a delete.
	Delta, Adopted, Reused int
	KeepSize               bool
	Reason                 string
}

// WriteKind is why the cloud is written to, as logs and metrics spell it.
type WriteKind string

// The kinds of write.
const (
	WriteIncrease  WriteKind = "increase"
	WriteLower     WriteKind = "lower"
	WriteRepair    WriteKind = "repair"
	WriteProtect   WriteKind = "protect"
	WriteUnprotect WriteKind = "unprotect"
	WriteDelete    WriteKind = "delete"
	WritePark      WriteKind = "park"
	WriteStart     WriteKind = "start"
	// WriteDeleteNode is the one write that goes to Kubernetes. Its Reason is the Node's name.
	WriteDeleteNode WriteKind = "delete-node"
)

// Outcome is "ok", "failed" or "unknown", for an event of the kind Wrote.
func (e Event) Outcome() string {
	switch {
	case e.Err == nil:
		return "ok"
	case errors.Is(e.Err, cloud.ErrAmbiguous):
		return "unknown"
	}
	return "failed"
}
