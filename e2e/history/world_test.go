package history

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
	"github.com/scaleshim/scaleshim/sim/shimtest"
)

// The groups, by priority. No action touches spare, so every pod has somewhere to go.
const (
	first  = "first"
	second = "second"
	spare  = "spare"
)

const (
	groupMax      = 20
	provisionTime = 90 * time.Second
	// tick is how often Nodes come and go, and a dead shim is restarted.
	tick = 2 * time.Second
	// quickestBoot is the fault model's.
	quickestBoot = 30 * time.Second
	never        = 1000 * time.Hour
	// A Node outlasts its machine by nodeLingers.
	nodeLingers = 12 * time.Second
)

// cloudNames tries each of Azure's unverified behaviours both ways.
var cloudNames = []string{
	"aws", "aws ahead", "aws behind", "aws",
	"azure", "azure ahead, rolling back", "azure behind, flexible", "azure flexible, rolling back, delta writes",
	"azure parking", "azure ahead, parking, dropping", "azure behind, parking, rolling back, delta writes",
}

func newCloud(name string) (cloud rig.Rig, skew time.Duration) {
	has := func(word string) bool { return strings.Contains(name, word) }
	switch {
	case has("ahead"):
		skew = 5 * time.Minute
	case has("behind"):
		skew = -5 * time.Minute
	}
	if has("aws") {
		return rig.NewAWS(), skew
	}
	return rig.NewAzureWith(armsim.Options{
		Flexible: has("flexible"), RollBack: has("rolling back"), DeltaWrites: has("delta writes"), LateDecrement: has("rolling back"),
		DropPreempted: has("dropping"),
	}), skew
}

// world is one run. Only the run's own goroutine changes it.
type world struct {
	t       shimtest.T
	history history
	log     *slog.Logger
	witness *witness
	started time.Time

	cloud       *rig.Estate
	skew        time.Duration
	faults      sim.Faults
	faultsUntil time.Time
	omission    omission

	cluster camodel.Cluster
	pods    int
	// boot is how long each group's next machine takes to join, and joinsAt when
	// each machine does.
	boot    map[string]time.Duration
	joinsAt map[string]time.Time

	kube *kube
	// parks and starts count each machine's, as of the last tick.
	parks, starts          map[string]int
	offSince, stoppedUntil map[string]time.Time
	startedByOthers        map[string]bool

	// files is the shim's state folder. strays says that flags have been set that no shim will clear.
	files  string
	strays bool
	// lives counts the shims that have been started.
	lives   int
	process *process
	// current is process, for the autoscaler's goroutines.
	current        atomic.Pointer[process]
	link           *shimtest.Link
	stopAutoscaler func()
}

