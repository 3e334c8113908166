package verify_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/internal/backend/sandbox"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

func settings(edit func(*awssim.Settings)) func(*world) {
	return func(w *world) { w.aws.Configure(group, edit) }
}

func faults(f sim.Faults) func(*world) { return func(w *world) { w.SetFaults(f) } }

func deny(names ...string) func(*world) {
	return func(w *world) { w.Rig.(interface{ Deny(...string) }).Deny(names...) }
}

func TestEachAssumptionAndPermissionIsReportedAsItIs(t *testing.T) {
	for name, c := range map[string]struct {
		kind    string
		options armsim.Options
		arrange func(*world)
		want    string
	}{
		"AWS":                 {kind: "aws"},
		"a short lag":         {kind: "aws", arrange: faults(sim.Faults{StaleBy: 9 * time.Second})},
		"a long lag":          {kind: "aws", arrange: faults(sim.Faults{StaleBy: 25 * time.Second}), want: "readLag broken"},
		"a pick in time":      {kind: "aws", arrange: settings(func(s *awssim.Settings) { s.ScaleInAfter = 29 * time.Second })},
		"a late pick":         {kind: "aws", arrange: settings(func(s *awssim.Settings) { s.ScaleInAfter = 45 * time.Second }), want: "pickTime broken"},
		"flags from launch":   {kind: "aws", arrange: settings(func(s *awssim.Settings) { s.ProtectsNew = true })},
		"flags that are void": {kind: "aws", arrange: func(w *world) { w.rewrite("ScaleIn=true", "ScaleIn=false") }, want: "flagBinds broken, pickTime not measured"},
		"no record":           {kind: "aws", arrange: deny("DescribeScalingActivities"), want: "launchCause not measured"},
		"no decrement":        {kind: "aws", arrange: func(w *world) { w.rewrite("DesiredCapacity=true", "DesiredCapacity=false") }, want: "deleteLowers broken"},
		"no protection":       {kind: "aws", arrange: deny("SetInstanceProtection"), want: "SetInstanceProtection denied, flagBinds not measured"},
		"no termination":      {kind: "aws", arrange: deny("TerminateInstanceInAutoScalingGroup"), want: "TerminateInstanceInAutoScalingGroup denied, deleteLowers not measured"},

		"Uniform":          {kind: "uniform"},
		"a late decrement": {kind: "uniform", options: armsim.Options{LateDecrement: true}},
		"a late listing":   {kind: "uniform", arrange: faults(sim.Faults{ListingLag: 3 * time.Minute})},
		"a later listing":  {kind: "uniform", arrange: faults(sim.Faults{ListingLag: 8 * time.Minute}), want: "readLag broken"},
		"no If-Match":      {kind: "uniform", arrange: func(w *world) { w.tamper = func(r *http.Request) { r.Header.Del("If-Match") } }, want: "ifMatch broken"},
		"no delete":        {kind: "uniform", arrange: deny(compute + "delete/action"), want: "delete/action denied, deleteLowers not measured"},
		"parking":          {kind: "parks"},
		"no deallocation":  {kind: "parks", arrange: deny(compute + "deallocate/action"), want: "deallocate/action denied, start/action not tried"},
		"no start":         {kind: "parks", arrange: deny(compute + "start/action"), want: "start/action denied"},
		"totals":           {kind: "flexible", want: "a total"},
		"differences":      {kind: "flexible", options: armsim.Options{DeltaWrites: true}, want: "a difference"},
		"no gap":           {kind: "flexible", arrange: deny("Microsoft.Compute/virtualMachines/delete"), want: "flexibleCapacity not measured"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, c.kind, c.options)
				if c.arrange != nil {
					c.arrange(w)
				}
				began := time.Now()
				report, err := w.run(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				passes := !strings.Contains(c.want, "broken") && !strings.Contains(c.want, "denied")
				if got := results(report); got != c.want || report.Passed() != passes || !report.Finished {
					t.Errorf("got %q, want %q:\n%s", got, c.want, report)
				}
				t.Logf("it took %s:\n%s", time.Since(began), report)
				w.wantEmpty(report)
			})
		})
	}
}

