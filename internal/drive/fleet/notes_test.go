package fleet_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/news"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/internal/drive/report"
	"github.com/scaleshim/scaleshim/placeholder"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// Each call to the cloud takes cloudLatency, and each to the API server storeLatency.
const (
	cloudLatency = 100 * time.Millisecond
	storeLatency = 40 * time.Millisecond
)

// deployment is pods without files, on a group of four of which an operator has protected the last.
type deployment struct {
	t     *testing.T
	aws   *rig.AWS
	store sim.Store
}

// pod is a world whose notes go to the store alone.
type pod struct {
	*world
	client *sim.StoreClient
}

func onDeployment(t *testing.T, test func(*deployment)) {
	synctest.Test(t, func(t *testing.T) {
		d := &deployment{t: t, aws: rig.NewAWS()}
		d.aws.AddGroup(sim.GroupSpec{Name: group, Max: 10, Running: 4})
		d.aws.Protect(d.machine(3).ProviderID, true)
		d.aws.SetFaults(sim.Faults{Latency: cloudLatency})
		test(d)
	})
}

func (d *deployment) machine(i int) sim.Machine { return d.aws.State(group).Machines[i] }

func (d *deployment) newPod() pod {
	p := pod{world: &world{t: d.t, cloud: d.aws, log: &logBuffer{}}, client: d.store.Client()}
	p.client.SetFaults(sim.StoreFaults{Latency: storeLatency})
	p.store = p.client
	p.start()
	return p
}

// newLeader has an autoscaler that has looped for a while.
func (d *deployment) newLeader() pod {
	p := d.newPod()
	p.loop(30 * time.Second)
	return p
}

func (p pod) kill() {
	p.spy.kill()
	p.client.SetFaults(sim.StoreFaults{Away: true})
	p.conn.Close()
}

func (d *deployment) flagged() (indices []int) {
	for i, m := range d.aws.State(group).Machines {
		if m.Protected && m.End == sim.Alive {
			indices = append(indices, i)
		}
	}
	return indices
}

// wantAtRest checks that the first machines ended so, that the others work, and that only the operator's flag is left.
func (d *deployment) wantAtRest(when time.Duration, ends ...sim.End) {
	d.t.Helper()
	state := d.aws.State(group)
	ends = append(ends, make([]sim.End, 4-len(ends))...)
	sameEnd := func(m sim.Machine, end sim.End) bool { return m.End == end && m.Decrements <= 1 }
	if !slices.EqualFunc(state.Machines[:4], ends, sameEnd) || !slices.Equal(d.flagged(), []int{3}) {
		d.t.Errorf("killed after %s, the flags are on %v, and the group is %+v", when, d.flagged(), state)
	}
}

// instants are close together while calls are under way, and then every few seconds.
func instants(from, to time.Duration) (all []time.Duration) {
	for at := from; at < to; at += cloudLatency {
		if all = append(all, at); at > 1500*time.Millisecond {
			at += 8 * time.Second
		}
	}
	return all
}

func TestAPodIsKilledAtEachInstantOfAHold(t *testing.T) {
	killedWithFlags := 0
	for _, after := range instants(0, timers.Hold+10*time.Second) {
		onDeployment(t, func(d *deployment) {
			d.aws.SetLaunch(group, sim.Launch{Outcome: sim.Silent})
			d.aws.RaceNextShrink(group)
			old := d.newLeader()
			old.giveUpOnOne()
			time.Sleep(after)
			old.kill()
			if len(d.flagged()) > 1 {
				killedWithFlags++
			}
			d.newPod().loop(4 * time.Minute)
			d.wantAtRest(after)
		})
	}
	if killedWithFlags < 8 {
		t.Errorf("only %d kills came during a hold", killedWithFlags)
	}
}

func TestAPodIsKilledAtEachInstantOfAPromisedDelete(t *testing.T) {
	const replacement = 40 * time.Second
	// The answer does not wait for the note, so the first instant is when that has been saved.
	for _, after := range instants(2*storeLatency, replacement+10*time.Second) {
		onDeployment(t, func(d *deployment) {
			old := d.newLeader()
			d.aws.Replace(d.machine(1).ProviderID, replacement)
			time.Sleep(time.Second)
			victim := placeholder.Node{ProviderID: d.machine(0).ProviderID}
			old.check(old.conn.Delete(old.within(timers.Write), group, []placeholder.Node{victim}))
			time.Sleep(after)
			old.kill()

			next := d.newPod()
			if _, found, err := next.conn.GroupForNode(victim); (found && d.machine(0).End == sim.Alive) || err != nil {
				t.Errorf("killed after %s, a new autoscaler would lift the taint (%v)", after, err)
			}
			next.loop(3 * time.Minute)
			d.wantAtRest(after, sim.Deleted, sim.Reclaimed)
			next.want(3, 3)
		})
	}
}

// The standby has not read the promise yet, or cannot, when its autoscaler starts.
func TestAPromiseIsDroppedOnceItsNodeMayHaveLostTheTaint(t *testing.T) {
	onDeployment(t, func(d *deployment) {
		old, next := d.newLeader(), d.newPod()
		next.client.SetFaults(sim.StoreFaults{Away: true})
		d.aws.Replace(d.machine(1).ProviderID, 40*time.Second)
		time.Sleep(time.Second)
		old.check(old.conn.Delete(old.within(timers.Write), group, old.nodes(0, 1)))
		time.Sleep(time.Second)
		old.kill()
		next.loop(10 * time.Second)
		next.client.SetFaults(sim.StoreFaults{})
		next.loop(3 * time.Minute)
		d.wantAtRest(0, sim.Alive, sim.Reclaimed)
		next.want(4, 4)
	})
}

