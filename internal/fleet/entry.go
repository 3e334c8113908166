package fleet

import (
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/text"
)

// Entry is an event as the history keeps it.
type Entry struct {
	At    time.Time
	Group string
	Kind  EntryKind
	// Message leaves out the machine and the failure.
	Message string
	Machine string
	Count   int
	Failure *cloud.Failure
	// Write is set for EntryWrite.
	Write *WriteOutcome
	// FromRecord says that it comes from the cloud's record.
	FromRecord bool

	serial uint64
}

// WriteOutcome is a write and how it ended.
type WriteOutcome struct {
	Kind     WriteKind
	From, To int
	Outcome  string
}

// EntryKind sorts entries for people, as scaleshim events spells it.
type EntryKind string

// The kinds of entry.
const (
	EntryRequest  EntryKind = "request"
	EntryWrite    EntryKind = "write"
	EntryFailure  EntryKind = "failure"
	EntryTold     EntryKind = "told"
	EntryCapacity EntryKind = "capacity"
	EntryCloud    EntryKind = "cloud"
	EntryFinding  EntryKind = "finding"
)

// entryOf returns nil for an event that would add nothing to the history.
func entryOf(e Event) *Entry {
	kind, message := describe(e)
	if kind == "" || e.Repeat {
		return nil
	}
	entry := &Entry{
		At: e.At, Group: e.Group, Kind: kind, Message: text.Clip(message, maxText),
		Machine: e.Machine, Count: e.Count, Failure: e.Failure, FromRecord: e.FromRecord,
	}
	if e.Kind == Wrote {
		entry.Write = &WriteOutcome{e.Write.Kind, e.Write.From, e.Write.To, e.Outcome()}
	}
	return entry
}

func describe(e Event) (EntryKind, string) {
	caller := "the autoscaler"
	if e.ByTool {
		caller = "a caller other than the autoscaler"
	}
	switch e.Kind {
	case Requested:
		return EntryRequest, fmt.Sprintf("%s asked to %s", caller, e.Reason)
	case Refused:
		return EntryTold, fmt.Sprintf("%s was refused: %s", caller, brief(e.Err))
	case Told:
		return EntryTold, "the autoscaler was shown " + text.Count(e.Count, "failed instance")
	case Wrote:
		return EntryWrite, describeWrite(e)
	case CapacityFailed:
		if e.FromRecord {
			return EntryFailure, "a launch failed"
		}
		return EntryFailure, text.Count(e.Count, "machine") + " did not arrive"
	case Registered:
		return EntryCapacity, fmt.Sprintf("a machine joined the cluster, %s after its launch", e.Took.Round(time.Second))
	case IncreaseMet:
		return EntryCapacity, fmt.Sprintf("no write was needed: the cloud is already working on %s", text.Count(e.Write.Delta, "machine"))
	case Released:
		return EntryCapacity, "the target fell by " + text.Count(e.Count, "placeholder")
	case LoweringDeferred:
		return EntryCapacity, "the cloud's size is not lowered until an autoscaler calls again"
	case Recorded:
		return EntryCloud, e.Reason
	case ReadFailed:
		return EntryFinding, "the group cannot be read: " + brief(e.Err)
	case NodesUnread:
		return EntryFinding, "the group's Nodes cannot be read: " + brief(e.Err)
	case Found:
		return EntryFinding, e.Finding.Severity.String() + ": " + e.Finding.Problem
	case GroupLeftOut:
		return EntryFinding, "the group is left out: " + e.Reason
	case GroupDropped:
		return EntryFinding, "the group is no longer served"
	}
	// Adopted, BackoffOwed and Repaired each come with one of the events above.
	return "", ""
}

func describeWrite(e Event) string {
	var what string
	switch w := e.Write; w.Kind {
	case WriteDelete, WritePark, WriteStart:
		what = string(w.Kind) + " a machine"
	case WriteDeleteNode:
		what = "delete the Node of a parked machine"
	case WriteProtect, WriteUnprotect:
		what = fmt.Sprintf("%s %s", w.Kind, text.Count(e.Count, "machine"))
	default:
		what = fmt.Sprintf("%s the size from %d to %d", w.Kind, w.From, w.To)
	}
	if e.Reason != "" {
		what += " (" + e.Reason + ")"
	}
	if e.Err != nil {
		return fmt.Sprintf("%s: %s: %s", what, e.Outcome(), brief(e.Err))
	}
	return what + ": ok"
}
