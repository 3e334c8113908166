package doctor_test

import (
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/doctor"
	"github.com/scaleshim/scaleshim/proto/debug"
)

func TestTheServersReasonsAreReported(t *testing.T) {
	report := doctor.Report{Groups: make([]doctor.Group, 2)}
	report.Groups[0].ID, report.Groups[1].ID = "a", "b"
	report.AddServer(&debug.StatusResponse{Groups: []*debug.Group{{Id: "a"}, {Id: "b", CannotGrow: "backed-off"}, {Id: "c", CannotGrow: "denied"}}})
	if _, b, _ := strings.Cut(report.String(), "Group b"); report.Count(cloud.Warning) != 1 || !strings.Contains(b, "cannot grow: the autoscaler is backed off") {
		t.Errorf("the report is:\n%s", report)
	}
}
