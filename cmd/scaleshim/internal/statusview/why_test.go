package statusview_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/statusview"
	"github.com/scaleshim/scaleshim/proto/debug"
)

func TestWhyHasALineForEachGroup(t *testing.T) {
	got := statusview.Why(&debug.WhyResponse{
		Namespace: "ml", Name: "train", NotJudged: []string{"volumes", "host ports"}, UsedAndNotJudged: []string{"volumes"},
		Groups: []*debug.GroupFit{
			{Id: "gpu", Fits: "yes", CannotGrow: "backed-off", Failure: &debug.Failure{Code: "SoldOut", Message: "none\nleft", Age: durationpb.New(time.Minute)}},
			{Id: "web", Fits: "no", Misfits: []string{"label: \x1b[2J", "taint: b"}},
			{Id: "new", Fits: "unknown", CannotGrow: "no-template"},
		},
	})
	const want = `ml/train: no group that it fits can grow.

GROUP  FITS     CAN GROW         DETAILS
gpu    yes      no: backed-off   SoldOut 1m0s ago: none left
web    no       yes              label: �[2J; taint: b
new    unknown  no: no-template  the group has no node template

Not judged: volumes, host ports.
This pod has volumes, which may keep it off a group that it fits.
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAHaltedAutoscalerComesFirst(t *testing.T) {
	health := &debug.ClusterHealth{Halted: true, Nodes: 9, Unready: 5}
	for _, text := range []string{statusview.Table(&debug.StatusResponse{ClusterHealth: health}), statusview.Why(&debug.WhyResponse{ClusterHealth: health})} {
		if first, _, _ := strings.Cut(text, "\n"); !strings.Contains(first, "stopped all scaling, since 5 of 9 Nodes are unready") {
			t.Errorf("the first line is %q", first)
		}
	}
}
