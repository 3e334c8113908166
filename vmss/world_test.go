package vmss_test

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/rig"
	"github.com/scaleshim/scaleshim/vmss"
)

// pool is the group that most tests use.
const pool = "Pool"

// world is a simulated Azure with a backend on it. Every request goes to the
// simulator in this process, whatever host it names.
type world struct {
	*rig.Azure
	t       *testing.T
	options vmss.Options
	backend cloud.Backend
	// meddler, if set, serves requests in the simulator's place.
	meddler atomic.Pointer[http.HandlerFunc]
	// listed is the group whose price is asked for.
	listed cloud.Group
}

// simulate runs a test in virtual time.
func simulate(t *testing.T, options armsim.Options, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t, options)) })
}

// inBothModes runs a test on Uniform and on Flexible sets.
func inBothModes(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	for name, options := range map[string]armsim.Options{
		"uniform":             {},
		"flexible":            {Flexible: true},
		"flexible, view only": {Flexible: true, ViewOnly: true},
	} {
		t.Run(name, func(t *testing.T) { simulate(t, options, test) })
	}
}

func newWorld(t *testing.T, options armsim.Options) *world {
	w := &world{Azure: rig.NewAzureWith(options), t: t}
	w.options = w.Options()
	w.options.HTTPClient = &http.Client{Transport: sim.Transport{Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if meddler := w.meddler.Load(); meddler != nil {
			(*meddler)(out, r)
		} else {
			w.ServeHTTP(out, r)
		}
	})}}
	return w
}

// meddle puts a handler in front of the simulator for the requests whose method and
// path contain the given words.
func (w *world) meddle(words string, handle http.HandlerFunc) {
	meddler := http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if slices.ContainsFunc(strings.Fields(words), func(word string) bool { return !strings.Contains(r.Method+r.URL.Path+"$", word) }) {
			w.ServeHTTP(out, r)
		} else {
			handle(out, r)
		}
	})
	w.meddler.Store(&meddler)
}

// answer is a handler with a fixed reply.
func answer(status int, body string) http.HandlerFunc {
	return func(out http.ResponseWriter, _ *http.Request) {
		out.WriteHeader(status)
		_, _ = io.WriteString(out, body)
	}
}

// rewrite is a handler that edits the simulator's reply.
func (w *world) rewrite(oldNew ...string) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		recorder := httptest.NewRecorder()
		w.ServeHTTP(recorder, r)
		maps.Copy(out.Header(), recorder.Header())
		answer(recorder.Code, strings.NewReplacer(oldNew...).Replace(recorder.Body.String()))(out, r)
	}
}

// start adds groups, and makes a backend that has listed them.
func (w *world) start(groups ...sim.GroupSpec) []cloud.Reading {
	w.t.Helper()
	for _, group := range groups {
		w.AddGroup(group)
	}
	w.connect()
	return w.list()
}

func (w *world) connect() {
	w.t.Helper()
	var err error
	if w.backend, err = vmss.New(w.t.Context(), w.options); err != nil {
		w.t.Fatal(err)
	}
}

func poolOf(running int, launch sim.Launch) sim.GroupSpec {
	return sim.GroupSpec{Name: pool, Max: 1000, Running: running, Launch: launch}
}

func (w *world) list() []cloud.Reading {
	w.t.Helper()
	readings, err := w.backend.List(w.t.Context())
	if err != nil {
		w.t.Fatal(err)
	}
	return readings
}

func (w *world) tryRead(purpose cloud.Purpose) cloud.Reading {
	return w.backend.Read(w.t.Context(), purpose, []string{pool})[0]
}

func (w *world) read(purpose cloud.Purpose) cloud.Group {
	w.t.Helper()
	reading := w.tryRead(purpose)
	if reading.Err != nil {
		w.t.Fatal(reading.Err)
	}
	return reading.Group
}

// grow returns the reading that the increase was made from.
func (w *world) grow(delta int) cloud.Group {
	w.t.Helper()
	read := w.read(cloud.Grow)
	if err := w.backend.Resize(w.t.Context(), read, read.Desired+delta); err != nil {
		w.t.Fatal(err)
	}
	return read
}

func (w *world) remove(read cloud.Group, machines ...cloud.Machine) []cloud.RemovalResult {
	removals := make([]cloud.Removal, len(machines))
	for i, m := range machines {
		removals[i].Machine = m
	}
	return w.backend.Delete(w.t.Context(), read, removals)
}

// vm is the provider ID of the i-th VM that the pool has had.
func (w *world) vm(i int) string { return w.State(pool).Machines[i].ProviderID }

func (w *world) working() int { return len(w.State(pool).Working()) }

// callsDuring counts the requests that a function causes.
func (w *world) callsDuring(action func()) map[string]int {
	before := w.Calls()
	action()
	calls := w.Calls()
	for name := range calls {
		if calls[name] -= before[name]; calls[name] == 0 {
			delete(calls, name)
		}
	}
	return calls
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// wantError checks an error's kind, unless that is nil, and the words of its message.
func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want one of kind %v that says %q", err, kind, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error %q does not say %q", err, word)
		}
	}
}

func wantFailure(t *testing.T, failure *cloud.Failure, code string, class cloud.Class) {
	t.Helper()
	if failure == nil || failure.Code != code || failure.Class != class || failure.Message == "" {
		t.Fatalf("got the failure %#v, want %s of class %d with a message", failure, code, class)
	}
}

func wantFinding(t *testing.T, findings []cloud.Finding, severity cloud.Severity, words string) {
	t.Helper()
	for _, f := range findings {
		if f.Severity == severity && strings.Contains(f.Problem+" "+f.Remedy, words) && (f.Remedy != "" || severity == cloud.Info) {
			return
		}
	}
	t.Errorf("no finding of severity %d says %q and has a remedy: %+v", severity, words, findings)
}

// raceNextWrite acts between the backend's next size write being sent and applied.
func (w *world) raceNextWrite(act func()) {
	w.meddle("PATCH", func(out http.ResponseWriter, r *http.Request) {
		w.meddler.Store(nil)
		act()
		w.ServeHTTP(out, r)
	})
}
