package statusview

import (
	"fmt"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/proto/debug"
)

// notes says in words what the numbers do not.
func notes(status *debug.StatusResponse) []string {
	var lines []string
	if reason := status.GetListError(); reason != "" {
		lines = append(lines, "the groups cannot be listed: "+reason)
	}
	for _, group := range status.GetGroups() {
		for _, note := range groupNotes(group) {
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

func groupNotes(group *debug.Group) []string {
	var notes []string
	if failure := group.GetLastFailure(); failure != nil {
		notes = append(notes, fmt.Sprintf("%s ago: %s", duration(failure.GetAge()), failure.GetMessage()))
	}
	if group.GetTarget() >= group.GetMaxSize() {
		notes = append(notes, "at its maximum size, so it cannot grow")
	}
	if group.GetOwesBackoff() {
		notes = append(notes, "its next increase will be refused, so that the autoscaler backs off")
	}
	if n := group.GetWrittenOff(); n > 0 {
		notes = append(notes, fmt.Sprintf("%d of the cloud's desired size of %d is written off", n, group.GetDesired()))
	}
	for _, finding := range group.GetFindings() {
		note := finding.GetSeverity() + ": " + finding.GetProblem()
		if remedy := finding.GetRemedy(); remedy != "" {
			note += " (to fix it: " + remedy + ")"
		}
		notes = append(notes, note)
	}
	return notes
}
