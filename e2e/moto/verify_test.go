package moto

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/internal/backend/sandbox"
	"github.com/scaleshim/scaleshim/internal/backend/verify"
)

func (a account) testVerify(t *testing.T) {
	const id = "sandbox"
	a.group(t, id, groupInput{LaunchTemplate: a.template(t, id, false, "m5.large")}, map[string]string{sandbox.Tag: ""})
	backend := must(asg.New(t.Context(), asg.Options{Nodes: []string{"0:2:" + id}}))(t)
	var cost string
	// moto acts within the call, so there is nothing to wait for.
	timing := verify.Timing{Lag: 100 * time.Millisecond, Pick: 100 * time.Millisecond, Poll: 50 * time.Millisecond, Step: time.Minute}
	report := must(verify.Run(t.Context(), backend.(sandbox.Backend), verify.Options{
		Group: id, Timing: timing, Progress: func(step string) { t.Log(step) },
		Confirm: func(_ context.Context, text string) error { cost = text; return nil },
	}))(t)
	if text := report.String(); strings.Count(text, "allowed") != 3 || strings.Count(text, "holds") != 4 || !strings.Contains(cost, "m5.large") {
		t.Errorf("after %q, the report is:\n%s", cost, text)
	}
	if group := a.describe(t, id); *group.DesiredCapacity != 0 || len(group.Instances) > 0 {
		t.Errorf("the group has the size %d and %d instances", *group.DesiredCapacity, len(group.Instances))
	}
}
