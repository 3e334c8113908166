// Package report is the one consumer of events. It makes the log, the counters and the history
// from them. No decision depends on it.
package report

import (
	"log/slog"

	"github.com/scaleshim/scaleshim/internal/core/news"
)

// Reporter is safe for concurrent use.
type Reporter struct {
	*Counters
	log     *slog.Logger
	history *history
}

// New returns a Reporter that has heard of nothing.
func New(log *slog.Logger) *Reporter {
	return &Reporter{Counters: newCounters(), log: log, history: newHistory()}
}

// Publish may wait for a slow log, so it is called with no lock held.
func (r *Reporter) Publish(events ...news.Event) {
	for _, event := range events {
		r.history.add(event)
		if !event.Past {
			r.count(event)
			logEvent(r.log, event)
		}
	}
}

// History also reports whether the group, if one is named, has any event. The caller must not
// change the events.
func (r *Reporter) History(q HistoryQuery) (page HistoryPage, known bool) { return r.history.page(q) }