func TestTheGroupIsEmptiedWhereverTheRunStops(t *testing.T) {
	stride := 1
	if testing.Short() {
		stride = 7
	}
	for _, kind := range kinds {
		for name, stop := range map[string]func(*world, context.CancelFunc){
			"an interrupt": func(_ *world, cancel context.CancelFunc) { cancel() },
			"an interrupt under stale reads": func(w *world, cancel context.CancelFunc) {
				w.SetFaults(sim.Faults{StaleBy: 10 * time.Second, ListingLag: 10 * time.Second})
				cancel()
			},
			"a lost reply":   func(w *world, _ context.CancelFunc) { w.SetFaults(sim.Faults{LostReplies: 1}) },
			"a short outage": func(w *world, _ context.CancelFunc) { w.SetFaults(sim.Faults{ServerErrors: 8, Throttles: 4}) },
		} {
			t.Run(kind+"/"+name, func(t *testing.T) {
				t.Parallel()
				for at, reached := 1, true; reached; at += stride {
					synctest.Test(t, func(t *testing.T) {
						w, steps := newWorld(t, kind, armsim.Options{}), 0
						ctx, cancel := context.WithCancel(t.Context())
						defer cancel()
						w.onStep = func(string) {
							steps++
							if steps == at {
								stop(w, cancel)
							}
						}
						report, err := w.run(ctx)
						reached = steps >= at
						if report.Finished != (err == nil) || !report.Passed() {
							t.Errorf("at step %d, got %v and:\n%s", at, err, report)
						}
						w.wantEmpty(report)
					})
				}
			})
		}
	}
}

func TestAFailedLaunchIsReportedWithoutIdentifiers(t *testing.T) {
	for kind, code := range map[string]string{"aws": "InsufficientInstanceCapacity", "uniform": "ZonalAllocationFailed"} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, kind, armsim.Options{})
			w.SetLaunch(group, sim.Launch{Successes: 1, Outcome: sim.StockOut, Message: "We currently do not have sufficient capacity for 111122223333"})
			report, err := w.run(t.Context())
			if err == nil || !strings.Contains(err.Error(), "111122223333") || report.Finished || report.LaunchFailure != code {
				t.Errorf("got %v and %+v", err, report)
			}
			document, _ := json.Marshal(report)
			for _, identifier := range []string{"111122223333", group, awssim.Region, armsim.SubscriptionID, armsim.ResourceGroup, "i-", "://"} {
				if strings.Contains(string(document), identifier) {
					t.Errorf("%s is in %s", identifier, document)
				}
			}
			w.wantEmpty(report)
		})
	}
}

func TestAGroupThatCannotLaunchShowsHowTheCloudFails(t *testing.T) {
	const failed = `The launch failed after 20 s with ZonalAllocationFailed, of the class "out of resources". `
	soldOut := sim.Launch{Outcome: sim.StockOut, Delay: 20 * time.Second}
	for name, c := range map[string]struct {
		kind    string
		options armsim.Options
		launch  sim.Launch
		arrange func(*world)
		want    string
	}{
		"AWS": {kind: "aws", launch: soldOut,
			want: `failed after 20 s with InsufficientInstanceCapacity, of the class "out of resources". A size of 1 was asked for, and 1 is left. The group is empty.`},
		"a bad key": {kind: "aws", launch: sim.Launch{Outcome: sim.DiesBooting}, want: `after 6 s with InvalidKMSKey, of the class "other"`},
		"no word":   {kind: "aws", launch: sim.Launch{Outcome: sim.Silent}, want: "broken The cloud says why"},
		"VMs stay": {kind: "uniform", launch: soldOut,
			want: failed + "A size of 1 was asked for, and 1 is left. Failed VMs stay. The next increase finds no gap."},
		"a rollback": {kind: "uniform", options: armsim.Options{RollBack: true}, launch: soldOut,
			want: failed + "A size of 1 was asked for, and 0 is left. Failed VMs roll the capacity back."},
		"a rollback at once": {kind: "uniform", options: armsim.Options{RollBack: true}, launch: sim.Launch{Outcome: sim.StockOut}, want: "roll the capacity back"},
		"VMs vanish": {kind: "uniform", options: armsim.Options{TakesBack: true}, launch: soldOut,
			want: "1 is left. Failed VMs vanish. The next increase fills the old gap."},
		"differences": {kind: "flexible", options: armsim.Options{TakesBack: true, DeltaWrites: true}, launch: soldOut,
			want: "Failed VMs vanish. The next increase leaves the old gap."},
		"no VMs": {kind: "uniform", options: armsim.Options{LeavesGap: true}, launch: soldOut,
			want: "Failed VMs are never listed. The next increase lists no VM to tell by."},
		"no quota": {kind: "uniform", arrange: func(w *world) { w.azure.LimitCores(0) },
			want: `refused after 0 s with OperationNotAllowed, of the class "out of resources". A size of 1 was asked for, and 0 is left.`},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, c.kind, c.options)
				w.cannotLaunch = true
				w.SetLaunch(group, c.launch)
				if c.arrange != nil {
					c.arrange(w)
				}
				report, err := w.run(t.Context())
				got := strings.Join(strings.Fields(report.String()), " ")
				if err != nil || !strings.Contains(got, c.want) || report.Passed() == strings.Contains(c.want, "broken") {
					t.Errorf("got %v and:\n%s", err, report)
				}
				w.wantEmpty(report)
			})
		})
	}
}

