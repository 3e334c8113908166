package fleet

import (
	"errors"
	"log/slog"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

// writeKind is why the cloud is written to, in logs and metrics.
type writeKind string

const (
	writeIncrease writeKind = "increase"
	writeLower    writeKind = "lower"
	writeRepair   writeKind = "repair"
	writeDelete   writeKind = "delete"
)

// logWrite gives each write to the cloud its one line. details are slog's pairs.
func (g *group) logWrite(kind writeKind, err error, details ...any) {
	outcome := "ok"
	switch {
	case errors.Is(err, cloud.ErrAmbiguous):
		outcome = "unknown"
	case err != nil:
		outcome = "failed"
	}
	g.fleet.metrics.writes.WithLabelValues(g.id, string(kind), outcome).Inc()
	log := g.log.With("kind", string(kind), "outcome", outcome).With(details...)
	if err != nil {
		log.Warn("cloud write", "error", brief(err))
	} else {
		log.Info("cloud write")
	}
}

// report logs and counts one event of the ledger.
func (g *group) report(event placeholder.Event) {
	m, log := g.fleet.metrics, g.log
	if event.Machine != "" {
		log = log.With("machine", event.Machine)
	}
	if f := event.Failure; f != nil {
		log = log.With("code", f.Code, "reason", f.Message, slog.Bool("outOfResources", f.Class == cloud.OutOfResources))
	}
	switch event.Kind {
	case placeholder.LaunchFailed, placeholder.TimedOut:
		m.failures.WithLabelValues(g.id, m.codeLabel(event.Failure.Code)).Inc()
		log.Warn("capacity failed", "count", event.Count)
	case placeholder.Registered:
		m.registration.WithLabelValues(g.id).Observe(event.Took.Seconds())
		log.Debug("machine registered", "took", event.Took)
	case placeholder.Adopted:
		m.adoptions.WithLabelValues(g.id).Add(float64(event.Count))
	case placeholder.BackoffOwed:
		m.owedBackoffs.WithLabelValues(g.id).Inc()
		log.Warn("increase refused, so that the autoscaler backs off")
	case placeholder.Repaired:
		m.repairs.WithLabelValues(g.id).Inc()
	}
}
