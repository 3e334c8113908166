package e2e

import (
	"regexp"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim/camodel"
)

// The autoscaler is observed through its log, which has its decisions in order
// and to the microsecond. Nothing stands between it and the shim.
var (
	logHeader = regexp.MustCompile(`^[IWEF](\d{4} [\d:.]+) +\d+ \S+\] "?(.*)`)
	logEvents = []struct {
		kind    camodel.Kind
		pattern *regexp.Regexp
	}{
		{camodel.LoopStarted, regexp.MustCompile(`^` + cluster.LoopStart)},
		{camodel.Asked, regexp.MustCompile(`^Scale-up: setting group (?P<group>\S+) size to (?P<text>\d+)`)},
		{camodel.BackedOff, regexp.MustCompile(`^Disabling scale-up for node group (?P<group>\S+) .*errorCode=(?P<text>.*)`)},
		{camodel.ScaledDown, regexp.MustCompile(`^Scale-down: removing (?:empty )?node "?(?P<text>[\w.-]+)`)},
		{camodel.Told, regexp.MustCompile(`^Event\(.*\): type: '\w+' reason: '(?:ScaleUpFailed|ScaleUpTimedOut|FailedToScaleUpGroup|DeleteUnregistered\w*|ScaleDownFailed)' (?P<text>.*)`)},
		{camodel.LoopAborted, regexp.MustCompile(`^(?P<text>(?:Failed to (?:refresh cloud provider|update cluster state|fix node group sizes|get node infos|recompute template)|Some node group target size was fixed|Cluster is not ready for autoscaling).*)`)},
	}
)

// parseLogLine reads a line that was logged in UTC, shortly before now.
func parseLogLine(line string, now time.Time) (camodel.Event, bool) {
	header := logHeader.FindStringSubmatch(line)
	if header == nil {
		return camodel.Event{}, false
	}
	at, err := time.Parse("0102 15:04:05.000000", header[1])
	if err != nil {
		return camodel.Event{}, false
	}
	// The log leaves out the year.
	year := now.UTC().Year()
	if at.Month() > now.UTC().Month() {
		year--
	}
	for _, known := range logEvents {
		match := known.pattern.FindStringSubmatch(header[2])
		if match == nil {
			continue
		}
		part := func(name string) string {
			if i := known.pattern.SubexpIndex(name); i >= 0 {
				return match[i]
			}
			return ""
		}
		return camodel.Event{At: at.AddDate(year, 0, 0), Kind: known.kind, Group: part("group"), Text: part("text")}, true
	}
	return camodel.Event{}, false
}

func TestParseLogLine(t *testing.T) {
	const header = "W1231 23:59:59.250000    4711 file.go:12] "
	logged := time.Date(2030, 12, 31, 23, 59, 59, 250e6, time.UTC)
	for message, want := range map[string]camodel.Event{
		"Starting main loop":                      {Kind: camodel.LoopStarted},
		"Scale-up: setting group first size to 3": {Kind: camodel.Asked, Group: "first", Text: "3"},
		"Disabling scale-up for node group first until later; errorClass=Other; errorCode=Code": {Kind: camodel.BackedOff, Group: "first", Text: "Code"},
		`Scale-down: removing empty node "first-3"`:                                             {Kind: camodel.ScaledDown, Text: "first-3"},
		"Event(...): type: 'Warning' reason: 'ScaleUpFailed' sold out":                          {Kind: camodel.Told, Text: "sold out"},
		"Failed to fix node group sizes: no":                                                    {Kind: camodel.LoopAborted, Text: "Failed to fix node group sizes: no"},
	} {
		want.At = logged
		if got, ok := parseLogLine(header+message, logged.Add(time.Second)); !ok || got != want {
			t.Errorf("%s: got %+v, want %+v", message, got, want)
		}
	}
	// The event that repeats a request must not count as a second one.
	if got, ok := parseLogLine(header+"Event(...): type: 'Normal' reason: 'ScaledUpGroup' Scale-up: setting group first size to 3", logged); ok {
		t.Errorf("got %+v, want no event", got)
	}
}
