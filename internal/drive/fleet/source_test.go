package fleet_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/timers"
	"github.com/scaleshim/scaleshim/internal/drive/fleet"
	"github.com/scaleshim/scaleshim/internal/drive/report"
	"github.com/scaleshim/scaleshim/placeholder"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const westGroup = "west/" + group

// estate is a fleet of two sources, each with a group of the same name and two machines.
type estate struct {
	*rig.Estate
	t     *testing.T
	fleet *fleet.Fleet
	conn  *fleet.Connection
}

func onEachEstate(t *testing.T, test func(*testing.T, *estate)) {
	for _, name := range rig.Clouds {
		t.Run(name, func(t *testing.T) { onEstate(t, name, test) })
	}
}

func onEstate(t *testing.T, cloudName string, test func(*testing.T, *estate)) {
	synctest.Test(t, func(t *testing.T) {
		first, err := rig.New(cloudName)
		if err != nil {
			t.Fatal(err)
		}
		e := &estate{Estate: rig.NewEstate(first, "west"), t: t}
		for _, id := range []string{group, westGroup} {
			e.AddGroup(sim.GroupSpec{Name: id, Max: 20, Running: 2})
		}
		test(t, e)
	})
}

func (e *estate) check(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e *estate) backends() (first, west cloud.Backend) {
	first, others, err := e.Backends(e.t.Context())
	e.check(err)
	return first, others[0].Backend
}

func (e *estate) start() { e.serve(e.backends()) }

func (e *estate) serve(first, west cloud.Backend) {
	e.fleet = fleet.New(first, fleet.Options{
		Sources: []fleet.Source{{Name: "west", Backend: west}}, OnPanic: func(cause any) { e.t.Errorf("a panic: %v", cause) },
	})
	var running sync.WaitGroup
	running.Go(func() { e.fleet.Run(e.t.Context()) })
	e.t.Cleanup(running.Wait)
	<-e.fleet.Ready()
	e.conn = e.fleet.Connect()
}

func (e *estate) node(id string, i int) placeholder.Node {
	return placeholder.Node{ProviderID: e.State(id).Working()[i].ProviderID}
}

// loop makes an autoscaler's calls for a time, in a cluster with the Nodes of the given groups. It
// returns the bounds that it saw last.
func (e *estate) loop(d time.Duration, withNodes ...string) map[string]placeholder.Bounds {
	e.t.Helper()
	bounds := make(map[string]placeholder.Bounds)
	for ; d > 0; d -= 10 * time.Second {
		e.check(e.conn.Refresh(e.t.Context()))
		groups, err := e.conn.Groups()
		e.check(err)
		clear(bounds)
		for _, b := range groups {
			bounds[b.ID] = b
		}
		for _, id := range withNodes {
			for i := range e.State(id).Working() {
				_, _, err := e.conn.GroupForNode(e.node(id, i))
				e.check(err)
			}
		}
		time.Sleep(10 * time.Second)
	}
	return bounds
}

func (e *estate) wantGroups(want ...string) {
	e.t.Helper()
	if got := slices.Sorted(maps.Keys(e.loop(time.Second))); !slices.Equal(got, want) {
		e.t.Errorf("the groups are %v, want %v", got, want)
	}
}

func (e *estate) hasFinding(words string) bool {
	return slices.ContainsFunc(e.fleet.Status().Findings, func(f cloud.Finding) bool { return strings.Contains(f.Problem, words) })
}

// gauge returns the value of the series that has the given label value, or NaN.
func (e *estate) gauge(name, value string) float64 {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(e.fleet)
	families, err := registry.Gather()
	e.check(err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == name && metric.GetLabel()[0].GetValue() == value {
				return metric.GetGauge().GetValue()
			}
		}
	}
	return math.NaN()
}

