package statusview

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/proto/debug"
)

// Report returns the period that a report covers, and its table.
func Report(report *debug.ReportResponse) string {
	var text strings.Builder
	fmt.Fprintf(&text, "From %s, when this scaleshim started, to %s (%s).\n",
		instant(report.GetSince()), instant(report.GetUntil()), age(report.GetSince(), report.GetUntil().AsTime()))
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	if report.GetReadOnly() {
		fmt.Fprint(&text, "Failures also come from the cloud's record of the day before. Sizes are known only from listings since.\n\n")
		shortfalls(table, report.GetGroups())
	} else {
		fmt.Fprintln(&text)
		deliveries(table, report.GetGroups())
	}
	_ = table.Flush()
	return text.String()
}

func deliveries(table *tabwriter.Writer, groups []*debug.GroupReport) {
	fmt.Fprintln(table, "GROUP\tASKED\tDELIVERED\tMEDIAN TO NODE\tWORST\tCOULD NOT GROW\tFAILURES")
	list := func(items []string) string { return cmp.Or(terminal.Line(strings.Join(items, ", ")), none) }
	for _, g := range groups {
		var blocked, failures []string
		for _, b := range g.GetCouldNotGrow() {
			blocked = append(blocked, b.GetReason()+" "+duration(b.GetLasted()))
		}
		for _, f := range g.GetFailures() {
			failures = append(failures, fmt.Sprintf("%s %d", f.GetCode(), f.GetCount()))
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%s\t%s\t%s\n", terminal.Line(g.GetId()), g.GetAsked(), g.GetDelivered(),
			duration(g.GetMedianTimeToNode()), duration(g.GetWorstTimeToNode()), list(blocked), list(failures))
	}
}

func shortfalls(table *tabwriter.Writer, groups []*debug.GroupReport) {
	var rows []string
	for _, g := range groups {
		for _, s := range g.GetShortfalls() {
			lasted := duration(s.GetLasted())
			switch {
			case s.GetLasted() == nil:
				lasted = "not seen"
			case s.GetOngoing():
				lasted += " so far"
			}
			rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%d\t%s\n", terminal.Line(g.GetId()), instant(s.GetTime()), terminal.Line(s.GetCode()), s.GetCount(), lasted))
		}
	}
	if len(rows) == 0 {
		fmt.Fprintln(table, "No launch has failed.")
		return
	}
	fmt.Fprint(table, "GROUP\tFIRST FAILURE\tCODE\tFAILURES\tSIZE ABOVE MACHINES FOR\n", strings.Join(rows, ""))
}
