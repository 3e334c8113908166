package server

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scaleshim/scaleshim/internal/fleet"
	"github.com/scaleshim/scaleshim/internal/text"
	"github.com/scaleshim/scaleshim/proto/debug"
)

func (d *debugger) Events(_ context.Context, request *debug.EventsRequest) (*debug.EventsResponse, error) {
	query := fleet.HistoryQuery{
		Group: request.GetId(), After: fleet.Cursor{Process: request.GetAfter().GetProcess(), Serial: request.GetAfter().GetSerial()},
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
		response.Events = append(response.Events, describeEntry(entry, maxErrorText))
	}
	return response, nil
}

func describeEntry(entry *fleet.Entry, textBytes int) *debug.Event {
	event := &debug.Event{
		Time: timestamp(entry.At), Group: entry.Group, Kind: string(entry.Kind), Message: text.Clip(entry.Message, textBytes),
		Machine: text.Clip(entry.Machine, maxEcho), Count: size(entry.Count), Failure: describeFailure(entry.Failure, textBytes),
		FromCloudRecord: entry.FromRecord,
	}
	if w := entry.Write; w != nil {
		event.Write = &debug.Write{Kind: string(w.Kind), Outcome: w.Outcome, From: size(w.From), To: size(w.To)}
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
