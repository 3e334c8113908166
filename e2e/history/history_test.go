package history

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/scaleshim/scaleshim/internal/sim/camodel"
)

var strict = flag.Bool("history.strict", false, "fail on a lost race or update, to see its history")

func TestMain(m *testing.M) {
	// By default the same histories run each time, in under a minute. The command
	// line overrides this, and a seed of 0 asks for new ones.
	for name, value := range map[string]string{"rapid.checks": "300", "rapid.seed": "1", "rapid.steps": "20", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	// A history is goroutines taking turns, which is quicker on one thread, and nearer
	// to repeatable.
	runtime.GOMAXPROCS(1)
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

func draw(t *rapid.T) history {
	// rapid favours small numbers, so each one only seeds an even choice. A step is
	// then also a single value, which is quick to shrink away.
	salt := rapid.Uint64().Draw(t, "salt")
	dice := rand.New(rand.NewPCG(salt, 0))
	h := history{Cloud: pick(dice, cloudNames...), Autoscaler: pick(dice, camodel.Behaviours...), Minimum: pick(dice, 0, 0, 1, 2)}
	h.Running = h.Minimum + dice.IntN(3)
	t.Repeat(map[string]func(*rapid.T){"step": func(t *rapid.T) {
		dice := rand.New(rand.NewPCG(salt, rapid.Uint64().Draw(t, "step")))
		h.Steps = append(h.Steps, step{
			Action: pick(dice, actions...).name, Group: pick(dice, first, first, first, second), N: pick(dice, 1, 2, 3, 4),
			Then: pick(dice, 0, 100, 700, 2500, 6000, 11000, 25000, 70000),
		})
	}})
	return h
}

func pick[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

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
		h := draw(t)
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
				t.Fatal(err)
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
	// LateDeletes are machines that AWS ended because a delete lowered the size for
	// one that it was replacing already.
	LateDeletes int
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
	t.LateDeletes += other.LateDeletes
}