func TestAGroupThatShouldNotLaunchAndDoesIsEmptied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "aws", armsim.Options{})
		w.cannotLaunch = true
		report, err := w.run(t.Context())
		if err == nil || !strings.Contains(err.Error(), "no failure to measure") || report.Finished {
			t.Errorf("got %v and:\n%s", err, report)
		}
		w.wantEmpty(report)
	})
}

func TestAGroupThatCannotBeEmptiedIsPointedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "aws", armsim.Options{})
		w.onStep = func(step string) {
			if strings.Contains(step, "to run") {
				w.aws.Deny("SetDesiredCapacity", "TerminateInstanceInAutoScalingGroup")
			}
		}
		if report, err := w.run(t.Context()); err == nil || !strings.Contains(err.Error(), "MAY STILL HAVE MACHINES") || report.LeftEmpty {
			t.Errorf("got %v and:\n%s", err, report)
		}
	})
}

func TestNothingIsWrittenWithoutASandboxAndAYes(t *testing.T) {
	model := func(edit func(*armsim.Model)) func(*world) { return func(w *world) { w.azure.Configure(group, edit) } }
	for _, c := range []struct {
		kind, cause string
		arrange     func(*world)
	}{
		{"aws", "lacks the tag", settings(func(s *awssim.Settings) { delete(s.Tags, sandbox.Tag) })},
		{"uniform", "lacks the tag", model(func(m *armsim.Model) { delete(m.Tags, "Scaleshim-Sandbox") })},
		{"aws", `the value "false"`, settings(func(s *awssim.Settings) { s.Tags[sandbox.Tag] = "false" })},
		{"uniform", `the value "Never"`, model(func(m *armsim.Model) { m.Tags["Scaleshim-Sandbox"] = "Never" })},
		{"aws", "an autoscaler may find", settings(func(s *awssim.Settings) { s.Tags[awssim.DiscoveryTag] = "false" })},
		{"aws", "an autoscaler may find", settings(func(s *awssim.Settings) { s.Tags["k8s.io/cluster-autoscaler/prod"] = "owned" })},
		{"uniform", "an autoscaler may find", model(func(m *armsim.Model) { m.Tags[armsim.DiscoveryTag] = "true" })},
		{"aws", "needs an empty group", func(w *world) { w.SetDesired(group, 1) }},
		{"flexible", "needs an empty group", func(w *world) { w.SetDesired(group, 1) }},
		{"aws", "allow 0 to 2", settings(func(s *awssim.Settings) { s.Max = 1 })},
		{"aws", "suspended", settings(func(s *awssim.Settings) { s.Suspended = []string{"Terminate"} })},
		{"aws", "weights", settings(func(s *awssim.Settings) { s.Overrides = []awssim.Override{{InstanceType: "m5.large", Weight: 2}} })},
		{"uniform", "overprovisions", model(func(m *armsim.Model) { m.Overprovision = true })},
		{"parks", "ephemeral", model(func(m *armsim.Model) { m.EphemeralDisk = true })},
		{"aws", "not found", func(w *world) { w.aws.RemoveGroup(group); w.AddGroup(sim.GroupSpec{Name: "other"}) }},
		{"uniform", "both cost 0.50 an hour", func(w *world) {
			w.SetListPrice(group, 0, 0.25)
			w.confirm = func(_ context.Context, cost string) error { return errors.New(cost) }
		}},
		{"aws", "needs an empty group", func(w *world) {
			w.confirm = func(context.Context, string) error { w.SetDesired(group, 1); return nil }
		}},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, c.kind, armsim.Options{})
			c.arrange(w)
			if report, err := w.run(t.Context()); report != nil || err == nil || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("%s: got %v, want %q", c.kind, err, c.cause)
			}
			if calls := w.Calls(); calls["SetDesiredCapacity"]+calls["UpdateScaleSet"] > 0 {
				t.Errorf("%s, %s: it wrote: %v", c.kind, c.cause, calls)
			}
		})
	}
}