func TestASidecarThatHasLostTheLeaseLeavesItsWorkToTheNext(t *testing.T) {
	onDeployment(t, func(d *deployment) {
		d.aws.SetLaunch(group, sim.Launch{Outcome: sim.Silent})
		old, standby := d.newLeader(), d.newPod()
		old.giveUpOnOne()
		time.Sleep(15 * time.Second)
		standby.loop(timers.Hold + 10*time.Second)
		began := time.Now()
		if old.stop(); time.Since(began) > time.Second || len(d.flagged()) != 4 {
			t.Errorf("it took %s to stop, and left the flags on %v", time.Since(began), d.flagged())
		}
		standby.loop(3 * time.Minute)
		d.wantAtRest(0)
	})
}

func TestAStopWithNoSuccessorFinishesItsHoldAndItsNote(t *testing.T) {
	onDeployment(t, func(d *deployment) {
		d.aws.SetLaunch(group, sim.Launch{Outcome: sim.Silent})
		only := d.newLeader()
		only.giveUpOnOne()
		time.Sleep(2 * time.Second)
		only.stop()
		d.wantAtRest(0)
		// A flag that is set afterwards is someone else's.
		d.aws.Protect(d.machine(0).ProviderID, true)
		if d.newPod().loop(4 * time.Minute); !slices.Equal(d.flagged(), []int{0, 3}) {
			t.Errorf("the flags are on %v", d.flagged())
		}
	})
}

// An uninstall deletes the service account, so the API server rejects the pod's token.
func TestAStopClearsItsFlagsWithoutTheAPIServer(t *testing.T) {
	onDeployment(t, func(d *deployment) {
		d.aws.SetLaunch(group, sim.Launch{Outcome: sim.Silent})
		only := d.newLeader()
		only.giveUpOnOne()
		time.Sleep(2 * time.Second)
		only.client.SetFaults(sim.StoreFaults{Away: true})
		only.stop()
		d.wantAtRest(0)
	})
}

func TestOnlyALowerWaitsForKubernetes(t *testing.T) {
	took := make(map[bool]time.Duration)
	for _, hangs := range []bool{false, true} {
		onDeployment(t, func(d *deployment) {
			d.aws.SetLaunch(group, sim.Launch{Outcome: sim.Silent})
			p := d.newLeader()
			p.client.SetFaults(sim.StoreFaults{Hang: hangs, Latency: storeLatency})
			p.giveUpOnOne()
			time.Sleep(3 * time.Second)
			if lowered := d.aws.State(group).Desired == 4; lowered == hangs || (len(d.flagged()) > 1) == hangs {
				t.Errorf("with hangs=%v, the group is %+v", hangs, d.aws.State(group))
			}
			began := time.Now()
			p.check(p.conn.Delete(p.within(timers.Write), group, p.nodes(0, 1)))
			p.check(p.conn.Increase(p.within(timers.Write), group, 2))
			took[hangs] = time.Since(began)
			if state := d.aws.State(group); state.Desired != 5 || d.machine(0).End != sim.Deleted {
				t.Errorf("with hangs=%v, the group is then %+v", hangs, state)
			}

			p.check(p.conn.Decrease(d.t.Context(), group, 2))
			p.loop(time.Minute)
			p.client.SetFaults(sim.StoreFaults{})
			p.loop(8 * time.Minute)
			p.want(3, 3)
			d.wantAtRest(0, sim.Deleted)
		})
	}
	if took[true] > took[false] {
		t.Errorf("a delete and an increase took %s, and %s with the API server there", took[true], took[false])
	}
}

func TestTheNextPodKnowsTheLastFailure(t *testing.T) {
	onDeployment(t, func(d *deployment) {
		// The spy hides the cloud's record.
		d.aws.SetLaunch(group, sim.Launch{Outcome: sim.StockOut})
		old := d.newLeader()
		old.check(old.conn.Increase(d.t.Context(), group, 1))
		old.loop(10 * time.Second)
		old.check(old.conn.Decrease(d.t.Context(), group, 1))
		old.loop(2 * time.Minute)
		before, _, _ := old.fleet.GroupStatus(group)
		old.kill()

		next := d.newPod()
		after, _, _ := next.fleet.GroupStatus(group)
		history, _ := next.fleet.History(report.HistoryQuery{Group: group})
		isInherited := func(e *report.Entry) bool {
			return e.Kind == news.CapacityFailed && e.Past
		}
		if after.Failing.Count == 0 || !after.Failing.Since.Equal(before.Failing.Since) || !slices.ContainsFunc(history.Entries, isInherited) {
			t.Errorf("it was failing as %+v, and now is as %+v, with %d events", before.Failing, after.Failing, len(history.Entries))
		}
	})
}

func TestAStopBeforeTheFirstListingFinishesWhatTheFilesHold(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 3, Launch: sim.Launch{Outcome: sim.Silent}}, func(t *testing.T, w *world) {
		flagged := func() bool {
			return slices.ContainsFunc(w.cloud.State(group).Machines, func(m sim.Machine) bool { return m.Protected })
		}
		w.loop(30 * time.Second)
		w.giveUpOnOne()
		time.Sleep(2 * time.Second)
		w.spy.kill()
		wasFlagged := flagged()

		w.cloud.SetFaults(sim.Faults{Latency: time.Second})
		backend, err := w.cloud.Backend(t.Context(), nil)
		w.check(err)
		stopped, stop := context.WithCancel(t.Context())
		stop()
		fleet.New(backend, fleet.Options{StateDir: w.stateDir}).Run(stopped)
		if !wasFlagged || flagged() {
			t.Errorf("there were flags: %v; the group is %+v", wasFlagged, w.cloud.State(group))
		}
	})
}
