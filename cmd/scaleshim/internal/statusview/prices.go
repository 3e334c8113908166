package statusview

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/proto/debug"
)

// prices is one section, or none while prices are off.
func prices(groups []*debug.Group) []string {
	if !slices.ContainsFunc(groups, func(g *debug.Group) bool { return g.GetPrice() != nil }) {
		return nil
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "GROUP\tHOURLY PRICE\tSOURCE\tAGE")
	for _, g := range groups {
		p := g.GetPrice()
		fmt.Fprintf(table, "%s\t%.6g\t%s\t%s\n", terminal.Line(g.GetId()), p.GetHourly(), terminal.Line(p.GetSource()), duration(p.GetAge()))
	}
	_ = table.Flush()
	return []string{text.String()}
}
