package doctor

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/server"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
	"github.com/scaleshim/scaleshim/sim/testcert"
)

func TestCertificatesAreJudgedByTheirDates(t *testing.T) {
	authority := testcert.NewAuthority(t)
	files := server.TLSFiles{Cert: authority.Issue(t).Cert, ClientCA: authority.Cert}
	for later, want := range map[time.Duration]string{-2 * time.Hour: "is not valid until", 0: "expires at", 48 * time.Hour: "expired at"} {
		got := fmt.Sprint(certificateFindings(files, time.Now().Add(later)))
		if !strings.Contains(got, "warning the server's certificate "+want) || !strings.Contains(got, "a client authority "+want) {
			t.Errorf("after %s: got %s, want %q for both", later, got, want)
		}
	}
}

func examine(t *testing.T, cloud rig.Rig, timeout time.Duration) Report {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	backend, err := cloud.Backend(ctx, nil)
	if err != nil {
		t.Fatal(err)
	}
	return Examine(ctx, backend, Options{})
}

func TestAFailureShowsAfterItsCapacityWasGivenUp(t *testing.T) {
	for want, newRig := range map[string]func() rig.Rig{
		"[InsufficientInstanceCapacity, 1h0m": func() rig.Rig { return rig.NewAWS() },
		"[ZonalAllocationFailed, 1h0m":        func() rig.Rig { return rig.NewAzure() },
	} {
		synctest.Test(t, func(t *testing.T) {
			cloud := newRig()
			cloud.AddGroup(sim.GroupSpec{Name: "a", Max: 5, Desired: 2, Launch: sim.Launch{Outcome: sim.StockOut}})
			cloud.AddGroup(sim.GroupSpec{Name: "b", Max: 5, Running: 1})
			time.Sleep(time.Second)
			cloud.SetDesired("a", 0)
			time.Sleep(time.Hour)
			// A later launch that succeeds does not hide it.
			cloud.SetLaunch("a", sim.Launch{})
			cloud.SetDesired("a", 1)
			report := examine(t, cloud, time.Minute)
			if got := fmt.Sprint(report.Groups[0].Failures); !strings.Contains(got, want) || len(report.Groups[1].Failures) > 0 {
				t.Errorf("got %s and %s", got, report.Groups[1].Failures)
			}
			if !regexp.MustCompile(`capacity +cpu=2 .*\n +allocatable cpu=`).MatchString(report.String()) {
				t.Errorf("allocatable does not follow capacity in:\n%s", report)
			}
		})
	}
}

func TestARecordThatCannotBeReadIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := rig.NewAzure()
		cloud.AddGroup(sim.GroupSpec{Name: "a", Max: 5, Desired: 1, Launch: sim.Launch{Outcome: sim.StockOut}})
		cloud.Deny(armsim.LogPermission)
		got := examine(t, cloud, time.Minute).String()
		if !strings.Contains(got, "grant the identity "+armsim.LogPermission) || !strings.Contains(got, "ZonalAllocationFailed") {
			t.Errorf("got:\n%s", got)
		}
	})
}

func TestFailuresThatWereNotReadInTimeAreReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := rig.NewAWS()
		for i := range 100 {
			cloud.AddGroup(sim.GroupSpec{Name: fmt.Sprint(i), Max: 5})
			for range 11 {
				cloud.AddActivity(fmt.Sprint(i), awssim.Activity{Started: time.Now(), Ended: time.Now(), Status: "Successful"})
			}
		}
		if got := examine(t, cloud, 10*time.Second).String(); !strings.Contains(got, "record cannot be read") || !strings.Contains(got, "raise --timeout") {
			t.Errorf("got:\n%.1000s", got)
		}
	})
}