// run plays a history, lets the world heal, and fails t if a promise was broken.
func run(t shimtest.T, h history) tally {
	var trace bytes.Buffer
	files, err := os.MkdirTemp("", "history")
	if err != nil {
		t.Fatalf("%v", err)
	}
	defer os.RemoveAll(files)
	w := &world{
		t: t, history: h, files: files, stopAutoscaler: func() {},
		boot: map[string]time.Duration{}, joinsAt: map[string]time.Time{},
		parks: map[string]int{}, starts: map[string]int{}, startedByOthers: map[string]bool{},
		offSince: map[string]time.Time{}, stoppedUntil: map[string]time.Time{},
	}
	w.kube = &kube{Nodes: w.cluster.API(), world: w}
	w.witness = newWitness(w)
	simulated, skew := newCloud(h.Cloud)
	if aws, ok := simulated.(*rig.AWS); ok {
		aws.Unshielded = h.Unshielded
	}
	w.cloud, w.skew = rig.NewEstate(simulated), skew
	if h.SickSource != "" {
		w.cloud = rig.NewEstate(simulated, west)
	}
	w.cloud.AddGroup(sim.GroupSpec{Name: first, Min: h.Minimum, Max: groupMax, Running: h.Running + h.Parked, Parks: h.parks()})
	w.cloud.AddGroup(sim.GroupSpec{Name: h.idOf(second), Max: groupMax, Running: h.Parked, Parks: h.parks()})
	w.cloud.AddGroup(sim.GroupSpec{Name: spare, Max: groupMax})
	w.parkAtFirst(first, h.Parked)
	w.parkAtFirst(h.idOf(second), h.Parked)
	w.started, w.log = time.Now(), newTrace(&trace)
	w.heal()
	w.runKubelets()
	w.startShim()
	w.startAutoscaler()

	for _, s := range h.Steps {
		w.perform(s)
		w.pass(time.Duration(s.Then) * time.Millisecond)
		w.probe()
	}
	w.heal()
	w.pass(slowestLaunch) // Every launch lands, and every race is decided.
	w.clearStrays()
	judged := w.awaitConvergence() && w.wantNoSurplus()
	w.stopAutoscaler()
	w.process.kill()
	synctest.Wait()

	counts := w.audit()
	if judged {
		counts.JudgedPurchases++
	}
	if broken := w.witness.broken; len(broken) > 0 {
		t.Fatalf("%s\n\n%s\n%#v", broken[0], trace.String(), h)
	}
	return counts
}

func newTrace(out *bytes.Buffer) *slog.Logger {
	started := time.Now()
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		switch a.Key {
		case slog.TimeKey:
			return slog.Duration("t", a.Value.Time().Sub(started))
		case slog.LevelKey, "peer.address", "grpc.start_time", "grpc.request.deadline":
			return slog.Attr{}
		}
		return a
	}}))
}

func (w *world) pass(d time.Duration) {
	for ; d > 0; d -= tick {
		time.Sleep(min(d, tick))
		synctest.Wait()
		w.runKubelets()
		if !w.faultsUntil.IsZero() && !time.Now().Before(w.faultsUntil) {
			w.clearFaults()
		}
		w.limitOmissions()
		if w.process.dead.Load() {
			w.startShim()
		}
	}
}

func (w *world) runKubelets() {
	now := time.Now()
	for _, group := range w.groups() {
		for _, m := range w.cloud.State(group).Machines {
			name := cmp.Or(m.NodeName, group+"-"+path.Base(m.ProviderID))
			if w.joinsAt[m.ProviderID].IsZero() {
				w.joinsAt[m.ProviderID] = m.Launched.Add(w.boot[group])
			}
			switch {
			case m.End != sim.Alive && now.Sub(m.Ended) >= nodeLingers:
				w.cluster.RemoveNode(name)
			case m.End == sim.Alive && !m.Failed && w.followPower(group, m) && !now.Before(w.joinsAt[m.ProviderID]):
				w.cluster.AddNode(camodel.Node{Name: name, ProviderID: m.ProviderID, Pool: group, Ready: true})
				if len(m.Starts)+len(m.Parks) > 0 {
					w.cluster.SetReady(name, true)
				}
			}
		}
	}
}

// machine is the truth about one, or the zero value.
func (w *world) machine(providerID string) sim.Machine {
	for _, group := range w.groups() {
		for _, m := range w.cloud.State(group).Machines {
			if m.ProviderID == providerID {
				return m
			}
		}
	}
	return sim.Machine{}
}

// hasNode is false for what a loop still asks about after its end: a machine that was ended before its
// Node was seen, or the deleted Node of a parked machine.
func (w *world) hasNode(providerID string) bool {
	return w.machine(providerID).End == sim.Alive &&
		slices.ContainsFunc(w.cluster.Nodes(), func(node camodel.Node) bool { return node.ProviderID == providerID })
}

