package statusview

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scaleshim/scaleshim/proto/debug"
)

func TestTheReportSaysItsPeriod(t *testing.T) {
	start, minute := time.Date(2020, 1, 2, 3, 0, 0, 0, time.UTC), durationpb.New(time.Minute)
	report := &debug.ReportResponse{Since: timestamppb.New(start), Until: timestamppb.New(start.Add(time.Hour)), Groups: []*debug.GroupReport{
		{Id: "idle"},
		{
			Id: "a", Asked: 5, Delivered: 3, MedianTimeToNode: minute, WorstTimeToNode: minute,
			Failures: []*debug.FailureCount{{Code: "Quota", Count: 2}}, CouldNotGrow: []*debug.Blocked{{Reason: "paused", Lasted: minute}},
			Shortfalls: []*debug.Shortfall{
				{Time: timestamppb.New(start), Code: "Quota", Count: 1}, {Time: timestamppb.New(start), Code: "Quota", Count: 2, Lasted: minute, Ongoing: true},
			},
		},
	}}
	for readOnly, rows := range map[bool]string{
		false: "idle 0 0 - - - - a 5 3 1m0s 1m0s paused 1m0s Quota 2",
		true:  "a 2020-01-02T03:00:00Z Quota 1 not seen a 2020-01-02T03:00:00Z Quota 2 1m0s so far",
	} {
		report.ReadOnly = readOnly
		got := Report(report)
		if !strings.Contains(got, "to 2020-01-02T04:00:00Z (1h0m0s)") || !strings.HasSuffix(strings.Join(strings.Fields(got), " "), rows) {
			t.Errorf("want the rows %q in:\n%s", rows, got)
		}
	}
}
