package report

import (
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/internal/text"
)

// Category sorts events for people, as scaleshim events spells it.
type Category string

// The categories.
const (
	CategoryRequest  Category = "request"
	CategoryWrite    Category = "write"
	CategoryFailure  Category = "failure"
	CategoryTold     Category = "told"
	CategoryCapacity Category = "capacity"
	CategoryCloud    Category = "cloud"
	CategoryFinding  Category = "finding"
)

// Describe puts the event in words, leaving out the machine and the failure. It has no category
// if it would add nothing to the history.
func (e Event) Describe() (Category, string) {
	caller := "the autoscaler"
	if e.ByTool {
		caller = "a caller other than the autoscaler"
	}
	switch e.Kind {
	case Requested:
		return CategoryRequest, fmt.Sprintf("%s asked to %s", caller, e.Reason)
	case Refused:
		return CategoryTold, fmt.Sprintf("%s was refused: %s", caller, Brief(e.Err))
	case Told:
		return CategoryTold, "the autoscaler was shown " + text.Count(e.Count, "failed instance")
	case Wrote:
		return CategoryWrite, describeWrite(e)
	case CapacityFailed:
		if e.FromRecord {
			return CategoryFailure, "a launch failed"
		}
		return CategoryFailure, text.Count(e.Count, "machine") + " did not arrive"
	case Registered:
		return CategoryCapacity, fmt.Sprintf("a machine joined the cluster, %s after its launch", e.Took.Round(time.Second))
	case IncreaseMet:
		return CategoryCapacity, fmt.Sprintf("no write was needed: the cloud is already working on %s", text.Count(e.Write.Delta, "machine"))
	case Released:
		return CategoryCapacity, "the target fell by " + text.Count(e.Count, "placeholder")
	case LoweringDeferred:
		return CategoryCapacity, "the cloud's size is not lowered until an autoscaler calls again"
	case Recorded:
		return CategoryCloud, e.Reason
	case ReadFailed:
		return CategoryFinding, "the group cannot be read: " + Brief(e.Err)
	case NodesUnread:
		return CategoryFinding, "the group's Nodes cannot be read: " + Brief(e.Err)
	case Found:
		return CategoryFinding, e.Finding.Severity.String() + ": " + e.Finding.Problem
	case GroupLeftOut:
		return CategoryFinding, "the group is left out: " + e.Reason
	case GroupDropped:
		return CategoryFinding, "the group is no longer served"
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
	if e.Write.Reason != "" {
		what += " (" + e.Write.Reason + ")"
	}
	if e.Err != nil {
		return fmt.Sprintf("%s: %s: %s", what, e.Outcome(), Brief(e.Err))
	}
	return what + ": ok"
}

// MaxText is the most bytes of a cloud's words that a log line or a status carries.
const MaxText = 2000

// Brief is an error's text, cut to that.
func Brief(err error) string { return text.Clip(err.Error(), MaxText) }