func (w *world) heal() {
	w.log.Info("HEAL")
	w.omission = omission{}
	w.kube.heal()
	for _, id := range slices.Sorted(maps.Keys(w.stoppedUntil)) {
		w.startAsAnother(id)
	}
	w.clearFaults()
	for _, group := range w.groups() {
		w.setLaunch(group, sim.Launch{Delay: time.Second})
		w.boot[group] = quickestBoot
		w.suspendTerminate(group, false)
	}
}

// clearStrays is an operator who clears the flags that no shim will, while no write is under way.
func (w *world) clearStrays() {
	if !w.onAWS() || !w.strays {
		return
	}
	w.stopAutoscaler()
	w.pass(3 * time.Minute)
	for _, group := range w.groups() {
		aws, name := w.aws(group)
		for _, m := range aws.State(name).Working() {
			aws.Protect(m.ProviderID, false)
		}
		w.witness.forgetOperatorFlags(group)
	}
	w.pass(time.Minute)
	w.startAutoscaler()
}

func (w *world) suspendTerminate(group string, suspended bool) {
	if aws, name := w.aws(group); aws != nil {
		aws.Configure(name, func(s *awssim.Settings) {
			if s.Suspended = nil; suspended {
				s.Suspended = []string{"Terminate"}
			}
		})
	}
}

func (w *world) addFault(lasts time.Duration, edit func(*sim.Faults)) {
	edit(&w.faults)
	w.faultsUntil = time.Now().Add(lasts)
	if f := w.faults; f.Hang || f.Throttles+f.ServerErrors+f.LostReplies+f.LateWrites+f.EmptyBodies+f.EmptyListings > 0 || f.WriteDelay > 0 || f.Latency > 0 || f.Unreadable != "" {
		w.witness.absent(lasts)
	}
	if w.faults.OmitOldest > 0 {
		w.witness.omitting(lasts)
	}
	w.applyFaults()
}

func (w *world) clearFaults() {
	w.faults, w.faultsUntil = sim.Faults{Skew: w.skew}, time.Time{}
	w.applyFaults()
}

func (w *world) applyFaults() {
	faults := w.faults
	faults.OmitOldest = max(faults.OmitOldest, w.omission.oldest)
	inFirst, inWest := faults, faults
	switch w.history.SickSource {
	case firstIsSick:
		inWest = sim.Faults{}
	case westIsSick:
		inFirst = sim.Faults{Skew: w.skew}
	}
	w.cloud.SetFaults(inFirst)
	if w.history.SickSource != "" {
		inWest.Skew = -w.skew
		inWest.Unreadable = strings.TrimPrefix(inWest.Unreadable, west+"/")
		w.cloud.Source(west).SetFaults(inWest)
	}
}

// aws returns the simulator that has a group, or nil on Azure, and its own name for the group.
func (w *world) aws(group string) (aws *rig.AWS, name string) {
	in, name := w.cloud.Locate(group)
	aws, _ = in.(*rig.AWS)
	return aws, name
}

func (w *world) setLaunch(group string, launch sim.Launch) {
	w.witness.launchChanged(group, launch)
	w.cloud.SetLaunch(group, launch)
}

func (w *world) writeAsAnother(group string, delta int) {
	floor := 0
	if group == first {
		floor = w.history.Minimum
	}
	w.cloud.SetDesired(group, min(max(w.cloud.State(group).Desired+delta, floor), groupMax))
}

func (w *world) startAutoscaler() {
	w.stopAutoscaler()
	link := &shimtest.Link{Current: w.runningShim}
	w.link = link
	autoscaler := camodel.New(pb.NewCloudProviderClient(link), &w.cluster, camodel.Config{
		Behaviour: w.history.Autoscaler, Priority: w.groups(), ProvisionTime: provisionTime, UnneededTime: 40 * time.Second,
		OnCall: w.witness.call, OnEvent: w.witness.event,
	})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { autoscaler.Run(ctx) })
	w.stopAutoscaler = func() {
		cancel()
		running.Wait()
		autoscaler.Stop()
		link.Close()
	}
}
