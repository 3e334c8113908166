package server_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func (h *harness) watch() { h.startWith(h.backend(), server.Options{ReadOnly: true}) }

// failAndCleanUp is another writer that asks group "b" for a machine in vain, and gives up.
func (h *harness) failAndCleanUp(message string, after time.Duration) {
	h.cloud.SetLaunch("b", sim.Launch{Outcome: sim.StockOut, Message: message})
	h.cloud.SetDesired("b", 2)
	time.Sleep(after)
	h.cloud.SetDesired("b", 1)
}

func TestReadOnlyNeverWrites(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.cloud.SetLaunch("a", sim.Launch{Outcome: sim.Silent})
		h.cloud.SetDesired("a", 3)
		h.watch()
		h.loop()
		for _, err := range []error{h.increase("a", 1), h.decrease("a", -1), h.delete("a", h.node("a", 1)), h.increase("absent", 1)} {
			wantStatus(t, err, codes.FailedPrecondition, "start it without --read-only")
		}
		time.Sleep(time.Hour)
		for operation := range h.cloud.Calls() {
			if !strings.HasPrefix(operation, "Describe") && !strings.HasPrefix(operation, "List") && !strings.HasPrefix(operation, "Get") {
				t.Errorf("%s was called", operation)
			}
		}
		_, metrics := h.get("/metrics")
		if h.status("a").GetGroups()[0].GetDesired() != 3 || strings.Contains(h.log.String(), "cloud write") || strings.Contains(metrics, "last_call") || !h.status("").GetReadOnly() {
			t.Errorf("the target is %d, and the log:\n%s", h.target("a"), &h.log)
		}
		wantText(t, metrics, "scaleshim_read_only 1")
	})
}

func TestReadOnlyMissesNoFailure(t *testing.T) {
	for _, c := range []struct {
		name         string
		cleanUpAfter time.Duration
		faults       sim.Faults
	}{
		{"between listings", 2 * time.Second, sim.Faults{}},
		{"some seen in a listing", 25 * time.Second, sim.Faults{}},
		{"cloud ahead", 25 * time.Second, sim.Faults{Skew: time.Hour, PageSize: 3}},
		{"cloud behind", 25 * time.Second, sim.Faults{Skew: -time.Hour}},
	} {
		t.Run(c.name, func(t *testing.T) {
			onEachCloud(t, func(t *testing.T, h *harness) {
				h.cloud.SetFaults(c.faults)
				h.watch()
				for i := range 9 {
					time.Sleep(67 * time.Second)
					h.failAndCleanUp(fmt.Sprintf("InsufficientInstanceCapacity, attempt %d.", i), c.cleanUpAfter)
				}
				time.Sleep(10 * time.Minute)
				_, metrics := h.get("/metrics")
				wantText(t, metrics, `group="b"} 9`)
				if events, logged := len(h.events("b", "failure")), strings.Count(h.log.String(), "capacity failed"); events != 9 || logged != 9 {
					t.Errorf("%d failures are in the history and %d in the log, want 9:\n%s", events, logged, &h.log)
				}
				if got := h.status("b").GetGroups()[0].GetFailureCount(); got != 9 {
					t.Errorf("the status counts %d failures", got)
				}
			})
		})
	}
}

func TestReadOnlyMissesNoFailureHoweverAzureBehaves(t *testing.T) {
	for name, options := range map[string]armsim.Options{"no VM is left": {RollBack: true}, "flexible": {Flexible: true}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := &harness{t: t, cloud: rig.NewAzureWith(options)}
				h.cloud.AddGroup(sim.GroupSpec{Name: "b", Max: 5, Running: 1, Launch: sim.Launch{Outcome: sim.StockOut, Delay: 10 * time.Second}})
				h.watch()
				for range 9 {
					time.Sleep(67 * time.Second)
					h.cloud.SetDesired("b", 2)
					time.Sleep(25 * time.Second)
					h.cloud.SetDesired("b", 1)
				}
				time.Sleep(10 * time.Minute)
				if got := h.events("b", "failure"); len(got) != 9 {
					t.Errorf("got %d failures, want 9: %v", len(got), got)
				}
			})
		})
	}
}

func TestReadOnlySeesALaunchThatFailsLongAfterItsStart(t *testing.T) {
	on(t, "aws", func(t *testing.T, h *harness) {
		h.watch()
		h.cloud.(*rig.AWS).AddActivity("b", awssim.Activity{
			Description: "Launching a new EC2 instance", Started: time.Now(), Ended: time.Now().Add(time.Hour),
			Status: "Cancelled", Message: "Instance failed to complete user's Lifecycle Action",
		})
		time.Sleep(62 * time.Minute)
		if got := h.events("b", "failure"); len(got) != 1 {
			t.Errorf("got %v", got)
		}
	})
}

func TestReadOnlySaysWhenItMayMissFailuresAndCatchesUp(t *testing.T) {
	on(t, "azure", func(t *testing.T, h *harness) {
		azure := h.cloud.(*rig.Azure)
		azure.Deny(armsim.LogPermission)
		h.watch()
		time.Sleep(5 * time.Second)
		h.failAndCleanUp("", time.Second)
		time.Sleep(10 * time.Minute)
		wantText(t, fmt.Sprint(h.status("").GetFindings()), "goes unseen", armsim.LogPermission)
		unseen := len(h.events("b", "failure"))
		azure.Deny()
		time.Sleep(20 * time.Minute)
		if findings, seen := h.status("").GetFindings(), len(h.events("b", "failure")); unseen != 0 || seen != 1 || len(findings) > 0 {
			t.Errorf("%d failures without the permission, and %d with it; the findings are %v", unseen, seen, findings)
		}
	})
}

func TestReadOnlyReportsTheUnexpected(t *testing.T) {
	onEachCloud(t, func(t *testing.T, h *harness) {
		h.watch()
		h.failAndCleanUp("", time.Second)
		time.Sleep(10 * time.Minute)
		if log := h.log.String(); strings.Contains(log, "unexpected") {
			t.Fatalf("a plain stock-out is unexpected:\n%s", log)
		}
		want := []string{`state \"Dozing\"`, "cannot class", "gremlins in rack"}
		switch cloud := h.cloud.(type) {
		case *rig.AWS:
			cloud.SetLifecycle(h.node("b", 0).GetProviderID(), "Dozing")
			cloud.AddActivity("b", awssim.Activity{Description: "Summoning an instance", Started: time.Now(), Ended: time.Now(), Status: "Failed"})
			cloud.AddActivity("b", awssim.Activity{Description: "Waiting", Started: time.Now(), Ended: time.Now(), Status: "Pondering"})
			want = append(want, "Summoning", "Pondering")
		case *rig.Azure:
			cloud.SetPower(h.node("b", 0).GetProviderID(), "Dozing")
			cloud.FailWith("b", "Gremlins")
		}
		for rack := range 3 {
			h.failAndCleanUp(fmt.Sprintf("gremlins in rack %d", rack), time.Second)
			time.Sleep(10 * time.Minute)
		}
		wantText(t, fmt.Sprint(h.status("b").GetGroups()[0].GetFindings()), want...)
		if got := strings.Count(h.log.String(), "cannot class"); got != 1 {
			t.Errorf("the message is reported %d times", got)
		}
	})
}
