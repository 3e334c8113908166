package statusview

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/proto/debug"
)

func template(template *debug.Template) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "A NEW NODE HAS\tORIGIN\tVALUE")
	for _, part := range template.GetParts() {
		fmt.Fprintf(table, "%s\t%s\t%s\n", terminal.Line(part.GetKind()), terminal.Line(part.GetOrigin()), terminal.Line(part.GetKey()+"="+part.GetValue()))
	}
	_ = table.Flush() // A strings.Builder takes everything.
	return text.String()
}
