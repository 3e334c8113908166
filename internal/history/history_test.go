package history

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/scaleshim/scaleshim/internal/camodel"
)

// defaultChecks is a number of histories that takes well under a minute.
const defaultChecks = 300

var strict = flag.Bool("history.strict", false, "fail on a lost race or update, to see its history")

func TestMain(m *testing.M) {
	// The command line, which is parsed later, still has the last word.
	for name, value := range map[string]string{"rapid.checks": strconv.Itoa(defaultChecks), "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// history is everything that is chosen about one run.
type history struct {
	Cloud      string
	Autoscaler camodel.Behaviour
	// Minimum and Running describe the preferred group at the start.
	Minimum, Running int
	Steps            []step
}

// step is an action, and the milliseconds that pass after it.
type step struct {
	Action, Group string
	N, Then       int
}

var histories = rapid.Custom(func(t *rapid.T) history {
	h := history{
		Cloud:      rapid.SampledFrom(cloudNames).Draw(t, "cloud"),
		Autoscaler: rapid.SampledFrom(camodel.Behaviours).Draw(t, "autoscaler"),
		Minimum:    rapid.IntRange(0, 2).Draw(t, "minimum"),
	}
	h.Running = rapid.IntRange(h.Minimum, 4).Draw(t, "running")
	h.Steps = rapid.SliceOfN(steps, 8, 30).Draw(t, "steps")
	return h
})

var steps = rapid.Custom(func(t *rapid.T) step {
	return step{
		Action: actions[evenly(t, len(actions))].name,
		Group:  []string{first, first, first, second}[evenly(t, 4)],
		N:      1 + evenly(t, 4),
		Then:   []int{0, 100, 700, 2500, 6000, 11000, 25000, 70000}[evenly(t, 8)],
	}
})

// evenly draws a number below n. rapid's own ranges favour their low end, where
// most actions would seldom be tried.
func evenly(t *rapid.T, n int) int {
	const bits = 8
	drawn := 0
	for range bits {
		drawn *= 2
		if rapid.Bool().Draw(t, "bit") {
			drawn++
		}
	}
	return drawn * n >> bits
}

// GoString is the form that a failure prints and testdata holds.
func (h history) GoString() string {
	encoded, err := json.Marshal(h)
	if err != nil {
		return err.Error()
	}
	return strings.ReplaceAll(string(encoded), `{"Action"`, "\n  "+`{"Action"`)
}

func TestHistories(t *testing.T) {
	var total tally
	rapid.Check(t, func(t *rapid.T) {
		h := histories.Draw(t, "history")
		rapid.SyncTest(t, func(t *rapid.T) { total.add(run(t, h)) })
	})
	t.Logf("%+v", total)
}

func TestHistoriesThatOnceFailed(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".json"), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			var h history
			if err := json.Unmarshal(text, &h); err != nil {
				t.Fatal(fmt.Errorf("%s: %w", path, err))
			}
			synctest.Test(t, func(t *testing.T) { run(t, h) })
		})
	}
}

// tally shows how much the histories exercised, and counts the harm that AWS's API
// leaves no way to rule out.
type tally struct {
	Histories, Machines, Placeholders, Backoffs, Lowerings, Repairs int
	// LostRaces are machines that AWS ended after a launch had crossed a lowering,
	// while the repair was kept from running.
	LostRaces int
	// LostUpdates are increases that overwrote a larger size, written so shortly
	// before that no read could show it.
	LostUpdates int
}

func (t *tally) add(other tally) {
	t.Histories += other.Histories
	t.Machines += other.Machines
	t.Placeholders += other.Placeholders
	t.Backoffs += other.Backoffs
	t.Lowerings += other.Lowerings
	t.Repairs += other.Repairs
	t.LostRaces += other.LostRaces
	t.LostUpdates += other.LostUpdates
}
