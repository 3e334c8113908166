package scenario_test

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// The groups of the day. An operator tends web, AWS churns spot, and batch has a launch hook.
const web, spot, batch = "web", "spot", "batch"

var dayGroups = []string{web, spot, batch}

const (
	dayLasts = 8 * time.Hour
	dayTick  = 10 * time.Second
	// A busy cluster shortens the autoscaler's timers, or it would never scale down.
	dayUnneeded, dayDelayAfterAdd = 3 * time.Minute, 30 * time.Second
	// replacementWait is the longest that a delete may wait for a replacement to end.
	replacementWait = 5 * time.Minute
)

// TestAnOrdinaryDay has no failure in it. Nothing that scaleshim does to the cloud may then
// differ from what the in-tree provider would do.
func TestAnOrdinaryDay(t *testing.T) {
	if testing.Short() {
		t.Skip("eight hours take a while")
	}
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		d := newDay(t)
		script := d.script()
		for elapsed := time.Duration(0); elapsed < dayLasts+replacementWait*3 && !t.Failed(); elapsed += dayTick {
			for _, happen := range script[elapsed] {
				happen()
			}
			d.tend()
			d.checkScaleDown()
			time.Sleep(dayTick)
		}
		d.checkRequests()
		for _, group := range dayGroups {
			d.checkWrites(group)
			d.checkMachines(group)
		}
		if n := d.aws.Calls()["SetInstanceProtection"]; n > 0 {
			t.Errorf("%d calls set or cleared protection flags", n)
		}
		t.Logf("%d increases and %d deletes, in these calls: %v", len(d.increases), len(d.deleted), d.aws.Calls())
		if writes := len(d.increases) + len(d.deleted); writes < int(dayLasts/time.Minute)*3/4 {
			t.Errorf("%d writes make too quiet a day", writes)
		}
	})
}

type day struct {
	*kubelets
	aws    *rig.AWS
	random *rand.Rand
	// idleSince is by Node, and starts again with the autoscaler.
	idleSince map[string]time.Time
	// replaced are the machines that AWS was told to replace launch-first, and protected the operator's.
	replaced, protected map[string]bool

	// The autoscaler's calls fill the rest, under calls.
	calls     sync.Mutex
	increases []camodel.Call
	// deleted is when each machine's delete was answered.
	deleted map[string]time.Time
}

func newDay(t *testing.T) *day {
	d := &day{
		aws: rig.NewAWS(), random: rand.New(rand.NewPCG(1, 8)),
		idleSince: map[string]time.Time{}, replaced: map[string]bool{}, protected: map[string]bool{}, deleted: map[string]time.Time{},
	}
	for _, name := range dayGroups {
		spec := sim.GroupSpec{Name: name, Max: 40, Running: 3, Labels: map[string]string{scenario.PoolLabel: name}, Launch: sim.Launch{Delay: 3 * time.Second}}
		d.aws.AddGroupWith(spec, func(s *awssim.Settings) {
			if name == batch {
				s.PendingFor = 2 * time.Minute // Its Nodes join while the hook holds them.
			}
		})
	}
	d.kubelets = newKubelets(t, d.aws, dayGroups...)
	d.config.UnneededTime, d.config.DelayAfterAdd, d.config.OnCall = dayUnneeded, dayDelayAfterAdd, d.record
	for _, name := range dayGroups {
		d.SetPods(3, name)
	}
	d.Start()
	return d
}

// script is what happens, by the time since the start.
func (d *day) script() map[time.Duration][]func() {
	script := map[time.Duration][]func(){}
	at := func(when time.Duration, happen func()) { script[when] = append(script[when], happen) }
	every := func(first, period time.Duration, happen func()) {
		for when := first; when < dayLasts; when += period {
			at(when, happen)
		}
	}
	for i, group := range dayGroups {
		every(time.Duration(i+1)*dayTick, 5*time.Minute, func() { d.SetPods(1+d.random.IntN(7), group) })
	}
	every(2*time.Minute, 7*time.Minute, func() {
		old := d.anyMachine(spot)
		d.replaced[old] = true
		d.aws.Replace(old, 2*time.Minute)
	})
	every(9*time.Minute, 19*time.Minute, func() { d.aws.Evict(d.anyMachine(spot)) })
	every(13*time.Minute, 47*time.Minute, func() { d.resize(web, 3) })
	every(6*time.Minute, 31*time.Minute, func() {
		machine := d.anyMachine(web)
		d.protected[machine] = true
		d.aws.Protect(machine, true)
	})
	every(26*time.Minute, 31*time.Minute, d.liftProtection)
	at(time.Hour, func() { d.aws.StartRefresh(batch) })
	at(5*time.Hour, func() { d.aws.StartRefreshWith(spot, awssim.Refresh{LaunchesFirst: true}) })

	// EKS adds machines, ends the old ones by ID, and steps the size down again.
	const upgrade, surge, step = 3 * time.Hour, 2, 2 * time.Minute
	var old []sim.Machine
	at(upgrade, func() {
		old = d.aws.State(web).Working()
		d.resize(web, surge)
	})
	for i := range 8 {
		at(upgrade+time.Duration(i+1)*step, func() {
			if i < len(old) {
				d.aws.Terminate(old[i].ProviderID)
			}
		})
	}
	for i := range surge {
		at(upgrade+time.Duration(i+9)*step, func() { d.resize(web, -1) })
	}

	// The pod is replaced just after a round of increases.
	at(4*time.Hour+40*time.Second, func() {
		d.replacePod()
		clear(d.idleSince)
	})
	return script
}

