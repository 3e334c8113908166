package report

import (
	"context"
	"log/slog"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

var findingLevels = [...]slog.Level{cloud.Info: slog.LevelInfo, cloud.Warning: slog.LevelWarn, cloud.Error: slog.LevelError}

// logEvent gives an event its line, if it has one. docs/metrics.md lists them.
func logEvent(log *slog.Logger, e news.Event) {
	if e.Group != "" {
		log = log.With("group", e.Group)
	}
	if e.Kind == news.Wrote {
		log = log.With("kind", string(e.Write.Kind), "outcome", e.Outcome())
	}
	if e.Machine != "" {
		log = log.With("machine", e.Machine)
	}
	if f := e.Failure; f != nil {
		log = log.With("code", f.Code, "reason", f.Message, "outOfResources", f.Class == cloud.OutOfResources)
	}
	switch e.Kind {
	case news.CapacityFailed:
		log.Warn("capacity failed", "count", e.Count)
	case news.Told:
		log.Info("the autoscaler is shown failed instances", "count", e.Count)
	case news.Registered:
		log.Debug("machine registered", "took", e.Took)
	case news.BackoffOwed:
		log.Warn("increase refused, so that the autoscaler backs off")
	case news.Wrote:
		logWrite(log, e)
	case news.IncreaseMet:
		log.Info("increase met by capacity in flight", "delta", e.Write.Delta, "adopted", e.Write.Adopted, "reused", e.Write.Reused)
	case news.Released:
		if e.Write.Delta != 0 {
			log = log.With("asked", -e.Write.Delta)
		}
		log.Info("placeholders released", "count", e.Count, "reason", e.Reason)
	case news.LoweringDeferred:
		log.Warn("the cloud's size is not lowered until an autoscaler calls again")
	case news.DeleteDeferred:
		log.Info("delete waits for a replacement")
	case news.DeleteCalledOff:
		log.Warn("delete called off, since the Node has lost its taint")
	case news.ReadFailed:
		log.Warn("cannot read the group; serving its last good state", "error", text.Brief(e.Err))
	case news.NodesUnread:
		log.Warn("cannot read the group's Nodes", "error", text.Brief(e.Err))
	case news.Found:
		log.Log(context.Background(), findingLevels[e.Finding.Severity], "finding",
			"problem", text.Clip(e.Finding.Problem, text.MaxMessage), "remedy", e.Finding.Remedy)
	case news.GroupLeftOut:
		log.Warn("the group is left out", "reason", e.Reason)
	case news.GroupDropped:
		log.Warn("the group is no longer served")
	}
}

func logWrite(log *slog.Logger, e news.Event) {
	switch w := e.Write; w.Kind {
	case news.WriteIncrease:
		log = log.With("delta", w.Delta, "from", w.From, "to", w.To, "adopted", w.Adopted, "reused", w.Reused)
	case news.WriteDelete:
		log = log.With("reason", w.Reason, "keepSize", w.KeepSize)
	case news.WritePark, news.WriteStart:
		log = log.With("reason", w.Reason)
	case news.WriteDeleteNode:
		log = log.With("node", w.Reason)
	case news.WriteProtect, news.WriteUnprotect:
		log = log.With("count", e.Count)
	default:
		log = log.With("from", w.From, "to", w.To, "reason", w.Reason)
	}
	if e.Err != nil {
		log.Warn("cloud write", "error", text.Brief(e.Err))
	} else {
		log.Info("cloud write")
	}
}
