package history

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/judge"
)

func TestMain(m *testing.M) {
	// By default the same histories run each time, in under a minute. The command
	// line overrides this, and a seed of 0 asks for new ones.
	for name, value := range map[string]string{"rapid.checks": "150", "rapid.seed": "1", "rapid.steps": "20", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	// A history is goroutines taking turns, which is quicker on one thread, and nearer
	// to repeatable.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(800) // The live heap is tiny.
	m.Run()
}

// history is everything that is chosen about one run.
type history struct {
	Cloud      string
	Autoscaler camodel.Behaviour
	// Minimum and Running describe the preferred group at the start.
	Minimum, Running int
	// Parked is how many more each group but the spare starts with, where groups park.
	Parked int
	// Unshielded turns --scale-in-protection off.
	Unshielded bool
	// SickSource, if set, puts the second group in a source of its own, and says which the API's faults hit.
	SickSource string `json:",omitempty"`
	Steps      []step
	// Once all has healed, LastPods are added, and LastAction comes while their machines boot.
	LastPods   int
	LastAction string
}

// step is an action, and the milliseconds that pass after it.
type step struct {
	Action, Group string
	N, Then       int
}

// seed is made of bits, since rapid favours small numbers and would draw the same few steps
// again and again. Each step is one seed, which is quick to shrink away.
var seed = rapid.Custom(func(t *rapid.T) (n uint64) {
	for range 24 {
		if n <<= 1; rapid.Bool().Draw(t, "bit") {
			n++
		}
	}
	return n
})

func draw(t *rapid.T) history {
	salt := seed.Draw(t, "salt")
	dice := rand.New(rand.NewPCG(salt, 0))
	h := history{Cloud: pick(dice, cloudNames...), Autoscaler: pick(dice, camodel.Behaviours...), Minimum: pick(dice, 0, 0, 1, 2)}
	h.Running = h.Minimum + dice.IntN(3)
	h.Unshielded = strings.HasPrefix(h.Cloud, "aws") && dice.IntN(4) == 0
	h.LastPods = 1 + dice.IntN(6)
	h.LastAction = pick(dice, "wait", "restart the autoscaler", "kill the shim", "restart both", "break the connection")
	choices := actions
	if h.parks() {
		h.Parked, choices = dice.IntN(maxParked+2), parkingActions
	}
	t.Repeat(map[string]func(*rapid.T){"step": func(t *rapid.T) {
		dice := rand.New(rand.NewPCG(salt, seed.Draw(t, "step")))
		h.Steps = append(h.Steps, step{
			Action: pick(dice, choices...).name, Group: pick(dice, first, first, first, second), N: pick(dice, 1, 2, 3, 4),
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

// fixJitter makes the AWS SDK's pauses between retries the same in a replay.
func fixJitter(t *testing.T) { cryptotest.SetGlobalRandom(t, 1) }

func TestHistories(t *testing.T) {
	var total tally
	rapid.Check(t, func(rt *rapid.T) {
		h := draw(rt)
		fixJitter(t)
		rapid.SyncTest(rt, func(t *rapid.T) { total.add(run(t, h)) })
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
			var saved history
			if err := json.Unmarshal(text, &saved); err != nil {
				t.Fatal(err)
			}
			fixJitter(t)
			synctest.Test(t, func(t *testing.T) { run(t, saved) })
		})
	}
}

// tally shows how much the histories exercised.
type tally struct {
	Histories, JudgedPurchases                              int
	Machines, Placeholders, Backoffs, Writes, Parks, Starts int
	// Losses are those that docs/guarantees.md names.
	Losses judge.Losses
}

func (t *tally) add(other tally) {
	t.Histories += other.Histories
	t.JudgedPurchases += other.JudgedPurchases
	t.Machines += other.Machines
	t.Placeholders += other.Placeholders
	t.Backoffs += other.Backoffs
	t.Writes += other.Writes
	t.Parks += other.Parks
	t.Starts += other.Starts
	t.Losses.Add(other.Losses)
}
