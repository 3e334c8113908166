package statusview

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scaleshim/scaleshim/proto/debug"
)

func TestNotesGoByTheServersClock(t *testing.T) {
	at := func(minute int) *timestamppb.Timestamp {
		return timestamppb.New(time.Date(2020, 1, 2, 3, minute, 0, 0, time.UTC))
	}
	got := Table(&debug.StatusResponse{Time: at(30), AutoscalerLastCall: at(29), Groups: []*debug.Group{{
		Id: "a", MaxSize: 1, FailingSince: at(10), FailureCount: 3, EstimatedBackoffEnd: at(45), Parks: true, Parked: 2, Starting: 1,
		FailedWrites: []*debug.Event{{Time: at(28), Message: "delete a machine: failed: permission denied", Machine: "i-1"}},
	}}})
	for _, want := range []string{
		"the autoscaler last called 1m0s ago",
		"a: failing since 2020-01-02T03:10:00Z (for 20m0s), with 3 failures",
		"until about 2020-01-02T03:45:00Z, in 15m0s (an estimate", "restart the autoscaler",
		"2m0s ago: delete a machine: failed: permission denied [i-1]",
		"a: scale-down parks machines: 2 parked outside the target, and 1 starting",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}

func TestErrorsComeFirstAndLikeNotesAreMerged(t *testing.T) {
	status := &debug.StatusResponse{Time: timestamppb.Now(), LeftOut: []*debug.LeftOut{{Id: "gone", Reason: "it is missing"}}}
	status.AutoscalerLastCall = status.GetTime()
	for _, id := range strings.Fields("a b c d e f g") {
		status.Groups = append(status.Groups, &debug.Group{Id: id, Findings: []*debug.Finding{
			{Severity: "info", Problem: "reservations are unknown"}, {Severity: "warning", Problem: "no disk"},
		}})
	}
	last := status.GetGroups()[6]
	last.CannotGrow, last.Paused = "paused", "all"
	last.Findings = append(last.Findings, &debug.Finding{Severity: "error", Problem: "broken\x1b[2J"})

	table, notes, _ := strings.Cut(Table(status), "\n\n")
	want := `gone: left out: it is missing
g: error: broken�[2J
a, b, c, d, e and 2 more: warning: no disk
the autoscaler last called 0s ago
g: paused by the tag scaleshim-pause: all
1 hint not shown: see scaleshim doctor --from-server, or -o json
`
	if notes != want {
		t.Errorf("the notes are:\n%swant:\n%s", notes, want)
	}
	if strings.Count(table, " yes ") != 6 || !strings.Contains(table, "no: paused") || !strings.Contains(table, "no: left-out") {
		t.Errorf("the table is:\n%s", table)
	}
}

func TestAStandbySaysSoFirst(t *testing.T) {
	got := Table(&debug.StatusResponse{Time: timestamppb.Now(), Groups: []*debug.Group{{Id: "a", FailingSince: timestamppb.Now(), FailureCount: 1}}})
	if !strings.HasPrefix(got, "This looks like a standby") || !strings.Contains(got, "1 failure (this may be over") {
		t.Errorf("the status is:\n%s", got)
	}
}
