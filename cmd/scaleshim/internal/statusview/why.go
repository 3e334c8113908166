package statusview

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/proto/debug"
)

// Why returns the answer in one sentence, a line for each group, and what was not judged.
func Why(why *debug.WhyResponse) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %s\n\n", terminal.Line(why.GetNamespace()+"/"+why.GetName()), conclusion(why))
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "GROUP\tFITS\tCAN GROW\tDETAILS")
	for _, g := range why.GetGroups() {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", terminal.Line(g.GetId()), terminal.Line(g.GetFits()), canGrow(g.GetCannotGrow()), details(g))
	}
	_ = table.Flush() // A strings.Builder takes everything.
	fmt.Fprintf(&out, "\nNot judged: %s.\n", terminal.Line(strings.Join(why.GetNotJudged(), ", ")))
	if used := why.GetUsedAndNotJudged(); len(used) > 0 {
		fmt.Fprintf(&out, "This pod has %s, which may keep it off a group that it fits.\n", terminal.Line(strings.Join(used, " and ")))
	}
	for _, remark := range why.GetRemarks() {
		fmt.Fprintln(&out, terminal.Line(remark))
	}
	return out.String()
}

func conclusion(why *debug.WhyResponse) string {
	var fitting, growing, upcoming int
	for _, g := range why.GetGroups() {
		if g.GetFits() != "yes" {
			continue
		}
		fitting++
		upcoming += int(g.GetUpcoming())
		if g.GetCannotGrow() == "" {
			growing++
		}
	}
	switch {
	case why.GetIgnored() != "":
		return "the autoscaler buys nothing for it, since " + terminal.Line(why.GetIgnored()) + "."
	case why.GetClusterHealth().GetHalted():
		return halted(why.GetClusterHealth()) + "."
	case fitting == 0:
		return "it fits no group."
	case upcoming > 0:
		return "the groups that it fits have " + text.Count(upcoming, "machine") + " on the way."
	case growing == 0:
		return "no group that it fits can grow."
	}
	return "it fits " + text.Count(growing, "group") + " that can grow."
}

func details(g *debug.GroupFit) string {
	parts := g.GetMisfits()
	if g.GetFits() == "unknown" {
		parts = append(parts, "the group has no node template")
	}
	if n := int(g.GetUpcoming()); n > 0 && g.GetFits() == "yes" {
		parts = append(parts, text.Count(n, "machine")+" on the way")
	}
	if failure := g.GetFailure(); failure != nil && g.GetFits() != "no" {
		parts = append(parts, fmt.Sprintf("%s %s ago: %s", failure.GetCode(), duration(failure.GetAge()), failure.GetMessage()))
	}
	if len(parts) == 0 {
		return none
	}
	return terminal.Line(strings.Join(parts, "; "))
}

func halted(health *debug.ClusterHealth) string {
	words := fmt.Sprintf("the autoscaler has stopped all scaling, since %d of %d Nodes are unready", health.GetUnready(), health.GetNodes())
	if health.GetEstimated() {
		words += " (an estimate, from its default flags)"
	}
	return words
}
