package statusview

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/proto/debug"
)

// EventTable is a table that is printed a few rows at a time. Its columns never narrow.
type EventTable struct {
	groupWidth int
}

// Rows returns the next rows, and the first time also the heading.
func (t *EventTable) Rows(events []*debug.Event) string {
	var rows [][4]string
	if t.groupWidth == 0 {
		rows = append(rows, [4]string{"TIME", "GROUP", "KIND", "EVENT"})
	}
	for _, e := range events {
		rows = append(rows, [4]string{instant(e.GetTime()), cmp.Or(terminal.Line(e.GetGroup()), none), terminal.Line(e.GetKind()), terminal.Line(sentence(e))})
	}
	for _, row := range rows {
		t.groupWidth = max(t.groupWidth, len(row[1]))
	}
	var text strings.Builder
	for _, row := range rows {
		fmt.Fprintf(&text, "%-20s  %-*s  %-8s  %s\n", row[0], t.groupWidth, row[1], row[2], row[3])
	}
	return text.String()
}

func sentence(e *debug.Event) string {
	text := e.GetMessage()
	if failure := e.GetFailure(); failure != nil {
		text += ": " + failure.GetCode() + ": " + failure.GetMessage()
	}
	if machine := e.GetMachine(); !strings.Contains(text, machine) {
		text += " [" + machine + "]"
	}
	return text
}
