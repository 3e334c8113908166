package scenario

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
)

// maxText keeps a cloud's message to a line or two.
const maxText = 190

// line is one entry of a timeline.
type line struct {
	at        time.Time
	who, text string
}

func (r *run) note(who, format string, args ...any) {
	r.notes = append(r.notes, line{time.Now(), who, fmt.Sprintf(format, args...)})
}

// timeline tells what happened, in seconds since the first entry and, in
// brackets, since the failure.
func (r *run) timeline() string {
	lines := slices.Concat(r.notes, r.autoscalerLines(), r.cloudLines(First), r.cloudLines(Second))
	if !r.failed.IsZero() {
		lines = slices.Insert(lines, 0, line{r.failed, "--", "the failure"})
	}
	slices.SortStableFunc(lines, func(a, b line) int { return a.at.Compare(b.at) })
	lines = slices.CompactFunc(lines, func(a, b line) bool { return a.who == b.who && a.text == b.text })

	var out strings.Builder
	fmt.Fprintf(&out, "timeline on simulated %s, M=%v, a loop every %v", r.CloudName, r.m, r.Timing.Scan)
	for _, l := range lines {
		sinceFailure := ""
		if !r.failed.IsZero() && !l.at.Before(r.failed) {
			sinceFailure = fmt.Sprintf("(+%.1f)", l.at.Sub(r.failed).Seconds())
		}
		if text := []rune(l.text); len(text) > maxText {
			l.text = string(text[:maxText]) + "..."
		}
		fmt.Fprintf(&out, "\n%5.1fs %-7s %-7s %s", l.at.Sub(lines[0].at).Seconds(), sinceFailure, l.who, l.text)
	}
	return out.String()
}

func (r *run) autoscalerLines() (lines []line) {
	for _, event := range r.World.Events() {
		var text string
		switch event.Kind {
		case camodel.LoopStarted:
			continue
		case camodel.LoopAborted:
			text = "aborts its loop: " + event.Text
		case camodel.Asked:
			text = fmt.Sprintf("asks %s to grow to %s", event.Group, event.Text)
		case camodel.BackedOff:
			text = fmt.Sprintf("backs %s off: %s", event.Group, event.Text)
		case camodel.Told:
			text = "event: " + event.Text
		case camodel.ScaledDown:
			text = "scales down " + event.Text
		}
		lines = append(lines, line{event.At, "CA", text})
	}
	return lines
}

var endings = map[sim.End]string{sim.Deleted: "is deleted by ID", sim.ScaledIn: "is scaled in", sim.Reclaimed: "is reclaimed"}

func (r *run) cloudLines(group string) (lines []line) {
	state := r.Cloud.State(group)
	for _, write := range state.Writes {
		lines = append(lines, line{write.At, "cloud", fmt.Sprintf("size of %s written: %d -> %d", group, write.From, write.To)})
	}
	for i, machine := range state.Machines {
		name := r.nodeName(group, i, machine)
		switch {
		case machine.Launched.Before(r.began):
		case machine.Failed:
			lines = append(lines, line{machine.Launched, "cloud", name + " is listed, and will fail"})
		default:
			lines = append(lines, line{machine.Launched, "cloud", name + " launches"})
		}
		for _, at := range machine.Parks {
			lines = append(lines, line{at, "cloud", name + " begins to deallocate"})
		}
		for _, at := range machine.Starts {
			lines = append(lines, line{at, "cloud", name + " has power again"})
		}
		if machine.End != sim.Alive {
			lines = append(lines, line{machine.Ended, "cloud", name + " " + endings[machine.End]})
		}
	}
	return lines
}
