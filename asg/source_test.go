package asg_test

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/asg"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const (
	roleHere      = "arn:aws:iam::111122223333:role/a"
	otherRoleHere = "arn:aws:iam::111122223333:role/path/b"
	roleElsewhere = "arn:aws:iam::444455556666:role/a"
)

func backendIn(t *testing.T, options asg.Options, source asg.Source) cloud.Backend {
	t.Helper()
	options.Source = source
	backend, err := asg.New(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return backend
}

func TestSourcesShareABudgetOnlyInOneAccountAndRegion(t *testing.T) {
	first := asg.Source{Region: "us-west-2", RoleARN: roleHere}
	for other, shares := range map[asg.Source]bool{
		{Region: "us-west-2", RoleARN: otherRoleHere}: true,
		{Region: "us-west-2"}:                         true,
		{Region: "us-west-1", RoleARN: roleHere}:      false,
		{Region: "us-west-2", RoleARN: roleElsewhere}: false,
	} {
		t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::111122223333:role/pod")
		synctest.Test(t, func(t *testing.T) {
			options := rig.NewAWS().Options()
			options.Shared, options.CallsPerSecond = &asg.Shared{}, 0.1
			a, b := backendIn(t, options, first), backendIn(t, options, other)
			began := time.Now()
			for _, backend := range []cloud.Backend{a, b} {
				if _, err := backend.List(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			if waited := time.Since(began) > 0; waited != shares {
				t.Errorf("%+v waited for %s", other, time.Since(began))
			}
		})
	}
}

func TestARoleIsRenewedEarlyAndOutlastsAnOutageOfSTS(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		simulated := rig.NewAWS()
		options := simulated.Options()
		leastLeft := time.Hour
		options.SDK.HTTPClient = &http.Client{Transport: sim.Transport{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			for _, session := range simulated.Sessions() {
				if strings.Contains(r.Header.Get("Authorization"), session.AccessKey+"/") {
					leastLeft = min(leastLeft, time.Until(session.Ends))
				}
			}
			simulated.ServeHTTP(w, r)
		})}}
		backend := backendIn(t, options, asg.Source{RoleARN: roleHere, ExternalID: "word"})
		listFor := func(minutes int) (err error) {
			for ; minutes > 0 && err == nil; minutes-- {
				time.Sleep(time.Minute)
				_, err = backend.List(t.Context())
			}
			return err
		}
		err := listFor(100)
		sessions := simulated.Sessions()
		if err != nil || len(sessions) != 3 || sessions[0].RoleARN != roleHere || sessions[0].ExternalID != "word" || leastLeft < 15*time.Minute {
			t.Fatalf("got %v with the sessions %+v, of which one was used with %s left", err, sessions, leastLeft)
		}
		simulated.Deny("AssumeRole")
		if err := listFor(int(time.Until(sessions[2].Ends).Minutes()) - 3); err != nil {
			t.Errorf("while its session lasted: %v", err)
		}
		err = listFor(5)
		if err == nil || !strings.Contains(err.Error(), "sts:AssumeRole") || leastLeft < time.Minute {
			t.Errorf("got %v, and a session was used with %s left", err, leastLeft)
		}
		// The call for credentials must not count as the write's own.
		if err := backend.Resize(t.Context(), cloud.Group{ID: "g"}, 1); cloud.WasSent(err) {
			t.Errorf("a write without credentials got %v", err)
		}
	})
}
