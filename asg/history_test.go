package asg_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

const (
	launching = "Launching a new EC2 instance"
	running   = ""
)

// entry is an activity that began some time ago and, unless it runs, took a second.
type entry struct {
	ago                        time.Duration
	status, description, cause string
}

func (w *world) addHistory(entries ...entry) {
	member := w.State(pool).Machines[0].ProviderID
	member = member[strings.LastIndex(member, "/")+1:]
	for _, e := range entries {
		a := awssim.Activity{
			Description: strings.ReplaceAll(e.description, "MEMBER", member),
			Cause:       e.cause, Status: e.status, Started: time.Now().Add(-e.ago),
		}
		if e.status != running {
			a.Ended = a.Started.Add(time.Second)
		}
		if e.status == "Failed" || e.status == "Cancelled" {
			a.Message = "Insufficient capacity."
		}
		w.AddActivity(pool, a)
	}
}

func TestWhatActivitiesTell(t *testing.T) {
	const s = time.Second
	type verdict struct{ failure, launching bool }
	failed := entry{20 * s, "Failed", launching, ""}
	for name, c := range map[string]struct {
		history []entry
		want    verdict
	}{
		"nothing":                         {nil, verdict{}},
		"a failed launch":                 {[]entry{failed}, verdict{failure: true}},
		"a cancelled launch":              {[]entry{{20 * s, "Cancelled", launching + ": i-0dead", ""}}, verdict{failure: true}},
		"a failed launch from warm pool":  {[]entry{{20 * s, "Failed", launching + " from warm pool: i-0dead", ""}}, verdict{failure: true}},
		"a failure moments ago":           {[]entry{{2 * s, "Failed", launching, ""}}, verdict{failure: true}},
		"a success that is not listed":    {[]entry{{8 * s, "Successful", launching + ": i-0new", ""}}, verdict{launching: true}},
		"a later success":                 {[]entry{failed, {10 * s, "Successful", launching + ": MEMBER", ""}}, verdict{}},
		"a later attempt":                 {[]entry{failed, {10 * s, running, launching, ""}}, verdict{launching: true}},
		"an earlier attempt that goes on": {[]entry{failed, {21 * s, running, launching, ""}}, verdict{launching: true}},
		"an attempt that is stuck":        {[]entry{failed, {600 * s, running, launching, ""}}, verdict{failure: true}},
		"a long launch hook":              {[]entry{failed, {7200 * s, running, launching + ": MEMBER", ""}}, verdict{failure: true}},
		"a later termination":             {[]entry{failed, {10 * s, "Successful", "Terminating EC2 instance: i-0old", ""}}, verdict{failure: true}},
		"a failed termination":            {[]entry{{20 * s, "Failed", "Terminating EC2 instance: MEMBER", ""}}, verdict{}},
		"a failed warm pool fill":         {[]entry{{20 * s, "Failed", launching + " into warm pool.", ""}}, verdict{}},
		"a failed instance refresh":       {[]entry{{20 * s, "Failed", launching, "an instance was launched in response to an instance refresh"}}, verdict{}},
		"a failed rebalance":              {[]entry{{20 * s, "Failed", launching, "an instance was launched to aid in balancing the group's zones"}}, verdict{}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, pageSize := range []int{0, 1} {
				inWorld(t, func(t *testing.T, w *world) {
					w.AddGroup(sim.GroupSpec{Name: pool, Max: 5, Desired: 3, Running: 1, Launch: sim.Launch{Outcome: sim.Silent}})
					w.addHistory(c.history...)
					w.SetFaults(sim.Faults{PageSize: pageSize})
					for how, g := range map[string]cloud.Group{"List": w.list()[pool].Group, "Poll": w.read(cloud.Poll), "Grow": w.read(cloud.Grow)} {
						if got := (verdict{g.Failure != nil, g.Launching}); got != c.want {
							t.Errorf("%s with pages of %d: got %+v, want %+v", how, pageSize, got, c.want)
						}
					}
				})
			}
		})
	}
}

func TestAFailureCarriesAWSsReason(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 5, Desired: 1, Launch: sim.Launch{Outcome: sim.StockOut}})
		first := w.read(cloud.Poll).Failure
		if first == nil || first.Code != "InsufficientInstanceCapacity" || first.Class != cloud.OutOfResources ||
			!strings.Contains(first.Message, "sufficient m5.large capacity") {
			t.Fatalf("got %+v", first)
		}
		w.resize(0)
		if g := w.read(cloud.Grow); g.Failure == nil || g.Failure.ID != first.ID {
			t.Errorf("before an increase, with nothing missing: got %+v, want the same attempt", g.Failure)
		}
		w.SetLaunch(pool, sim.Launch{Outcome: sim.StockOut, Message: strings.Repeat("é", 1<<19)})
		w.resize(1)
		if next := w.read(cloud.Poll).Failure; next.ID == first.ID || len(next.Message) > 1024 || next.Code != "LaunchFailed" {
			t.Errorf("the next attempt has the ID %q, the code %q and %d bytes of message", next.ID, next.Code, len(next.Message))
		}
	})
}

func TestACancelledLaunchMarksItsOwnInstance(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 5, Running: 1})
		w.addHistory(entry{20 * time.Second, "Cancelled", launching + ": MEMBER", ""})
		if failure := w.read(cloud.Grow).Machines[0].Failure; failure != nil {
			t.Errorf("an instance in service has the failure %v", failure)
		}
		w.SetLifecycle(w.State(pool).Machines[0].ProviderID, "Terminating")
		if w.read(cloud.Poll).Machines[0].Failure == nil {
			t.Error("the instance that AWS gave up on has no failure")
		}
	})
}

