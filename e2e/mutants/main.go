// Command mutants checks that the model of the autoscaler is faithful: with one
// of scaleshim's rules taken out, the model and a real Cluster Autoscaler must
// fail the same scenarios, and at least one.
//
// Run it from the module's root, with CA_BIN naming a 1.36 or later:
//
//	go run ./e2e/mutants [-cloud aws] [-rule N] [-logs DIR] [-model-only]
//
// A rule is taken out in a build overlay. The source is not touched, and the
// product has no switch for it.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

var mutants = []mutant{
	{rule: 4, name: "the deadline", file: "placeholder/deadline.go", function: "overdue", returns: "false"},
	{rule: 5, name: "partial fill", file: "placeholder/partialfill.go", function: "holdSince", returns: "now"},
	{rule: 9, name: "adoption", file: "placeholder/adoption.go", function: "adoptable", returns: "adoption{}"},
	{rule: 10, name: "owed backoff", file: "placeholder/backoff.go", function: "refuseOnce", returns: "nil"},
}

var (
	cloud     = flag.String("cloud", "aws", "the simulated cloud: aws or azure")
	onlyRule  = flag.Int("rule", 0, "take out only this rule: 4, 5, 9 or 10")
	logs      = flag.String("logs", "", "a directory in which to keep each run's output")
	modelOnly = flag.Bool("model-only", false, "leave out the real autoscaler, and check only that each rule is missed")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	chosen := slices.DeleteFunc(mutants, func(m mutant) bool { return *onlyRule != 0 && m.rule != *onlyRule })
	if len(chosen) == 0 {
		log.Fatalf("-rule=%d: want 4, 5, 9 or 10", *onlyRule)
	}
	fmt.Println("| Rule taken out | The model fails | The real autoscaler fails |\n|---|---|---|")
	faithful := true
	for _, m := range chosen {
		onModel, onReal, err := try(m)
		if err != nil {
			log.Fatalf("rule %d: %v", m.rule, err)
		}
		verdict := "the same"
		switch {
		case *modelOnly:
			verdict = "not run"
		case !slices.Equal(onModel, onReal):
			verdict, faithful = list(onReal), false
		}
		faithful = faithful && len(onModel) > 0
		fmt.Printf("| %d, %s | %s | %s |\n", m.rule, m.name, list(onModel), verdict)
	}
	if !faithful {
		log.Fatal("the model and the autoscaler disagree, or no scenario misses a rule")
	}
}

// try returns the scenarios that fail without the rule.
func try(m mutant) (onModel, onReal []string, err error) {
	dir, err := os.MkdirTemp("", "mutant")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(dir)
	overlay, err := m.writeOverlay(dir)
	if err != nil {
		return nil, nil, err
	}

	onModel, err = failures(fmt.Sprintf("rule-%d-model", m.rule), "TestWithBriskTimers/1.36/"+*cloud, nil, nil, "-overlay="+overlay, "./e2e/internal/scenario")
	if err != nil || *modelOnly {
		return onModel, nil, err
	}
	shim := filepath.Join(dir, "scaleshim")
	if out, err := exec.Command("go", "build", "-overlay="+overlay, "-o", shim, "./cmd/scaleshim").CombinedOutput(); err != nil {
		return nil, nil, fmt.Errorf("building the shim: %w\n%s", err, out)
	}
	onReal, err = confirm(onModel, func(round int, only []string) ([]string, error) {
		if round > 0 {
			log.Printf("rule %d: playing again what passed on the real autoscaler only: %s", m.rule, list(only))
		}
		logName := fmt.Sprintf("rule-%d-real-%d", m.rule, round)
		return failures(logName, "TestScenarios/"+*cloud, only, []string{"SCALESHIM_BIN=" + shim}, "./e2e")
	})
	return onModel, onReal, err
}

// replays is how often a scenario that fails only on the model is played again.
// Without rule 4, a real autoscaler still backs off by luck if a loop starts in the
// moment between its request's timeout and its instances' own.
const replays = 2

// confirm plays every scenario, and then those of onModel that have not failed yet.
func confirm(onModel []string, play func(round int, only []string) ([]string, error)) (onReal []string, err error) {
	var only []string
	for round := 0; round == 0 || round <= replays && len(only) > 0; round++ {
		failed, err := play(round, only)
		if err != nil {
			return nil, err
		}
		onReal = append(onReal, failed...)
		only = slices.DeleteFunc(slices.Clone(onModel), func(name string) bool { return slices.Contains(onReal, name) })
	}
	slices.Sort(onReal)
	return onReal, nil
}

func list(scenarios []string) string {
	if len(scenarios) == 0 {
		return "none"
	}
	return strings.ReplaceAll(strings.Join(scenarios, "; "), "_", " ")
}
