package server

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scaleshim/scaleshim/proto/debug"
)

// maxShortfalls, which the groups share, keep a report inside a gRPC reply.
const maxShortfalls = 20_000

func (d *debugger) Report(context.Context, *debug.ReportRequest) (*debug.ReportResponse, error) {
	since, groups := d.fleet.Report()
	response := &debug.ReportResponse{Since: timestamp(since), Until: timestamp(time.Now()), ReadOnly: d.fleet.Overview().ReadOnly}
	for _, g := range groups {
		group := &debug.GroupReport{Id: g.ID, Asked: size(g.Asked), Delivered: size(g.Delivered)}
		if g.Delivered > 0 {
			group.MedianTimeToNode, group.WorstTimeToNode = seconds(g.MedianWait), seconds(g.WorstWait)
		}
		for _, code := range slices.Sorted(maps.Keys(g.Failures)) {
			group.Failures = append(group.Failures, &debug.FailureCount{Code: code, Count: size(g.Failures[code])})
		}
		for _, reason := range slices.Sorted(maps.Keys(g.Blocked)) {
			if lasted := seconds(g.Blocked[reason]); lasted.GetSeconds() > 0 {
				group.CouldNotGrow = append(group.CouldNotGrow, &debug.Blocked{Reason: string(reason), Lasted: lasted})
			}
		}
		for _, s := range g.Shortfalls[max(0, len(g.Shortfalls)-maxShortfalls/len(groups)):] {
			shortfall := &debug.Shortfall{Time: timestamp(s.At), Code: s.Code, Count: size(s.Count), Ongoing: s.Ongoing}
			if s.Seen {
				shortfall.Lasted = seconds(s.Lasted)
			}
			group.Shortfalls = append(group.Shortfalls, shortfall)
		}
		response.Groups = append(response.Groups, group)
	}
	return response, nil
}

func seconds(d time.Duration) *durationpb.Duration { return durationpb.New(d.Round(time.Second)) }
