package fleet_test

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/placeholder"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const (
	group = "g"
	// plantedBug is the one panic that does not fail a test.
	plantedBug = "a bug"
)

// world is a fleet of one group, in virtual time.
type world struct {
	t     *testing.T
	cloud rig.Rig
	spy   *spy
	fleet *fleet.Fleet
	conn  *fleet.Connection
	log   *logBuffer
	// stateDir is where the fleet keeps its notes, and stop is SIGTERM.
	stateDir string
	stop     func()
	// store may be nil.
	store cloud.Store
}

func onEachCloud(t *testing.T, spec sim.GroupSpec, test func(*testing.T, *world)) {
	for _, name := range rig.Clouds {
		t.Run(name, func(t *testing.T) { on(t, name, spec, test) })
	}
}

func on(t *testing.T, cloudName string, spec sim.GroupSpec, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		simulated, err := rig.New(cloudName)
		if err != nil {
			t.Fatal(err)
		}
		spec.Name, spec.Max = group, cmp.Or(spec.Max, 200)
		simulated.AddGroup(spec)
		w := &world{t: t, cloud: simulated, log: &logBuffer{}, stateDir: t.TempDir()}
		w.start()
		test(t, w)
	})
}

// restart kills the fleet, and starts another with a copy of its files, or with none.
func (w *world) restart(withFiles bool) {
	w.spy.kill()
	old := w.stateDir
	if w.stateDir = w.t.TempDir(); withFiles {
		w.check(os.CopyFS(w.stateDir, os.DirFS(old)))
	}
	w.start()
}

func (w *world) start() {
	t := w.t
	backend, err := w.cloud.Backend(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	w.spy = &spy{Backend: backend, reads: map[cloud.Purpose]int{}, replyDelays: map[string]time.Duration{}}
	started := fleet.New(w.spy, fleet.Options{
		StateDir: w.stateDir,
		Store:    w.store,
		Logger:   slog.New(slog.NewTextHandler(w.log, nil)),
		OnPanic: func(cause any) {
			if cause != plantedBug {
				t.Errorf("a panic: %v", cause)
			}
		},
	})
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	running.Go(func() { started.Run(ctx) })
	w.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(running.Wait)
	<-started.Ready()
	w.fleet, w.conn = started, started.Connect()
}

func (w *world) aws() *rig.AWS { return w.cloud.(*rig.AWS) }

// loop makes the calls of an autoscaler for a time, and asks about every working machine.
func (w *world) loop(d time.Duration) {
	for ; d > 0; d -= 10 * time.Second {
		w.check(w.conn.Refresh(w.t.Context()))
		_, err := w.conn.Groups()
		w.check(err)
		for _, m := range w.cloud.State(group).Working() {
			_, _, err := w.conn.GroupForNode(placeholder.Node{ProviderID: m.ProviderID})
			w.check(err)
		}
		time.Sleep(10 * time.Second)
	}
}

// within gives a call a deadline.
func (w *world) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(w.t.Context(), d)
	w.t.Cleanup(cancel)
	return ctx
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Error(err)
	}
}

// nodes are the real Nodes of a range of the group's machines.
func (w *world) nodes(from, to int) []placeholder.Node {
	var nodes []placeholder.Node
	for _, m := range w.cloud.State(group).Machines[from:to] {
		nodes = append(nodes, placeholder.Node{ProviderID: m.ProviderID})
	}
	return nodes
}

// want checks the target, that the cloud agrees with it, and the machines.
func (w *world) want(size, machines int) {
	w.t.Helper()
	target, err := w.fleet.Connect().Target(group)
	if state := w.cloud.State(group); err != nil || target != size || state.Desired != size || len(state.Working()) != machines {
		w.t.Errorf("target %d (%v), desired %d and %d machines; want a size of %d and %d machines",
			target, err, state.Desired, len(state.Working()), size, machines)
	}
}

// giveUpOnOne asks for a machine and releases its slot, which starts a lowering.
func (w *world) giveUpOnOne() {
	w.t.Helper()
	w.check(w.conn.Increase(w.t.Context(), group, 1))
	w.check(w.conn.Decrease(w.t.Context(), group, 1))
}

func (w *world) hasFinding(severity cloud.Severity, words string) bool {
	status, _, err := w.fleet.GroupStatus(group)
	w.check(err)
	return slices.ContainsFunc(status.Findings, func(f cloud.Finding) bool {
		return f.Severity == severity && strings.Contains(f.Problem, words)
	})
}

// cancelledAfter ends without having given notice of a deadline.
func cancelledAfter(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(d, cancel)
	return ctx
}

type logBuffer struct {
	mu    sync.Mutex
	lines strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines.String()
}
