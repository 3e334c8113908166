package placeholder_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

const (
	provisionTime = 15 * time.Minute
	scanInterval  = 10 * time.Second
	slotPrefix    = "scaleshim://g/e-"
)

// world is a ledger, the cloud behind it and a clock. Every change to the cloud is
// followed by a reading.
type world struct {
	*placeholder.Ledger
	t       *testing.T
	now     time.Time
	skew    time.Duration
	cloud   cloud.Group
	retries bool
	serial  uint64
}

type option func(*world, *placeholder.Config)

// likeAzure is a cloud that tries each launch once, and owns up to no surge.
func likeAzure(w *world, _ *placeholder.Config) { w.retries, w.cloud.Surging = false, false }

func staleFor(d time.Duration) option {
	return func(_ *world, c *placeholder.Config) { c.StaleFor = d }
}

func minimum(n int) option {
	return func(w *world, _ *placeholder.Config) { w.cloud.Min, w.cloud.CloudMin = n, n }
}

func desired(n int) option { return func(w *world, _ *placeholder.Config) { w.cloud.Desired = n } }

// machines are there before the ledger is.
func machines(age time.Duration, ids ...string) option {
	return func(w *world, _ *placeholder.Config) {
		for _, id := range ids {
			w.cloud.Machines = append(w.cloud.Machines, cloud.Machine{ProviderID: id, Launched: w.now.Add(-age)})
		}
		w.cloud.Desired += len(ids)
	}
}

func old(ids ...string) option { return machines(24*time.Hour, ids...) }

func newWorld(t *testing.T, options ...option) *world {
	w := &world{
		t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), retries: true,
		cloud: cloud.Group{ID: "g", Max: 20, Surging: true, Shrinkable: true},
	}
	config := placeholder.Config{Group: "g", Epoch: "e", PartialFillWait: 2 * time.Minute}
	for _, option := range options {
		option(w, &config)
	}
	w.Ledger = placeholder.New(config)
	w.read(cloud.Poll)
	return w
}

func (w *world) read(purpose cloud.Purpose) {
	w.now = w.now.Add(time.Millisecond)
	group := w.cloud
	group.Machines, group.Now = slices.Clone(group.Machines), w.now.Add(w.skew)
	if w.retries {
		group.Filling = max(0, group.Desired-len(group.Machines))
	}
	w.Observe(w.now, group, purpose)
}

func (w *world) change(edit func(*cloud.Group)) {
	edit(&w.cloud)
	w.read(cloud.Poll)
}

func (w *world) wait(d time.Duration) {
	w.now = w.now.Add(d)
	w.read(cloud.Poll)
}

func (w *world) launch(ids ...string) {
	for _, id := range ids {
		w.cloud.Machines = append(w.cloud.Machines, cloud.Machine{ProviderID: id, Launched: w.now.Add(w.skew)})
	}
	w.read(cloud.Poll)
}

func (w *world) failure(code string) *cloud.Failure {
	w.serial++
	w.now = w.now.Add(time.Second)
	return &cloud.Failure{ID: strconv.FormatUint(w.serial, 10), Started: w.now.Add(w.skew), Code: code, Class: cloud.OutOfResources}
}

func (w *world) fail(code string) {
	w.change(func(g *cloud.Group) { g.Failure = w.failure(code) })
}

func (w *world) drop(id string) {
	w.cloud.Machines = slices.DeleteFunc(w.cloud.Machines, func(m cloud.Machine) bool { return m.ProviderID == id })
}

// lower makes one attempt at lowering, and reports whether it wrote.
func (w *world) lower() bool {
	w.read(cloud.Shrink)
	plan, safe := w.PlanLowering(w.now)
	if safe {
		w.cloud.Desired = plan.To
		w.Lowered(w.now, plan, true)
	}
	return safe
}

