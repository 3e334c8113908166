package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// omission is how long listings may lack a machine, and so how long the shim may leave a size alone.
const omission = 5 * time.Minute

// quickBoot is how long a machine of Second takes to join.
const quickBoot = 2 * time.Second

// run is one playing of a scenario. It also stands in for the kubelets and the
// node controller, on every tick of every wait, so it needs no goroutine.
type run struct {
	Stage
	t *testing.T
	// m is Timing.Provision.
	m     time.Duration
	began time.Time
	// failed is when the cloud let the autoscaler down, if the story has that.
	failed time.Time
	notes  []line

	// boot decides how the nth machine of First joins, counting from zero.
	boot func(n int) boot
	// outage is when the autoscaler had no shim, and so could not finish its loops.
	outage struct{ from, until time.Time }
	// extraWait is added to the limit of every wait.
	extraWait time.Duration
	// parks is the scenario's Parks.
	parks bool
	// lingers keeps the Nodes of ended machines.
	lingers bool
	// secondHasGPUs has each Node of Second offer a GPU.
	secondHasGPUs bool
	// held keeps every machine from joining, for now.
	held bool
	// writtenOff is by how much the cloud's size of First stays above the target.
	writtenOff int
	// nodes has every Node there has been, by its machine's provider ID.
	nodes map[string]*node
}

func newRun(t *testing.T, stage Stage) *run {
	return &run{
		Stage: stage,
		t:     t,
		m:     stage.Timing.Provision,
		began: time.Now(),
		boot:  func(int) boot { return boot{joins: stage.Timing.Boot} },
		nodes: map[string]*node{},
	}
}

// setUp makes both groups, and joins the machines that First already has.
func (r *run) setUp(first sim.GroupSpec) {
	first.Name, first.Parks = First, r.parks
	for _, spec := range []sim.GroupSpec{first, {Name: Second}} {
		spec.Max, spec.Labels = cmp.Or(spec.Max, 10), map[string]string{PoolLabel: spec.Name}
		r.Cloud.AddGroup(spec)
	}
	r.tend()
}

// begin sets up, gives every Node a pod, and starts the shim and the autoscaler.
func (r *run) begin(first sim.GroupSpec) {
	r.setUp(first)
	r.occupy(len(r.nodes))
	r.start()
}

// occupy adds pods that have room already.
func (r *run) occupy(n int) {
	r.World.AddPods(n, "")
	r.awaitPlaced()
}

// start returns once the autoscaler has finished a loop.
func (r *run) start() {
	r.World.Start()
	r.awaitLoops(2)
}

func (r *run) addPods(n int) {
	r.note("cluster", "pods added: %d", n)
	r.World.AddPods(n, "")
}

// await ticks until done, unless the run has failed already. Its limit only ends a
// run that is stuck: how soon a thing must happen is asserted in loops.
func (r *run) await(what string, done func() bool) {
	r.t.Helper()
	limit := time.Now().Add(2*r.m + 2*time.Minute + r.extraWait)
	for r.tend(); !done(); r.tend() {
		if r.t.Failed() || time.Now().After(limit) {
			r.t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(r.Timing.Scan / 2)
	}
}

// awaitLoops waits until n more loops have started.
func (r *run) awaitLoops(n int) {
	r.t.Helper()
	since := time.Now()
	r.await("the autoscaler loops", func() bool { return loopsSince(r.World.Events(), since) >= n })
}

// watchUntil lets the world run until then, and for two more loops.
func (r *run) watchUntil(then time.Time) {
	r.t.Helper()
	for ; time.Now().Before(then); r.tend() {
		time.Sleep(r.Timing.Scan / 2)
	}
	r.awaitLoops(2)
}

func (r *run) awaitPlaced() {
	r.t.Helper()
	r.await("every pod is placed", func() bool { return r.World.Pending() == 0 })
}

// settle waits for every pod, and then long enough for a surplus to show.
func (r *run) settle() {
	r.t.Helper()
	if r.World.Pending() > 0 {
		r.awaitPlaced()
		r.note("cluster", "every pod is placed")
	}
	r.awaitLoops(3)
}

// awaitAsked returns the autoscaler's first increase of a group.
func (r *run) awaitAsked(group string) camodel.Event {
	r.t.Helper()
	r.await("the autoscaler asks "+group, func() bool { return len(r.events(camodel.Asked, group)) > 0 })
	return r.events(camodel.Asked, group)[0]
}

// awaitWrite returns the time at which the cloud first grew First.
func (r *run) awaitWrite() time.Time {
	r.t.Helper()
	r.await("the cloud is asked for machines", func() bool { return len(r.Cloud.State(First).Writes) > 0 })
	return r.Cloud.State(First).Writes[0].At
}

// awaitTarget waits until the autoscaler is told this size for First.
func (r *run) awaitTarget(size int) {
	r.t.Helper()
	r.await(fmt.Sprintf("the target of %s is %d", First, size), func() bool { return r.World.Target(First) == size })
}

// awaitSize waits until the cloud agrees as well.
func (r *run) awaitSize(size int) {
	r.t.Helper()
	r.awaitTarget(size)
	r.await(fmt.Sprintf("the cloud's size of %s is %d", First, size), func() bool {
		state := r.Cloud.State(First)
		return state.Desired == size+r.writtenOff && len(state.Working()) == size
	})
}

// neverAppear notes that n machines of First were asked for in vain.
func (r *run) neverAppear(n int) {
	if r.KeepsSize {
		r.writtenOff = n
	}
	if r.CloudName == "azure" {
		r.extraWait = omission
	}
}

// events returns those of one kind, about one group or, if it is empty, any.
func (r *run) events(kind camodel.Kind, group string) []camodel.Event {
	var found []camodel.Event
	for _, event := range r.World.Events() {
		if event.Kind == kind && (group == "" || event.Group == group) {
			found = append(found, event)
		}
	}
	return found
}

// loopsSince counts the loops that started after a time.
func loopsSince(events []camodel.Event, since time.Time) (n int) {
	for _, event := range slices.Backward(events) {
		if !event.At.After(since) {
			break
		}
		if event.Kind == camodel.LoopStarted {
			n++
		}
	}
	return n
}

// aws is the simulator's own controls, for a story that is told only there.
func (r *run) aws() *rig.AWS { return r.Cloud.(*rig.AWS) }

// azure is the same for Azure.
func (r *run) azure() *rig.Azure { return r.Cloud.(*rig.Azure) }

// watchFor is watchUntil, from now.
func (r *run) watchFor(d time.Duration) {
	r.t.Helper()
	r.watchUntil(time.Now().Add(d))
}

// interrupt does something that cuts the running autoscaler off from its shim, and
// returns once it has finished a loop again.
func (r *run) interrupt(what string, do func()) {
	r.t.Helper()
	r.note("test", "%s", what)
	// A loop that is under way ends too, and so does each until gRPC has dialled again.
	r.outage.from, r.outage.until = time.Now(), time.Now().Add(time.Hour)
	do()
	r.await("the autoscaler has its shim back", func() bool {
		since := time.Now()
		r.awaitLoops(2)
		aborted := r.events(camodel.LoopAborted, "")
		return len(aborted) == 0 || aborted[len(aborted)-1].At.Before(since)
	})
	r.outage.until = time.Now()
}

func (r *run) restartShim() {
	r.interrupt("restarts the shim", func() {
		r.World.KillShim()
		r.World.Start()
	})
}
