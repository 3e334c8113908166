package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/statusview"
	"github.com/scaleshim/scaleshim/internal/core/clock"
	"github.com/scaleshim/scaleshim/proto/debug"
)

func newEvents() *cobra.Command {
	var (
		client        statusClient
		since         string
		output, watch = "table", false
	)
	cmd := &cobra.Command{
		Use:   "events [GROUP]",
		Short: "Show what has happened to the groups",
		Long: `Ask a running scaleshim for its history: requests, writes, failures, and what the
autoscaler was told. It keeps the last few thousand events. After a restart, it has
what the cloud remembers of the last day.`,
		Example: `  scaleshim events --since=12h
  scaleshim events workers --watch
  kubectl -n kube-system exec deploy/cluster-autoscaler -c scaleshim -- scaleshim events -o json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: client.completeGroup,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			view := eventsView{fetch: client.events, notes: cmd.ErrOrStderr(), json: output == "json", watching: watch}
			if len(args) > 0 {
				view.request.Id = args[0]
			}
			if cmd.Flags().Changed("since") {
				if view.request.Since, err = parseSince(since); err != nil {
					return err
				}
			}
			return show(cmd, watch, view.render)
		},
	}
	cmd.Flags().StringVar(&since, "since", "", "leave out events from before `WHEN`: an age such as 90m, or an RFC 3339 time")
	addChoice(cmd, &output, "output", "o", "the form of the output", "table", "json")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "go on printing new events; JSON then takes one line for each batch")
	client.addTo(cmd)
	return cmd
}

func parseSince(text string) (*timestamppb.Timestamp, error) {
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return timestamppb.New(time.Now().Add(-age)), nil
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return timestamppb.New(at), nil
	}
	return nil, fmt.Errorf("--since is %q, and must be an age such as 90m or 48h, or a time such as 2026-01-31T22:00:00Z", text)
}

type eventsView struct {
	fetch          func(context.Context, *debug.EventsRequest) (*debug.EventsResponse, error)
	notes          io.Writer
	json, watching bool

	request debug.EventsRequest
	table   statusview.EventTable
	// newest is the time of the newest event so far, and shownUntil what that was when the
	// server last restarted.
	newest, shownUntil time.Time
}

// render returns the events that it has not returned before.
func (v *eventsView) render(ctx context.Context) (string, error) {
	reply, err := v.fetch(ctx, &v.request)
	if err != nil {
		return "", err
	}
	first := v.request.GetAfter() == nil
	switch {
	case first && reply.GetDroppedUntil() != nil:
		fmt.Fprintf(v.notes, "Some events up to %s are no longer kept.\n", reply.GetDroppedUntil().AsTime().Format(time.RFC3339))
	case !first && reply.GetCursor().GetProcess() != v.request.GetAfter().GetProcess():
		fmt.Fprintln(v.notes, "scaleshim has restarted.")
		v.shownUntil = v.newest
	}
	v.request.After = reply.GetCursor()
	// A restarted server reads the cloud's record again.
	reply.Events = slices.DeleteFunc(reply.GetEvents(), func(e *debug.Event) bool { return !e.GetTime().AsTime().After(v.shownUntil) })
	for _, event := range reply.GetEvents() {
		v.newest = clock.Later(v.newest, event.GetTime().AsTime())
	}
	switch none := len(reply.GetEvents()) == 0; {
	case none && v.watching:
		return "", nil
	case v.json:
		return statusview.JSON(reply, v.watching)
	case none:
		return "No events.\n", nil
	}
	return v.table.Rows(reply.GetEvents()), nil
}