func TestGroupsOfOneNameNeverMix(t *testing.T) {
	onEachEstate(t, func(t *testing.T, e *estate) {
		e.SetLaunch(westGroup, sim.Launch{Outcome: sim.Silent})
		e.start()
		e.loop(time.Minute, group, westGroup)
		e.check(e.conn.Increase(t.Context(), westGroup, 3))
		if here, there := e.State(group).Desired, e.State(westGroup).Desired; here != 2 || there != 5 {
			t.Errorf("the sizes are %d and %d", here, there)
		}
		if here, there := e.gauge("scaleshim_group_target", group), e.gauge("scaleshim_group_target", westGroup); here != 2 || there != 5 {
			t.Errorf("the metrics have the targets %v and %v", here, there)
		}
		instances, err := e.conn.Instances(westGroup)
		e.check(err)
		for _, instance := range instances {
			node := placeholder.Node{ProviderID: instance.ID, Kind: placeholder.Real}
			if bounds, _, err := e.conn.GroupForNode(node); bounds.ID != westGroup {
				t.Errorf("%s is in %q (%v)", instance.ID, bounds.ID, err)
			}
			if err := e.conn.Delete(t.Context(), group, []placeholder.Node{node}); !errors.Is(err, fleet.ErrWrongGroup) {
				t.Errorf("deleting %s from the other group: %v", instance.ID, err)
			}
		}
		here, err := e.fleet.Template(group)
		e.check(err)
		there, err := e.fleet.Template(westGroup)
		e.check(err)
		e.check(e.conn.Delete(t.Context(), westGroup, []placeholder.Node{e.node(westGroup, 0)}))
		if len(instances) != 5 || slices.Equal(here, there) || len(e.State(group).Working()) != 2 || len(e.State(westGroup).Working()) != 1 {
			t.Errorf("with %d instances, the groups are %+v and %+v", len(instances), e.State(group), e.State(westGroup))
		}
	})
}

// sicknesses each return their cure.
var sicknesses = map[string]func(rig.Rig) (cure func()){
	"hung":      withFaults(sim.Faults{Hang: true}),
	"throttled": withFaults(sim.Faults{Throttles: math.MaxInt}),
	"denied": func(in rig.Rig) func() {
		denier := in.(interface{ Deny(...string) })
		denier.Deny("DescribeAutoScalingGroups", "Microsoft.Compute/virtualMachineScaleSets/read")
		return func() { denier.Deny() }
	},
}

func withFaults(faults sim.Faults) func(rig.Rig) func() {
	return func(in rig.Rig) func() {
		in.SetFaults(faults)
		return func() { in.SetFaults(sim.Faults{}) }
	}
}

// work is a loop with an increase and a delete. It returns how long the calls took in virtual time,
// where only waiting counts.
func (e *estate) work(id string) time.Duration {
	e.t.Helper()
	began := time.Now()
	ctx, cancel := context.WithTimeout(e.t.Context(), timers.Write)
	defer cancel()
	e.check(e.conn.Refresh(ctx))
	e.check(e.conn.Increase(ctx, id, 1))
	e.check(e.conn.Delete(ctx, id, []placeholder.Node{e.node(id, 0)}))
	return time.Since(began)
}

func TestASickSourceHarmsNoOther(t *testing.T) {
	for name, sicken := range sicknesses {
		t.Run(name, func(t *testing.T) {
			onEachEstate(t, func(t *testing.T, e *estate) {
				e.SetFaults(sim.Faults{Latency: 100 * time.Millisecond})
				e.start()
				e.loop(6*time.Minute, group, westGroup)
				usual := e.work(group)
				e.loop(3*time.Minute, group, westGroup)

				cure := sicken(e.Source("west"))
				for _, want := range []placeholder.Bounds{{ID: westGroup, Min: 0, Max: 2}, {ID: westGroup, Min: 2, Max: 2}} {
					if bounds := e.loop(4*time.Minute, group, westGroup); bounds[westGroup] != want || bounds[group].Max != 20 {
						t.Errorf("the bounds are %+v, want %+v", bounds, want)
					}
					if took := e.work(group); took > usual {
						t.Errorf("the other's calls took %s, and usually %s", took, usual)
					}
				}
				e.loop(timers.Memory, group, westGroup)
				status, _, err := e.fleet.GroupStatus(westGroup)
				if err != nil || status.Running != 2 || status.CannotGrow == "" || !e.hasFinding("west cannot be read") || e.gauge("scaleshim_source_up", "west") != 0 {
					t.Errorf("its status is %+v (%v)", status, err)
				}
				began := time.Now()
				if err := e.conn.Increase(t.Context(), westGroup, 1); !errors.Is(err, fleet.ErrSourceDown) || time.Since(began) > 0 {
					t.Errorf("an increase got %v after %s", err, time.Since(began))
				}

				cure()
				if bounds := e.loop(2*time.Minute, group, westGroup); bounds[westGroup].Max != 20 || len(e.State(westGroup).Writes) > 0 || e.hasFinding("west") {
					t.Errorf("once cured, the bounds are %+v, and the group is %+v", bounds, e.State(westGroup))
				}
				e.work(westGroup)
			})
		})
	}
}

