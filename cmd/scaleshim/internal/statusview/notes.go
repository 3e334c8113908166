package statusview

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/proto/debug"
)

// rank orders the notes. A hint is only counted.
type rank int

const (
	fault rank = iota
	warning
	fact
	hint
)

// maxNames is how many groups a merged note names.
const maxNames = 5

// note is one line, about any number of groups.
type note struct {
	rank   rank
	text   string
	groups []string
}

type noteList []note

// add merges a note with one that says the same of other groups.
func (l *noteList) add(r rank, group, text string) {
	i := slices.IndexFunc(*l, func(n note) bool { return n.text == text })
	if i < 0 {
		i, *l = len(*l), append(*l, note{rank: r, text: text})
	}
	if n := &(*l)[i]; group != "" {
		n.groups = append(n.groups, group)
	}
}

func (n note) String() string {
	if len(n.groups) == 0 {
		return n.text
	}
	names := strings.Join(n.groups[:min(len(n.groups), maxNames)], ", ")
	if more := len(n.groups) - maxNames; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return names + ": " + n.text
}

// isStandby is also true of a leader whose autoscaler has yet to start.
func isStandby(status *debug.StatusResponse) bool {
	return !status.GetReadOnly() && status.GetTime() != nil && status.GetAutoscalerLastCall() == nil
}

// notes says in words what the numbers do not, the worst first.
func notes(status *debug.StatusResponse) (lines []string) {
	// Ages are by the server's clock, so that they hold through a port-forward.
	now := status.GetTime().AsTime()
	var all noteList
	switch called := status.GetAutoscalerLastCall(); {
	case status.GetReadOnly():
		all.add(fact, "", "read-only: this scaleshim watches, and changes nothing")
	case called != nil:
		all.add(fact, "", fmt.Sprintf("the autoscaler last called %s ago", age(called, now)))
	}
	if reason := status.GetListError(); reason != "" {
		all.add(fault, "", "the groups cannot be listed: "+reason)
	}
	all.addFindings("", status.GetFindings())
	for _, group := range status.GetLeftOut() {
		all.add(fault, group.GetId(), "left out: "+group.GetReason())
	}
	for _, group := range status.GetGroups() {
		all.addFindings(group.GetId(), group.GetFindings())
		all.addFailures(group, now, isStandby(status))
		all.addState(group, now)
	}
	slices.SortStableFunc(all, func(a, b note) int { return int(a.rank - b.rank) })
	for i, n := range all {
		if n.rank == hint {
			return append(lines, text.Count(len(all)-i, "hint")+" not shown: see scaleshim doctor --from-server, or -o json")
		}
		lines = append(lines, terminal.Line(n.String()))
	}
	return lines
}

func (l *noteList) addFailures(group *debug.Group, now time.Time, standby bool) {
	id, r, caveat := group.GetId(), fault, ""
	switch since := group.GetFailingSince(); {
	case standby:
		r, caveat = fact, " (this may be over: ask the leader)"
	case since == nil:
		r = fact
	}
	if since := group.GetFailingSince(); since != nil {
		l.add(r, id, fmt.Sprintf("failing since %s (for %s), with %s%s",
			instant(since), age(since, now), text.Count(int(group.GetFailureCount()), "failure"), caveat))
	}
	if failure := group.GetLastFailure(); failure != nil {
		l.add(r, id, fmt.Sprintf("last failure %s ago: %s", duration(failure.GetAge()), failure.GetMessage()))
	}
	for _, write := range group.GetFailedWrites() {
		l.add(fault, id, fmt.Sprintf("a write did not succeed %s ago: %s", age(write.GetTime(), now), sentence(write)))
	}
}

func (l *noteList) addState(group *debug.Group, now time.Time) {
	id := group.GetId()
	if code := group.GetAutoscalerBackoffCode(); code != "" {
		l.add(warning, id, "the autoscaler's own status shows a backoff, with the code "+code)
	}
	if end := group.GetEstimatedBackoffEnd(); end != nil {
		l.add(warning, id, fmt.Sprintf("the autoscaler is backed off until about %s, in %s (an estimate, from its default flags); "+
			"to end that early, fix the cause and restart the autoscaler", instant(end), -age(end, now)))
	}
	if group.GetOwesBackoff() {
		l.add(warning, id, "its next increase will be refused, so that the autoscaler backs off")
	}
	if paused := group.GetPaused(); paused != "" {
		l.add(fact, id, "paused by the tag scaleshim-pause: "+paused)
	}
	if group.GetParks() {
		l.add(fact, id, fmt.Sprintf("scale-down parks machines: %d parked outside the target, and %d starting", group.GetParked(), group.GetStarting()))
	}
	if n := group.GetWrittenOff(); n > 0 {
		l.add(fact, id, fmt.Sprintf("%d of the cloud's desired size of %d is written off: the autoscaler no longer waits for it", n, group.GetDesired()))
	}
}

func (l *noteList) addFindings(group string, findings []*debug.Finding) {
	for _, finding := range findings {
		r, words := fault, finding.GetSeverity()+": "+finding.GetProblem()
		switch finding.GetSeverity() {
		case "info":
			r = hint
		case "warning":
			r = warning
		}
		if remedy := finding.GetRemedy(); remedy != "" {
			words += " (to fix it: " + remedy + ")"
		}
		l.add(r, group, words)
	}
}

func age(t *timestamppb.Timestamp, now time.Time) time.Duration {
	return now.Sub(t.AsTime()).Round(time.Second)
}

func instant(t *timestamppb.Timestamp) string { return t.AsTime().Format(time.RFC3339) }
