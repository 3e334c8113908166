package server

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/drive/report"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/proto/debug"
)

func (d *debugger) Events(_ context.Context, request *debug.EventsRequest) (*debug.EventsResponse, error) {
	query := report.HistoryQuery{
		Group: request.GetId(), After: report.Cursor{Process: request.GetAfter().GetProcess(), Serial: request.GetAfter().GetSerial()},
	}
	if since := request.GetSince(); since != nil {
		if !since.IsValid() {
			return nil, statusOf(invalid("since is not a valid time"))
		}
		query.Since = since.AsTime()
	}
	page, err := d.fleet.History(query)
	if err != nil {
		return nil, groupStatus("listing the events of", query.Group, err)
	}
	response := &debug.EventsResponse{
		Cursor: &debug.Cursor{Process: page.Next.Process, Serial: page.Next.Serial}, More: page.More, DroppedUntil: timestamp(page.DroppedUntil),
	}
	for _, entry := range page.Entries {
		response.Events = append(response.Events, describeEvent(entry.Event, maxErrorText))
	}
	return response, nil
}

func describeEvent(e news.Event, textBytes int) *debug.Event {
	category, message := report.Describe(e)
	event := &debug.Event{
		Time: timestamp(e.At), Group: e.Group, Kind: string(category), Message: text.Clip(message, textBytes),
		Machine: text.Clip(e.Machine, maxEcho), Count: size(e.Count), Failure: describeFailure(e.Failure, textBytes),
		FromCloudRecord: e.FromRecord,
	}
	if w := e.Write; e.Kind == news.Wrote {
		event.Write = &debug.Write{Kind: string(w.Kind), Outcome: e.Outcome(), From: size(w.From), To: size(w.To)}
	}
	return event
}

// timestamp leaves the zero time unset.
func timestamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}
