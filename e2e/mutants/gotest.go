package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
)

// failures runs the scenarios under one test name, and returns those that fail.
// If only is empty, it runs them all.
func failures(logName, test string, only, env []string, args ...string) ([]string, error) {
	pattern, want := test, 0
	for _, s := range scenario.All {
		if s.RunsOn(*cloud) {
			want++
		}
	}
	if len(only) > 0 {
		// No scenario's name has a character that is special in a pattern.
		pattern, want = test+"/^("+strings.Join(only, "|")+")$", len(only)
	}
	cmd := exec.Command("go", slices.Concat([]string{"test", "-count=1", "-timeout=60m", "-v", "-run=" + pattern}, args)...)
	cmd.Env = append(os.Environ(), env...)
	// The exit status says nothing here, since failures are expected.
	out, runErr := cmd.CombinedOutput()
	if *logs != "" {
		if err := os.WriteFile(filepath.Join(*logs, logName+".log"), out, 0o600); err != nil {
			return nil, err
		}
	}
	failed, played := readVerdicts(out, test)
	if played != want {
		tail := out[max(0, len(out)-2000):]
		return nil, errors.Join(fmt.Errorf("%s played %d of %d scenarios. Its output ends:\n%s", test, played, want, tail), runErr)
	}
	return failed, nil
}

// readVerdicts reads the output of go test -v. A skipped scenario was not played.
func readVerdicts(out []byte, test string) (failed []string, played int) {
	verdict := regexp.MustCompile(`(?m)^\s*--- (PASS|FAIL): ` + regexp.QuoteMeta(test) + `/(\S+)`)
	for _, match := range verdict.FindAllSubmatch(out, -1) {
		played++
		if string(match[1]) == "FAIL" {
			failed = append(failed, string(match[2]))
		}
	}
	slices.Sort(failed)
	return failed, played
}
