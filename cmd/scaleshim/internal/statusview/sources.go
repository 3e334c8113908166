package statusview

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
	"github.com/scaleshim/scaleshim/proto/debug"
)

// sources leaves the errors to the notes.
func sources(sources []*debug.Source) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SOURCE\tGROUPS\tSTATE\tLAST READ")
	for _, source := range sources {
		state, read := "up", "never"
		if source.GetDown() {
			state = "down"
		}
		if age := source.GetReadAge(); age != nil {
			read = duration(age) + " ago"
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\n", cmp.Or(terminal.Line(source.GetName()), "(first)"), source.GetGroups(), state, read)
	}
	_ = table.Flush() // A strings.Builder takes everything.
	return text.String()
}
