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
