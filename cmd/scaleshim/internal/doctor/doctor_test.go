package doctor

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/internal/sim"
	"github.com/scaleshim/scaleshim/internal/sim/rig"
	"github.com/scaleshim/scaleshim/internal/sim/testcert"
	"github.com/scaleshim/scaleshim/server"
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
	synctest.Test(t, func(t *testing.T) {
		cloud := rig.NewAWS()
		cloud.AddGroup(sim.GroupSpec{Name: "a", Max: 5, Desired: 2, Launch: sim.Launch{Outcome: sim.StockOut}})
		cloud.AddGroup(sim.GroupSpec{Name: "b", Max: 5, Running: 1})
		time.Sleep(time.Second)
		cloud.SetDesired("a", 0)
		time.Sleep(time.Hour)
		groups := examine(t, cloud, time.Minute).Groups
		if got := fmt.Sprint(groups[0].Failures); !strings.Contains(got, "[InsufficientInstanceCapacity, 1h0m") || len(groups[1].Failures) > 0 {
			t.Errorf("got %s and %s", got, groups[1].Failures)
		}
	})
}

func TestFailuresThatWereNotReadAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := rig.NewAWS()
		for i := range 100 {
			cloud.AddGroup(sim.GroupSpec{Name: fmt.Sprint(i), Max: 5})
		}
		if got := examine(t, cloud, 10*time.Second).String(); !strings.Contains(got, "time ran out before the recent failures of") {
			t.Errorf("got:\n%.1000s", got)
		}
	})
}