func (d *day) anyMachine(group string) string {
	working := d.aws.State(group).Working()
	return working[d.random.IntN(len(working))].ProviderID
}

func (d *day) resize(group string, by int) { d.aws.SetDesired(group, d.aws.State(group).Desired+by) }

// liftProtection checks that the operator's flags have stayed until now.
func (d *day) liftProtection() {
	for _, m := range d.aws.State(web).Working() {
		if d.protected[m.ProviderID] != m.Protected {
			d.t.Errorf("%s has the flag %t, and the operator left it at %t", m.ProviderID, m.Protected, d.protected[m.ProviderID])
		}
		d.aws.Protect(m.ProviderID, false)
	}
	clear(d.protected)
}

func (d *day) record(call camodel.Call) {
	d.calls.Lock()
	defer d.calls.Unlock()
	if listing, ok := call.Response.(*pb.NodeGroupsResponse); ok {
		for _, group := range listing.GetNodeGroups() {
			if group.GetMinSize() > 0 {
				d.t.Errorf("%s is shown with the minimum %d, which restarts the timers of its nodes", group.GetId(), group.GetMinSize())
			}
		}
	}
	if _, ok := call.Request.(*pb.NodeGroupIncreaseSizeRequest); ok {
		d.increases = append(d.increases, call)
	}
	scaledDown, unregistered := call.Deleted()
	for _, machine := range scaledDown {
		d.deleted[machine] = call.Ended
	}
	if len(unregistered) > 0 {
		d.t.Errorf("the autoscaler gave up on %v", unregistered)
	}
}

// checkScaleDown fails if a node is still there that the autoscaler's own timers let go.
func (d *day) checkScaleDown() {
	d.calls.Lock()
	defer d.calls.Unlock()
	const slack = 4 * dayTick
	mayScaleDown := len(d.increases) == 0 || time.Since(d.increases[len(d.increases)-1].Ended) > dayDelayAfterAdd+slack
	for _, node := range d.Nodes() {
		since, wasIdle := d.idleSince[node.Name]
		switch {
		case node.Busy || node.Tainted:
			delete(d.idleSince, node.Name)
		case !wasIdle:
			d.idleSince[node.Name] = time.Now()
		case mayScaleDown && time.Since(since) > dayUnneeded+slack:
			d.t.Errorf("%s of %s has been idle for %v", node.Name, node.Pool, time.Since(since))
		}
	}
}

func (d *day) checkRequests() {
	for _, event := range d.Events() {
		if event.Kind == camodel.BackedOff || event.Kind == camodel.Told || event.Kind == camodel.LoopAborted {
			d.t.Errorf("at %s, the autoscaler says of %q: %s", event.At.Format(time.TimeOnly), event.Group, event.Text)
		}
	}
	if n := d.Pending(); n > 0 {
		d.t.Errorf("%d pods are still pending", n)
	}
}

// checkWrites allows only sizes that add to the true one what an increase asks for. Any other is a
// repair or a lowering, or undoes what the operator has set.
func (d *day) checkWrites(group string) {
	for _, write := range d.aws.State(group).Writes {
		wasAskedFor := slices.ContainsFunc(d.increases, func(call camodel.Call) bool {
			request := call.Request.(*pb.NodeGroupIncreaseSizeRequest)
			during := !write.At.Before(call.Started) && !write.At.After(call.Ended)
			return request.GetId() == group && during && write.To > write.From && write.To-write.From <= int(request.GetDelta())
		})
		if !wasAskedFor {
			d.t.Errorf("at %s, the size of %s was written from %d to %d", write.At.Format(time.TimeOnly), group, write.From, write.To)
		}
	}
}

func (d *day) checkMachines(group string) {
	for _, m := range d.aws.State(group).Machines {
		asked, wasAskedFor := d.deleted[m.ProviderID]
		switch {
		case m.End == sim.ScaledIn, m.End == sim.Deleted && !wasAskedFor:
			d.t.Errorf("at %s, %s of %s was ended, and nobody had asked for that", m.Ended.Format(time.TimeOnly), m.ProviderID, group)
		case !wasAskedFor:
		case m.End == sim.Alive || m.Ended.Sub(asked) > replacementWait+dayTick:
			d.t.Errorf("the delete of %s of %s at %s was not carried out in time", m.ProviderID, group, asked.Format(time.TimeOnly))
		case m.End == sim.Deleted && m.Decrements == 0 && !d.replaced[m.ProviderID]:
			d.t.Errorf("at %s, %s of %s was scaled down and bought back", m.Ended.Format(time.TimeOnly), m.ProviderID, group)
		}
	}
}
