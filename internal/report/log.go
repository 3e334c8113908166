package report

import (
	"context"
	"log/slog"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/text"
)

var findingLevels = [...]slog.Level{cloud.Info: slog.LevelInfo, cloud.Warning: slog.LevelWarn, cloud.Error: slog.LevelError}

// logEvent gives an event its line, if it has one. docs/metrics.md lists them.
func logEvent(log *slog.Logger, e Event) {
	if e.Group != "" {
		log = log.With("group", e.Group)
	}
	if e.Kind == Wrote {
		log = log.With("kind", string(e.Write.Kind), "outcome", e.Outcome())
	}
	if e.Machine != "" {
		log = log.With("machine", e.Machine)
	}
	if f := e.Failure; f != nil {
		log = log.With("code", f.Code, "reason", f.Message, "outOfResources", f.Class == cloud.OutOfResources)
	}
	switch e.Kind {
	case CapacityFailed:
		log.Warn("capacity failed", "count", e.Count)
	case Told:
		log.Info("the autoscaler is shown failed instances", "count", e.Count)
	case Registered:
		log.Debug("machine registered", "took", e.Took)
	case BackoffOwed:
		log.Warn("increase refused, so that the autoscaler backs off")
	case Wrote:
		logWrite(log, e)
	case IncreaseMet:
		log.Info("increase met by capacity in flight", "delta", e.Write.Delta, "adopted", e.Write.Adopted, "reused", e.Write.Reused)
	case Released:
		if e.Write.Delta != 0 {
			log = log.With("asked", -e.Write.Delta)
		}
		log.Info("placeholders released", "count", e.Count, "reason", e.Reason)
	case LoweringDeferred:
		log.Warn("the cloud's size is not lowered until an autoscaler calls again")
	case ReadFailed:
		log.Warn("cannot read the group; serving its last good state", "error", Brief(e.Err))
	case NodesUnread:
		log.Warn("cannot read the group's Nodes", "error", Brief(e.Err))
	case Found:
		log.Log(context.Background(), findingLevels[e.Finding.Severity], "finding",
			"problem", text.Clip(e.Finding.Problem, MaxText), "remedy", e.Finding.Remedy)
	case GroupLeftOut:
		log.Warn("the group is left out", "reason", e.Reason)
	case GroupDropped:
		log.Warn("the group is no longer served")
	}
}

func logWrite(log *slog.Logger, e Event) {
	switch w := e.Write; w.Kind {
	case WriteIncrease:
		log = log.With("delta", w.Delta, "from", w.From, "to", w.To, "adopted", w.Adopted, "reused", w.Reused)
	case WriteDelete:
		log = log.With("reason", w.Reason, "keepSize", w.KeepSize)
	case WritePark, WriteStart:
		log = log.With("reason", w.Reason)
	case WriteDeleteNode:
		log = log.With("node", w.Reason)
	case WriteProtect, WriteUnprotect:
		log = log.With("count", e.Count)
	default:
		log = log.With("from", w.From, "to", w.To, "reason", w.Reason)
	}
	if e.Err != nil {
		log.Warn("cloud write", "error", Brief(e.Err))
	} else {
		log.Info("cloud write")
	}
}
