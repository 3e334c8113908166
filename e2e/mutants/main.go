// Command mutants checks that the model of the autoscaler is faithful: with one
// of scaleshim's rules taken out, the model and a real Cluster Autoscaler must
// fail the same scenarios, and at least one.
//
// Run it from the module's root, with CA_BIN naming a 1.36 or later:
//
//	go run ./e2e/mutants [-cloud aws] [-rule NAME] [-logs DIR] [-model-only]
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
	{rule: "the deadline", file: "placeholder/deadline.go", function: "overdue", returns: "false"},
	{rule: "partial fill", file: "placeholder/partialfill.go", function: "holdSince", returns: "now"},
	{rule: "adoption", file: "placeholder/adoption.go", function: "adoptable", returns: "adoption{}"},
	{rule: "owed backoff", file: "placeholder/backoff.go", function: "refuseOnce", returns: "nil"},
	{rule: "the floor", file: "placeholder/floor.go", function: "mayBeUnlisted", returns: "0"},
}

var (
	cloud     = flag.String("cloud", "aws", "the simulated cloud: aws or azure")
	onlyRule  = flag.String("rule", "", "take out only the rule of this name, such as \"the deadline\"")
	logs      = flag.String("logs", "", "a directory in which to keep each run's output")
	modelOnly = flag.Bool("model-only", false, "leave out the real autoscaler, and check only that each rule is missed")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	chosen := slices.DeleteFunc(mutants, func(m mutant) bool { return *onlyRule != "" && m.rule != *onlyRule })
	if len(chosen) == 0 {
		log.Fatalf("-rule=%q: docs/compatibility.md lists the rules that can be taken out", *onlyRule)
	}
	fmt.Println("| Rule taken out | The model fails | The real autoscaler fails |\n|---|---|---|")
	faithful := true
	for _, m := range chosen {
		onModel, onReal, err := try(m)
		if err != nil {
			log.Fatalf("%s: %v", m.rule, err)
		}
		verdict := "the same"
		switch {
		case *modelOnly:
			verdict = "not run"
		case !slices.Equal(onModel, onReal):
			verdict, faithful = list(onReal), false
		}
		faithful = faithful && len(onModel) > 0
		fmt.Printf("| %s | %s | %s |\n", m.rule, list(onModel), verdict)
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

	onModel, err = failures(fmt.Sprintf("%s-model", m.rule), "TestWithBriskTimers/1.36/"+*cloud, nil, nil, "-overlay="+overlay, "./e2e/internal/scenario")
	if err != nil || *modelOnly {
		return onModel, nil, err
	}
	shim := filepath.Join(dir, "scaleshim")
	if out, err := exec.Command("go", "build", "-overlay="+overlay, "-o", shim, "./cmd/scaleshim").CombinedOutput(); err != nil {
		return nil, nil, fmt.Errorf("building the shim: %w\n%s", err, out)
	}
	onReal, err = confirm(onModel, func(round int, only []string) ([]string, error) {
		if round > 0 {
			log.Printf("%s: playing again what passed on the real autoscaler only: %s", m.rule, list(only))
		}
		logName := fmt.Sprintf("%s-real-%d", m.rule, round)
		return failures(logName, "TestScenarios/"+*cloud, only, []string{"SCALESHIM_BIN=" + shim}, "./e2e")
	})
	return onModel, onReal, err
}

// replays is how often a scenario that fails only on the model is played again.
// Without the deadline, a real autoscaler still backs off by luck if a loop starts in the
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
