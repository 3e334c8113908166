package asg_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

func addTeams(w *world) {
	for name, tags := range map[string]map[string]string{
		"red":      {"on": "", "team": "red"},
		"blue":     {"on": "true", "team": "blue"},
		"off":      {"team": "red"},
		"untagged": {},
	} {
		w.AddGroupWith(sim.GroupSpec{Name: name, Max: 5}, func(s *awssim.Settings) { s.Tags = tags })
	}
}

func TestFlagsChooseTheGroups(t *testing.T) {
	for name, c := range map[string]struct{ nodes, discovery, want []string }{
		"key":                     {discovery: []string{"asg:tag=on"}, want: []string{"blue", "red"}},
		"key and value":           {discovery: []string{"asg:tag=on,team=red"}, want: []string{"red"}},
		"empty value is any":      {discovery: []string{"asg:tag=on="}, want: []string{"blue", "red"}},
		"stray spaces":            {discovery: []string{" ASG: tag= on , team = red\n"}, want: []string{"red"}},
		"flags narrow each other": {discovery: []string{"asg:tag=on", "asg:tag=team=red"}, want: []string{"red"}},
		"last value counts":       {discovery: []string{"asg:tag=team=red", "asg:tag=team=blue"}, want: []string{"blue"}},
		"named":                   {nodes: []string{"0:5:untagged"}, want: []string{"untagged"}},
		"both":                    {[]string{"0:5:off", "0:5:red"}, []string{"asg:tag=on"}, []string{"blue", "off", "red"}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				addTeams(w)
				w.restart(func(o *asg.Options) { o.Nodes, o.Discovery = c.nodes, c.discovery })
				if got := slices.Sorted(maps.Keys(w.list())); !slices.Equal(got, c.want) {
					t.Errorf("got %v, want %v", got, c.want)
				}
			})
		})
	}
}

func TestDiscoveryDoesNotRelyOnFilters(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		addTeams(w)
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 1})
		w.intercept(func(_ string, _ http.ResponseWriter, req *http.Request) bool {
			req.Form.Del("Filters.member.1.Name")
			return false
		})
		if got := slices.Collect(maps.Keys(w.list())); !slices.Equal(got, []string{pool}) {
			t.Errorf("got %v, want only the tagged group", got)
		}
	})
}

func TestShortPagesLoseNoGroup(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var names []string
		for i := range 130 {
			names = append(names, fmt.Sprint("g", i))
			w.AddGroup(sim.GroupSpec{Name: names[i], Max: 200, Desired: i, Launch: sim.Launch{Outcome: sim.Silent}})
		}
		w.SetFaults(sim.Faults{PageSize: 7})
		if got := len(w.list()); got != len(names) {
			t.Errorf("listed %d groups, want %d", got, len(names))
		}
		for i, r := range w.backend.Read(t.Context(), cloud.Check, names) {
			if r.Err != nil || r.Group.ID != names[i] || r.Group.Desired != i {
				t.Errorf("reading %d is %+v", i, r)
			}
		}
	})
}

func TestAFailedPageFailsTheListing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: "a"})
		w.AddGroup(sim.GroupSpec{Name: "b"})
		w.SetFaults(sim.Faults{PageSize: 1})
		w.intercept(func(_ string, reply http.ResponseWriter, req *http.Request) bool {
			return req.Form.Has("NextToken") && reject(reply, http.StatusInternalServerError, "InternalFailure", "")
		})
		_, err := w.backend.List(t.Context())
		wantError(t, err, "autoscaling:DescribeAutoScalingGroups")
	})
}

func TestOnlyAnAnswerMakesAGroupNotFound(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.restart(func(o *asg.Options) { o.Nodes, o.Discovery = []string{"0:1:typo"}, nil })
		if err := w.list()["typo"].Err; !errors.Is(err, cloud.ErrNotFound) {
			t.Errorf("a group that AWS leaves out: got %v", err)
		}
		w.Break(describeGroups)
		if err := w.list()["typo"].Err; err == nil || errors.Is(err, cloud.ErrNotFound) {
			t.Errorf("a failed call: got %v, want a passing error", err)
		}
	})
}