func TestUnreadableActivitiesCostOnlyFailures(t *testing.T) {
	for remedy, breakThem := range map[string]func(*world){
		"allow autoscaling:DescribeScalingActivities": func(w *world) { w.Deny(describeActivities) },
		"scaleshim doctor":                            func(w *world) { w.Break(describeActivities) },
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.AddGroup(sim.GroupSpec{Name: pool, Max: 5, Desired: 3, Running: 1, Launch: sim.Launch{Outcome: sim.Silent}})
			breakThem(w)
			r := w.list()[pool]
			if r.Err != nil || len(r.Group.Machines) != 1 {
				t.Errorf("the listing is %+v", r)
			}
			wantFinding(t, r.Group.Findings, cloud.Warning, remedy)
		})
	}
}

func TestAKnownFailureOutlastsAFailedRead(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 5, Desired: 1, Launch: sim.Launch{Outcome: sim.StockOut}})
		w.read(cloud.Poll)
		w.Break(describeActivities)
		if w.read(cloud.Poll).Failure == nil {
			t.Error("the failure was forgotten")
		}
	})
}

func TestANewProcessDatesYoungMachines(t *testing.T) {
	check := func(t *testing.T, g cloud.Group) {
		t.Helper()
		if old, young := g.Machines[0], g.Machines[1]; !old.Launched.IsZero() || g.Now.Sub(young.Launched) != 2*time.Minute {
			t.Errorf("at %v the machines are from %v and %v, want no date and two minutes before", g.Now, old.Launched, young.Launched)
		}
	}
	prepare := func(w *world) {
		w.SetFaults(sim.Faults{Skew: -5 * time.Minute})
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 5, Desired: 2, Running: 1})
		time.Sleep(2 * time.Minute)
	}
	t.Run("in the first listing", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world) {
			prepare(w)
			check(t, w.list()[pool].Group)
		})
	})
	t.Run("although every call is slow", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world) {
			prepare(w)
			w.SetFaults(sim.Faults{Latency: 4 * time.Second})
			for _, g := range []cloud.Group{w.list()[pool].Group, w.read(cloud.Grow)} {
				if g.LaunchesUnread || g.Machines[1].Launched.IsZero() {
					t.Errorf("the activities were not waited for: %+v", g)
				}
			}
		})
	})
	t.Run("before an increase, if the region's activities hang", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world) {
			prepare(w)
			w.intercept(func(action string, _ http.ResponseWriter, req *http.Request) bool {
				if action == describeActivities && !req.Form.Has("AutoScalingGroupName") {
					<-req.Context().Done()
				}
				return req.Context().Err() != nil
			})
			started := time.Now()
			if w.list(); time.Since(started) > time.Second {
				t.Errorf("the listing took %v", time.Since(started))
			}
			g := w.read(cloud.Grow)
			g.Now = g.Now.Add(-time.Since(started))
			check(t, g)
		})
	})
}

func TestActivitiesTellAMachineThatHasLeftFromOneThatIsOmitted(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.AddGroup(sim.GroupSpec{Name: pool, Max: 5, Desired: 3})
		w.Evict(w.State(pool).Machines[0].ProviderID)
		time.Sleep(time.Minute)
		w.read(cloud.Check)
		w.SetFaults(sim.Faults{OmitOldest: 2})
		if g := w.read(cloud.Grow); len(g.Machines) != 1 || len(g.Departed) != 1 {
			t.Errorf("%d machines and %+v departed; want 1, and the evicted one", len(g.Machines), g.Departed)
		}
	})
}

func TestALaunchThatNoDescriptionShowsHoldsBackALoweringForSixMinutes(t *testing.T) {
	for ago, want := range map[time.Duration]bool{5 * time.Minute: false, 7 * time.Minute: true} {
		inWorld(t, func(t *testing.T, w *world) {
			w.AddGroup(sim.GroupSpec{Name: pool, Max: 5, Desired: 2, Running: 1, Launch: sim.Launch{Outcome: sim.Silent}})
			w.addHistory(entry{ago, "Successful", launching + ": i-0new", ""})
			if got := w.read(cloud.Shrink).Shrinkable; got != want {
				t.Errorf("%v after the launch, shrinkable is %t", ago, got)
			}
		})
	}
}

func TestTheRecordIsReadGroupByGroupIfTheRegionsCannotBe(t *testing.T) {
	for name, fail := range map[string]func(http.ResponseWriter, *http.Request){
		"it hangs": func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() },
		"it fails": func(reply http.ResponseWriter, _ *http.Request) {
			reject(reply, http.StatusGatewayTimeout, "Timeout", "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.AddGroup(sim.GroupSpec{Name: pool, Max: 1, Desired: 1, Launch: sim.Launch{Outcome: sim.StockOut}})
				w.intercept(func(action string, reply http.ResponseWriter, req *http.Request) bool {
					wide := action == describeActivities && req.FormValue("AutoScalingGroupName") == ""
					if wide {
						fail(reply, req)
					}
					return wide
				})
				ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
				defer cancel()
				history, err := w.backend.(cloud.Historian).History(ctx, []string{pool}, time.Now().Add(-time.Hour), time.Now())
				if err != nil || len(history.Records) == 0 || history.Records[0].Kind != cloud.RecordFailure {
					t.Errorf("got %+v and the error %v, want the failed launch", history, err)
				}
			})
		})
	}
}
