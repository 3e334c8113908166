package main

import (
	"go/format"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The tool runs rarely, so this catches a renamed function on the day.
func TestEveryMutantApplies(t *testing.T) {
	for _, m := range mutants {
		source, err := os.ReadFile(filepath.Join("..", "..", m.file))
		if err != nil {
			t.Fatal(err)
		}
		mutated, err := m.apply(source)
		if err != nil {
			t.Fatal(err)
		}
		tidy, err := format.Source(mutated)
		if err != nil || !strings.Contains(string(tidy), "{\n\treturn "+m.returns+"\n") {
			t.Errorf("%s: no early return (%v) in:\n%s", m.rule, err, mutated)
		}
	}
}

func TestReadVerdicts(t *testing.T) {
	failed, played := readVerdicts([]byte(`--- FAIL: Test (1s)
    --- FAIL: Test/aws/z (1s)
    --- PASS: Test/aws/b (1s)
    --- SKIP: Test/aws/c (0s)
    --- FAIL: Test/azure/d (1s)
    --- FAIL: Test/aws/a,_b (1s)
`), "Test/aws")
	if want := []string{"a,_b", "z"}; !slices.Equal(failed, want) || played != 3 {
		t.Errorf("got %v of %d, want %v of 3", failed, played, want)
	}
}

func TestConfirmReplaysOnlyWhatPassedAndGivesUp(t *testing.T) {
	var asked []string
	onReal, err := confirm([]string{"always", "lucky", "never"}, func(round int, only []string) ([]string, error) {
		asked = append(asked, strings.Join(only, " "))
		return [][]string{{"always", "surprise"}, {"lucky"}, nil}[round], nil
	})
	if want := []string{"always", "lucky", "surprise"}; err != nil || !slices.Equal(onReal, want) {
		t.Errorf("got %v (%v), want %v", onReal, err, want)
	}
	if want := []string{"", "lucky never", "never"}; !slices.Equal(asked, want) {
		t.Errorf("played %q, want %q", asked, want)
	}
}