func (w *world) wantSizes(target, desired int) {
	w.t.Helper()
	if w.Target() != target || w.cloud.Desired != desired {
		w.t.Fatalf("target %d and desired %d, want %d and %d", w.Target(), w.cloud.Desired, target, desired)
	}
}

func (w *world) wantErr(err, want error) {
	w.t.Helper()
	if !errors.Is(err, want) {
		w.t.Fatalf("error %v, want %v", err, want)
	}
}

// caller is one connection.
type caller struct {
	placeholder.Caller
	w *world
	// nodes are the real Nodes that it asks about in every loop.
	nodes []string
}

func (w *world) grpcurl() *caller {
	w.serial++
	return &caller{w: w, Caller: placeholder.Caller{ID: w.serial, ProvisionTime: provisionTime}}
}

func (w *world) autoscaler(nodes ...string) *caller {
	c := w.grpcurl()
	c.nodes = nodes
	c.loop()
	return c
}

func (c *caller) loop() {
	c.Loop++
	c.Previous, c.Refreshed = c.Refreshed, c.w.now
	for _, id := range c.nodes {
		c.w.Resolve(c.w.now, c.Caller, realNode(id))
	}
}

// run lets time pass, in loops that do not list.
func (c *caller) run(d time.Duration) {
	for ; d > 0; d -= scanInterval {
		c.w.wait(min(d, scanInterval))
		c.loop()
	}
}

func (c *caller) join(ids ...string) {
	c.nodes = append(c.nodes, ids...)
	c.loop()
}

func (c *caller) tryIncrease(delta int) error {
	w := c.w
	w.read(cloud.Grow)
	plan, err := w.PlanIncrease(w.now, c.Caller, delta)
	if err == nil {
		w.cloud.Desired = plan.To
		w.Increased(w.now, plan)
		w.read(cloud.Poll)
	}
	return err
}

func (c *caller) increase(delta int) {
	c.w.t.Helper()
	c.w.wantErr(c.tryIncrease(delta), nil)
}

// want checks a listing. "#2" is the second placeholder ever, "a:deleting" a machine
// that is not running, and "!Code" an error.
func (c *caller) want(listing string) {
	c.w.t.Helper()
	var got []string
	for _, instance := range c.w.Instances(c.w.now, c.Caller) {
		text, isSlot := strings.CutPrefix(instance.ID, slotPrefix)
		if isSlot {
			text = "#" + text
		}
		switch {
		case (isSlot || instance.Failure != nil) && instance.State != placeholder.Creating:
			c.w.t.Fatalf("%s is in state %d, in which the autoscaler would not wait for it or see its error", text, instance.State)
		case instance.Failure != nil:
			text += "!" + instance.Failure.Code
		case instance.State == placeholder.Deleting:
			text += ":deleting"
		case instance.State == placeholder.Creating && !isSlot:
			text += ":creating"
		}
		got = append(got, text)
	}
	if strings.Join(got, " ") != listing {
		c.w.t.Fatalf("listed %q, want %q", strings.Join(got, " "), listing)
	}
}

func (c *caller) release(slots ...int) int {
	var ids []string
	for _, n := range slots {
		ids = append(ids, slotPrefix+strconv.Itoa(n))
	}
	return c.w.Release(c.w.now, c.Caller, ids)
}

// remove deletes machines on a cloud that lowers its size as it accepts.
func (c *caller) remove(nodes ...placeholder.Node) error {
	w := c.w
	w.read(cloud.Check)
	batch := w.PlanRemovals()
	_, err := batch.Add(w.now, c.Caller, nodes)
	for i, removal := range batch.Removals {
		w.drop(removal.Machine.ProviderID)
		if !removal.KeepSize {
			w.cloud.Desired--
		}
		batch.Removed(w.now, i, !removal.KeepSize)
	}
	return err
}

func realNode(id string) placeholder.Node { return placeholder.Node{ProviderID: id} }

func invented(id string) placeholder.Node {
	return placeholder.Node{ProviderID: id, Kind: placeholder.Invented}
}
