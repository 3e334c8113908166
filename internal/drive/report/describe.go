package report

import (
	"fmt"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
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
func Describe(e news.Event) (Category, string) {
	caller := "the autoscaler"
	if e.ByTool {
		caller = "a caller other than the autoscaler"
	}
	switch e.Kind {
	case news.Requested:
		return CategoryRequest, fmt.Sprintf("%s asked to %s", caller, e.Reason)
	case news.Refused:
		return CategoryTold, fmt.Sprintf("%s was refused: %s", caller, text.Brief(e.Err))
	case news.Told:
		return CategoryTold, "the autoscaler was shown " + text.Count(e.Count, "failed instance")
	case news.Wrote:
		return CategoryWrite, describeWrite(e)
	case news.CapacityFailed:
		if e.FromRecord {
			return CategoryFailure, "a launch failed"
		}
		return CategoryFailure, text.Count(e.Count, "machine") + " did not arrive"
	case news.Registered:
		return CategoryCapacity, fmt.Sprintf("a machine joined the cluster, %s after its launch", e.Took.Round(time.Second))
	case news.IncreaseMet:
		return CategoryCapacity, fmt.Sprintf("no write was needed: the cloud is already working on %s", text.Count(e.Write.Delta, "machine"))
	case news.Released:
		return CategoryCapacity, "the target fell by " + text.Count(e.Count, "placeholder")
	case news.LoweringDeferred:
		return CategoryCapacity, "the cloud's size is not lowered until an autoscaler calls again"
	case news.DeleteDeferred:
		return CategoryCapacity, "a delete was answered OK, and waits until the cloud has finished replacing machines"
	case news.DeleteCalledOff:
		return CategoryCapacity, "a delete was called off, since the Node has lost the autoscaler's taint"
	case news.ResizedByOthers:
		return CategoryCloud, fmt.Sprintf("someone else changed the size from %d to %d", e.Write.From, e.Write.To)
	case news.MachineWent:
		return CategoryCloud, "a machine went, and scaleshim had not deleted it"
	case news.Recorded:
		return CategoryCloud, e.Reason
	case news.ReadFailed:
		return CategoryFinding, "the group cannot be read: " + text.Brief(e.Err)
	case news.NodesUnread:
		return CategoryFinding, "the group's Nodes cannot be read: " + text.Brief(e.Err)
	case news.Found:
		return CategoryFinding, e.Finding.Severity.String() + ": " + e.Finding.Problem
	case news.GroupLeftOut:
		return CategoryFinding, "the group is left out: " + e.Reason
	case news.GroupDropped:
		return CategoryFinding, "the group is no longer served"
	}
	// Adopted, BackoffOwed and Repaired each come with one of the events above.
	return "", ""
}

func describeWrite(e news.Event) string {
	var what string
	switch w := e.Write; w.Kind {
	case news.WriteDelete, news.WritePark, news.WriteStart:
		what = string(w.Kind) + " a machine"
	case news.WriteDeleteNode:
		what = "delete the Node of a parked machine"
	case news.WriteProtect, news.WriteUnprotect:
		what = fmt.Sprintf("%s %s", w.Kind, text.Count(e.Count, "machine"))
	default:
		what = fmt.Sprintf("%s the size from %d to %d", w.Kind, w.From, w.To)
	}
	if e.Write.Reason != "" {
		what += " (" + e.Write.Reason + ")"
	}
	if e.Err != nil {
		return fmt.Sprintf("%s: %s: %s", what, e.Outcome(), text.Brief(e.Err))
	}
	return what + ": ok"
}
