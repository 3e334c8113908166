// Package statusview prints the debug service's replies, for people and programs.
package statusview

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/internal/drive/report"
	"github.com/scaleshim/scaleshim/proto/debug"
)

const (
	none    = "-"
	standby = "This looks like a standby: no autoscaler has called since scaleshim started. Errors below may be old, so ask the leader.\n"
)

// Table returns a table of the groups, one of any instances, one of any template, and then notes on
// what keeps a group from growing.
func Table(status *debug.StatusResponse) string {
	sections := append([]string{groups(status.GetGroups(), status.GetLeftOut())}, prices(status.GetGroups())...)
	if len(status.GetSources()) > 0 {
		sections = append(sections, sources(status.GetSources()))
	}
	if isStandby(status) {
		sections = append([]string{standby}, sections...)
	}
	if health := status.GetClusterHealth(); health.GetHalted() {
		sections = append([]string{"Nothing can grow or shrink: " + halted(health) + ".\n"}, sections...)
	}
	for _, group := range status.GetGroups() {
		if len(group.GetInstances()) > 0 {
			sections = append(sections, instances(group.GetInstances()))
		}
		if group.GetTemplate() != nil {
			sections = append(sections, template(group.GetTemplate()))
		}
	}
	if notes := notes(status); len(notes) > 0 {
		sections = append(sections, strings.Join(notes, "\n")+"\n")
	}
	return strings.Join(sections, "\n")
}

func groups(groups []*debug.Group, leftOut []*debug.LeftOut) string {
	if len(groups) == 0 {
		return "No group is being served. scaleshim doctor can tell why.\n"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "GROUP\tMIN\tMAX\tTARGET\tRUNNING\tBOOTING\tFAILED\tPLACEHOLDERS\tCAN GROW\tLAST ERROR")
	for _, g := range groups {
		lastError := none
		if failure := g.GetLastFailure(); failure != nil {
			lastError = fmt.Sprintf("%s (%s ago)", terminal.Line(failure.GetCode()), duration(failure.GetAge()))
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%s\t%s\n", terminal.Line(g.GetId()), g.GetMinSize(), g.GetMaxSize(),
			g.GetTarget(), g.GetRunning(), g.GetBooting(), g.GetFailed(), g.GetPlaceholders(), canGrow(g.GetCannotGrow()), lastError)
	}
	for _, g := range leftOut {
		fmt.Fprintf(table, "%s\t-\t-\t-\t-\t-\t-\t-\tno: %s\t-\n", terminal.Line(g.GetId()), report.LeftOut)
	}
	_ = table.Flush() // A strings.Builder takes everything.
	return text.String()
}

func canGrow(obstacle string) string {
	if obstacle == "" {
		return "yes"
	}
	return "no: " + terminal.Line(obstacle)
}

func instances(instances []*debug.Instance) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "INSTANCE\tSTATE\tREGISTERED\tTIME LEFT\tERROR")
	for _, instance := range instances {
		registered, code := "no", none
		if instance.GetRegistered() {
			registered = "yes"
		}
		if waits := instance.GetWaitsFor(); waits != "" {
			registered += ", but the Node " + terminal.Line(waits)
		}
		if instance.GetHeldBack() {
			registered += " (held back)"
		}
		if failure := instance.GetFailure(); failure != nil {
			code = terminal.Line(failure.GetCode())
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", terminal.Line(instance.GetId()), terminal.Line(instance.GetState()),
			registered, duration(instance.GetTimeLeft()), code)
	}
	_ = table.Flush()
	return text.String()
}

func duration(d *durationpb.Duration) string {
	if d == nil {
		return none
	}
	return d.AsDuration().Round(time.Second).String()
}