func TestLifecycleStates(t *testing.T) {
	for want, lifecycles := range map[string][]string{
		"running":  {"InService", "Quarantined", "ReplacingRootVolume:Wait", "RootVolumeReplaced", "NewToUs"},
		"creating": {"Pending", "Pending:Wait", "Pending:Proceed"},
		"leaving":  {"Terminating", "Terminating:Wait", "Terminating:Proceed", "Terminating:Retained", "Terminated"},
		"unlisted": {"EnteringStandby", "Standby", "Detaching", "Detached", "Warmed:Pending", "Warmed:Terminating", "Warmed:Stopped"},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.AddGroup(sim.GroupSpec{Name: pool, Max: 1, Running: 1})
			id := w.State(pool).Machines[0].ProviderID
			names := map[cloud.State]string{cloud.Running: "running", cloud.Creating: "creating", cloud.Leaving: "leaving"}
			for _, lifecycle := range lifecycles {
				w.SetLifecycle(id, lifecycle)
				g, got := w.read(cloud.Poll), "unlisted"
				if len(g.Machines) == 1 && g.Machines[0].ProviderID == id {
					got = names[g.Machines[0].State]
				}
				if live := want == "running" || want == "creating"; got != want || (g.Filling == 0) != live {
					t.Errorf("%s is %s with %d being filled, want %s", lifecycle, got, g.Filling, want)
				}
			}
		})
	}
}

func TestAnInstanceRefusesAFlagIfItCanRunPodsOutOfService(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 1, Running: 1})
		for lifecycle, want := range map[string]bool{
			"Pending": false, "Pending:Wait": true, "Pending:Proceed": true, "InService": false, "ReplacingRootVolume": true, "Terminating": false,
		} {
			w.SetLifecycle(w.State(pool).Machines[0].ProviderID, lifecycle)
			if got := w.read(cloud.Poll).Machines[0].RefusesFlag; got != want {
				t.Errorf("%s: got %v, want %v", lifecycle, got, want)
			}
		}
	})
}

func TestBoundsAreTheTighterOfFlagAndGroup(t *testing.T) {
	for flag, want := range map[string][2]int{
		"3:6": {3, 6}, "0:100": {2, 8}, "0:5": {2, 5}, "0:1": {2, 2}, "9:12": {8, 8},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.AddGroup(sim.GroupSpec{Name: pool, Min: 2, Max: 8, Running: 4})
			w.restart(func(o *asg.Options) { o.Nodes = []string{flag + ":" + pool} })
			g := w.list()[pool].Group
			if got := [2]int{g.Min, g.Max}; got != want || g.CloudMin != 2 {
				t.Errorf("%s: got %v above %d, want %v above 2", flag, got, g.CloudMin, want)
			}
			if warned := len(g.Findings) > 0; warned != (flag != "3:6") {
				t.Errorf("%s: the findings are %v", flag, g.Findings)
			}
		})
	}
}

func TestGroupsThatCannotBeServedSayWhy(t *testing.T) {
	for text, c := range map[string]struct {
		edit func(*awssim.Settings)
		want error
	}{
		"only ecs":      {func(s *awssim.Settings) { s.Operator = "ecs.amazonaws.com" }, cloud.ErrUnsupported},
		"being deleted": {func(s *awssim.Settings) { s.Status = "Delete in progress" }, cloud.ErrNotFound},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.AddGroupWith(sim.GroupSpec{Name: pool, Max: 9, Running: 1}, weighted(1))
			w.Configure(pool, func(s *awssim.Settings) {
				s.Overrides = nil
				c.edit(s)
			})
			err := w.list()[pool].Err
			if wantError(t, err, text); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}

func TestSuspendedProcesses(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroupWith(sim.GroupSpec{Name: pool, Max: 5, Desired: 2}, func(s *awssim.Settings) {
			s.Suspended, s.Zones = []string{"Launch", "Terminate"}, []string{"us-east-1a", "us-east-1b"}
		})
		g := w.read(cloud.Poll)
		if g.Frozen == "" || !g.ScaleInHeld || g.Surging {
			t.Errorf("got %+v, want a group that neither launches nor ends machines", g)
		}
		wantFinding(t, g.Findings, cloud.Warning, "--scaling-processes Launch")
		wantFinding(t, g.Findings, cloud.Warning, "--scaling-processes Terminate")
		wantFinding(t, g.Findings, cloud.Info, "AZRebalance")
	})
}

