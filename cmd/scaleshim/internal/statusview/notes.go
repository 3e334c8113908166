package statusview

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/internal/text"
	"github.com/scaleshim/scaleshim/proto/debug"
)

// notes says in words what the numbers do not.
func notes(status *debug.StatusResponse) []string {
	// Ages are by the server's clock, so that they hold through a port-forward.
	now := status.GetTime().AsTime()
	var lines []string
	switch called := status.GetAutoscalerLastCall(); {
	case status.GetReadOnly():
		lines = append(lines, "read-only: this scaleshim watches, and changes nothing")
	case called != nil:
		lines = append(lines, fmt.Sprintf("the autoscaler last called %s ago", age(called, now)))
	case status.GetTime() != nil:
		lines = append(lines, "no autoscaler has called since scaleshim started; that is normal on a standby replica")
	}
	lines = append(lines, findings(status.GetFindings())...)
	if reason := status.GetListError(); reason != "" {
		lines = append(lines, "the groups cannot be listed: "+reason)
	}
	for _, group := range status.GetGroups() {
		for _, note := range groupNotes(group, now) {
			lines = append(lines, group.GetId()+": "+note)
		}
	}
	for _, group := range status.GetLeftOut() {
		lines = append(lines, group.GetId()+": left out: "+group.GetReason())
	}
	for i, line := range lines {
		lines[i] = terminal.Line(line)
	}
	return lines
}

func groupNotes(group *debug.Group, now time.Time) []string {
	var notes []string
	if since := group.GetFailingSince(); since != nil {
		notes = append(notes, fmt.Sprintf("failing since %s (for %s), with %s",
			instant(since), age(since, now), text.Count(int(group.GetFailureCount()), "failure")))
	}
	if failure := group.GetLastFailure(); failure != nil {
		notes = append(notes, fmt.Sprintf("last failure %s ago: %s", duration(failure.GetAge()), failure.GetMessage()))
	}
	if end := group.GetEstimatedBackoffEnd(); end != nil {
		notes = append(notes, fmt.Sprintf("the autoscaler is backed off until about %s, in %s (an estimate, from its default flags); "+
			"to end that early, fix the cause and restart the autoscaler", instant(end), -age(end, now)))
	}
	for _, write := range group.GetFailedWrites() {
		notes = append(notes, fmt.Sprintf("a write did not succeed %s ago: %s", age(write.GetTime(), now), sentence(write)))
	}
	if group.GetTarget() >= group.GetMaxSize() {
		notes = append(notes, "at its maximum size, so it cannot grow")
	}
	if group.GetOwesBackoff() {
		notes = append(notes, "its next increase will be refused, so that the autoscaler backs off")
	}
	if group.GetParks() {
		notes = append(notes, fmt.Sprintf("scale-down parks machines: %d parked outside the target, and %d starting", group.GetParked(), group.GetStarting()))
	}
	if n := group.GetWrittenOff(); n > 0 {
		notes = append(notes, fmt.Sprintf("%d of the cloud's desired size of %d is written off: the autoscaler no longer waits for it", n, group.GetDesired()))
	}
	return append(notes, findings(group.GetFindings())...)
}

func age(t *timestamppb.Timestamp, now time.Time) time.Duration {
	return now.Sub(t.AsTime()).Round(time.Second)
}

func instant(t *timestamppb.Timestamp) string { return t.AsTime().Format(time.RFC3339) }

func findings(findings []*debug.Finding) (notes []string) {
	for _, finding := range findings {
		note := finding.GetSeverity() + ": " + finding.GetProblem()
		if remedy := finding.GetRemedy(); remedy != "" {
			note += " (to fix it: " + remedy + ")"
		}
		notes = append(notes, note)
	}
	return notes
}
