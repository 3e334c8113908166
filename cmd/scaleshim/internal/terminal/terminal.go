// Package terminal makes text from a cloud safe to print. Whoever can set a tag
// or cause an error chooses some of that text.
package terminal

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Line returns the text as one line of printable characters.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, strings.Join(strings.Fields(text), " "))
}

// Lines is Line for text whose line breaks and indentation are our own.
func Lines(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// JSON escapes the unprintable characters that JSON lets stand, such as DEL and
// the C1 controls. The document keeps its meaning.
func JSON(document string) string {
	var safe strings.Builder
	for _, r := range document {
		if unicode.IsPrint(r) || r == '\n' {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String()
}

// JSONLines applies JSON to each write, which must be whole lines, as slog's are.
func JSONLines(out io.Writer) io.Writer { return jsonLines{out} }

type jsonLines struct{ out io.Writer }

func (w jsonLines) Write(lines []byte) (int, error) {
	if _, err := io.WriteString(w.out, JSON(string(lines))); err != nil {
		return 0, err
	}
	return len(lines), nil
}