func TestASourceThatIsSickAtTheStartDelaysTheOtherByAMomentAtMost(t *testing.T) {
	for name, sicken := range sicknesses {
		for sick, well := range map[string]string{"": westGroup, "west": group} {
			t.Run(name+" beside "+well, func(t *testing.T) {
				onEachEstate(t, func(t *testing.T, e *estate) {
					cure, began := sicken(e.Source(sick)), time.Now()
					e.start()
					bounds := e.loop(10*time.Second, group, westGroup)
					if took := time.Since(began) - 10*time.Second; took > timers.Jitter+timers.Retry || len(bounds) != 1 {
						t.Errorf("the first loop ended after %s, with %+v", took, bounds)
					}
					if bounds := e.loop(10*time.Second, group, westGroup); bounds[well].Max != 20 {
						t.Errorf("the bounds are %+v", bounds)
					}
					e.work(well)
					cure()
					e.loop(2*time.Minute, group, westGroup)
					e.wantGroups(group, westGroup)
				})
			})
		}
	}
}

func TestATakeoverWaitsOnlyBrieflyForASourceThatHasJustHung(t *testing.T) {
	onEachEstate(t, func(t *testing.T, e *estate) {
		e.start()
		time.Sleep(20 * time.Second)
		e.Source("west").SetFaults(sim.Faults{Hang: true})
		// What the last autoscaler bought there is not known, so that source alone stays held.
		if bounds := e.loop(20*time.Second, group, westGroup); bounds[group].Max != 20 || bounds[westGroup].Max != 2 {
			t.Errorf("the bounds are %+v", bounds)
		}
	})
}

func TestAGroupThatTwoSourcesSelectIsServedOnce(t *testing.T) {
	onEachEstate(t, func(t *testing.T, e *estate) {
		first, _ := e.backends()
		same, _ := e.backends()
		// The second source lists it first.
		e.serve(slowToList{first}, same)
		e.wantGroups(westGroup)
		e.loop(2*time.Minute, group)
		e.wantGroups(group)
		if bounds, _, err := e.conn.GroupForNode(e.node(group, 0)); bounds.ID != group || !e.hasFinding("served as g, and not as west/g") {
			t.Errorf("its Node is in %q (%v), and the findings are %v", bounds.ID, err, e.fleet.Status().Findings)
		}
		e.check(e.conn.Increase(t.Context(), group, 1))
		e.loop(10*time.Minute, group)
		if state := e.State(group); state.Desired != 3 || len(state.Writes) != 1 {
			t.Errorf("the group is %+v", state)
		}
	})
}

type slowToList struct{ cloud.Backend }

func (s slowToList) List(ctx context.Context) ([]cloud.Reading, error) {
	time.Sleep(5 * time.Second)
	return s.Backend.List(ctx)
}

func TestANameThatLooksLikeAnotherSourcesIsLeftOut(t *testing.T) {
	onEstate(t, "aws", func(t *testing.T, e *estate) {
		e.Rig.AddGroup(sim.GroupSpec{Name: westGroup, Max: 5})
		e.Rig.AddGroup(sim.GroupSpec{Name: "north/g", Max: 5})
		e.start()
		e.wantGroups(group, "north/g", westGroup)
		status, _, err := e.fleet.GroupStatus(westGroup)
		if left := e.fleet.Status().LeftOut; err != nil || status.Running != 2 || len(left) != 1 || e.gauge("scaleshim_group_target", westGroup) != 2 {
			t.Errorf("it is %+v (%v), and %v are left out", status, err, left)
		}
	})
}

// Every AKS pool reads as having the same cluster, since a node resource group holds only one.
func TestAnAKSPoolVouchesOnlyForItsOwnResourceGroup(t *testing.T) {
	onEstate(t, "azure", func(t *testing.T, e *estate) {
		e.AddGroup(sim.GroupSpec{Name: "dead", Max: 20, Running: 2})
		for _, id := range []string{group, "dead", westGroup} {
			in, name := e.Locate(id)
			in.(*rig.Azure).Configure(name, func(m *armsim.Model) { m.Tags["aks-managed-poolName"] = name })
		}
		e.start()
		e.loop(time.Minute, group)
		unregistered := func(id string) []placeholder.Node {
			node := e.node(id, 0)
			node.Kind = placeholder.Invented
			return []placeholder.Node{node}
		}
		status, _, _ := e.fleet.GroupStatus(westGroup)
		if err := e.conn.Delete(t.Context(), westGroup, unregistered(westGroup)); !errors.Is(err, placeholder.ErrForeignGroup) || status.CannotGrow != report.OtherCluster {
			t.Errorf("deleting the other cluster's machine: %v", err)
		}
		e.check(e.conn.Delete(t.Context(), "dead", unregistered("dead")))
	})
}
