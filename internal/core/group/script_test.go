package group_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestRules plays the scripts in testdata, whose README has the commands.
func TestRules(t *testing.T) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, run := range worldCommands {
		commands[name] = command(run)
	}
	for _, name := range []string{"ca", "ca2", "grpcurl"} {
		commands[name] = command(func(w *world, args words) error { return w.caller(name).do(args) })
	}
	testscript.Run(t, testscript.Params{
		Dir:  "testdata",
		Cmds: commands,
		Setup: func(env *testscript.Env) error {
			env.Values[worldKey{}] = &world{}
			return nil
		},
	})
}

type worldKey struct{}

// command checks the group after every step. An error goes to stderr, where a script
// that expects one, with "!", can match it. A mismatch always fails the script.
func command(run func(*world, words) error) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, wantError bool, args []string) {
		w := ts.Value(worldKey{}).(*world)
		w.script = ts
		err := run(w, args)
		w.check()
		switch {
		case wantError && err != nil:
			fmt.Fprintln(ts.Stderr(), err)
		case wantError:
			ts.Fatalf("no error")
		default:
			ts.Check(err)
		}
	}
}

// words are a command's arguments.
type words []string

func (ws words) String() string { return strings.Join(ws, " ") }

// settings are what a command's KEY and KEY=VALUE arguments do.
type settings map[string]func(value string)

func (w *world) apply(args words, known settings) {
	for _, arg := range args {
		key, value, _ := strings.Cut(arg, "=")
		if known[key] == nil {
			w.script.Fatalf("unknown setting %q", key)
		}
		known[key](value)
	}
}

func (w *world) number(text string) int {
	n, err := strconv.Atoi(text)
	w.script.Check(err)
	return n
}

func (w *world) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	w.script.Check(err)
	return d
}

func (w *world) setNumber(field *int) func(string) {
	return func(value string) { *field = w.number(value) }
}

func (w *world) setDuration(field *time.Duration) func(string) {
	return func(value string) { *field = w.duration(value) }
}

func setFlag(field *bool) func(string) { return func(value string) { *field = value != "false" } }

// cut takes a word out of the arguments, and reports whether it was there.
func cut(args words, word string) (rest words, found bool) {
	rest = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == word })
	return rest, len(rest) < len(args)
}

func (w *world) want(what, got, want string) {
	if got != want {
		w.script.Fatalf("%s: got %q, want %q", what, got, want)
	}
}
