package terminal_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/terminal"
)

func TestOrdinaryTextIsKept(t *testing.T) {
	if got, want := terminal.Line("no room\r\n\tin Zürich "), "no room in Zürich"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzNothingUnprintableGetsThrough(f *testing.F) {
	f.Add("\x1b[2J\a\r\u009b\u007f\u202e\U000e0001\xff")
	f.Fuzz(func(t *testing.T, text string) {
		document, err := json.Marshal(text)
		if err != nil {
			t.Fatal(err)
		}
		escaped := terminal.JSON(string(document))
		var decoded string
		if err := json.Unmarshal([]byte(escaped), &decoded); err != nil || decoded != string([]rune(text)) {
			t.Errorf("%s decodes to %q (%v), want %q", escaped, decoded, err, text)
		}
		printed := terminal.Line(text) + escaped + strings.NewReplacer("\n", "", "\t", "").Replace(terminal.Lines(text))
		if strings.ContainsFunc(printed, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("printed %q", printed)
		}
	})
}