func TestTimesAreOnTheCloudsClock(t *testing.T) {
	for _, skew := range []time.Duration{-5 * time.Minute, 5 * time.Minute} {
		inWorld(t, func(t *testing.T, w *world) {
			w.SetFaults(sim.Faults{Skew: skew})
			w.AddGroup(sim.GroupSpec{Name: pool, Max: 1, Desired: 1, Launch: sim.Launch{Outcome: sim.StockOut}})
			g, want := w.read(cloud.Poll), time.Now().Add(skew)
			if !g.Now.Equal(want) || g.Failure == nil || !g.Failure.Started.Equal(want) {
				t.Errorf("got %v and %+v, want both at %v", g.Now, g.Failure, want)
			}
		})
	}
}

func TestReadsAreTriedAsOftenAsConfigured(t *testing.T) {
	for configured, want := range map[int]int{0: 3, 5: 5} {
		inWorld(t, func(t *testing.T, w *world) {
			w.restart(func(o *asg.Options) { o.SDK.RetryMaxAttempts = configured })
			w.SetFaults(sim.Faults{Throttles: 100})
			started := time.Now()
			_, err := w.backend.List(t.Context())
			if !errors.Is(err, cloud.ErrThrottled) || w.Calls()[describeGroups] != want || time.Since(started) > rpcDeadline {
				t.Errorf("got %v after %v and %v, want %d attempts within an RPC", err, w.Calls(), time.Since(started), want)
			}
		})
	}
}

func TestSizesCountUnitsAndBoundsMachines(t *testing.T) {
	type reading struct{ min, max, slot, largest, desired, units int }
	byCPUs := func(s *awssim.Settings) {
		s.CapacityType, s.Overrides = "vcpu", []awssim.Override{{Requirements: &awssim.Requirements{MinCPUs: 2, MinMemoryMiB: 4096}, Weight: 8}}
	}
	for name, c := range map[string]struct {
		edit func(*awssim.Settings)
		want reading
	}{
		"equal weights": {weighted(4, 4), reading{min: 2, max: 5, slot: 4, largest: 4, desired: 6, units: 8}},
		"mixed weights": {weighted(4, 1), reading{min: 2, max: 22, slot: 1, largest: 4, desired: 6, units: 9}},
		"CPUs":          {byCPUs, reading{min: 1, max: 11, slot: 2, largest: math.MaxInt32, desired: 6, units: 8}},
		"no weights":    {weighted(), reading{min: 5, max: 22, slot: 1, largest: 1, desired: 6, units: 6}},
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.AddGroupWith(sim.GroupSpec{Name: pool, Min: 5, Max: 22, Desired: 6}, c.edit)
			g := w.read(cloud.Poll)
			got := reading{min: g.Min, max: g.Max, slot: g.SlotUnits, largest: g.LargestUnits, desired: g.Desired}
			for _, m := range g.Machines {
				got.units += m.Units
			}
			if got != c.want || g.Filling != 0 {
				t.Errorf("%s: got %+v with %d missing, want %+v", name, got, g.Filling, c.want)
			}
		})
	}
}

func TestAnInstanceWithoutAWeightCountsWhatItsTypeHas(t *testing.T) {
	for unit, want := range map[string]int{"vcpu": 2, "memory-mib": 8192} {
		inWorld(t, func(t *testing.T, w *world) {
			w.AddGroupWith(sim.GroupSpec{Name: pool, Max: 100000, Running: 1}, func(s *awssim.Settings) {
				s.CapacityType, s.Overrides = unit, []awssim.Override{{Requirements: &awssim.Requirements{MinCPUs: 1, MinMemoryMiB: 1024}}}
			})
			w.Deny("DescribeInstanceTypes")
			wantError(t, w.list()[pool].Err, "its size counts "+unit)
			w.Deny()
			time.Sleep(time.Hour)
			if got := w.read(cloud.Check).Machines[0].Units; got != want {
				t.Errorf("an m5.large counts for %d %s, want %d", got, unit, want)
			}
		})
	}
}
