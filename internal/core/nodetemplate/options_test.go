package nodetemplate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
)

func TestEveryOptionIsRead(t *testing.T) {
	got, findings := nodetemplate.ParseOptions([]cloud.Tag{
		tag(cloud.OptionTag, "scaledownutilizationthreshold", "0.4"),
		tag(cloud.OptionTag, "scaleDownGpuUtilizationThreshold", " 0.1 "),
		tag(cloud.OptionTag, "scaledownunneededtime", "5M"),
		tag(cloud.OptionTag, "scaledownunreadytime", "1h"),
		tag(cloud.OptionTag, "maxnodeprovisiontime", "20m0s"),
		tag(cloud.OptionTag, "ignoredaemonsetsutilization", "True"),
		tag(cloud.LabelTag, "scaledownunneededtime", "not an option"),
	})
	want := nodetemplate.Options{
		UtilizationThreshold: new(0.4), GPUUtilizationThreshold: new(0.1), IgnoreDaemonSetsUtilization: new(true),
		UnneededTime: new(5 * time.Minute), UnreadyTime: new(time.Hour), ProvisionTime: new(20 * time.Minute),
	}
	if diff := cmp.Diff(want, got); diff != "" || len(findings) > 0 {
		t.Error(diff, findings)
	}
}

func TestABadOptionIsLeftOutWithAFinding(t *testing.T) {
	for _, c := range []struct{ name, value, cause string }{
		{"scaledownutilizationthreshold", "50", "from 0 to 1"},
		{"scaledownutilizationthreshold", "NaN", "from 0 to 1"},
		{"scaledownunneededtime", "10", "not a duration"},
		{"maxnodeprovisiontime", "0s", "would fail every machine"},
		{"ignoredaemonsetsutilization", "maybe", "neither true nor false"},
		{"maxnodestartuptime", "5m", "no field"},
		{"colour", "red", "no option"},
	} {
		got, findings := nodetemplate.ParseOptions([]cloud.Tag{tag(cloud.OptionTag, c.name, c.value)})
		if got != (nodetemplate.Options{}) || len(findings) != 1 || !strings.Contains(findings[0].Problem, c.cause) {
			t.Errorf("%s=%s gives %+v and %+v, want only a finding with %q", c.name, c.value, got, findings, c.cause)
		}
	}
}

func TestOnlyALongerProvisionTimeNeedsAReply(t *testing.T) {
	for own, want := range map[time.Duration]bool{5 * time.Minute: false, 15 * time.Minute: false, 20 * time.Minute: true} {
		if got := (nodetemplate.Options{ProvisionTime: &own}).NeedReply(15 * time.Minute); got != want {
			t.Errorf("%s needs a reply: %t, want %t", own, got, want)
		}
	}
}
