package placeholder_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

func TestAFailureCondemnsOnlyTheRequestsBeforeIt(t *testing.T) {
	for _, skew := range []time.Duration{0, -5 * time.Minute, 5 * time.Minute} {
		t.Run("skew "+skew.String(), func(t *testing.T) {
			w := newWorld(t, func(w *world, _ *placeholder.Config) { w.skew = skew })
			ca := w.autoscaler()
			ca.increase(1)
			w.fail("StockOut")
			ca.increase(1)
			ca.want("#1!StockOut #2")
			w.fail("Quota")
			ca.want("#1!StockOut #2!Quota")
		})
	}
}

func TestAFailureOfTheSameSecondAsARequestIsOldIfItWasKnown(t *testing.T) {
	w := newWorld(t)
	w.change(func(g *cloud.Group) {
		g.Failure = &cloud.Failure{ID: "x", Code: "StockOut", Started: w.now.Add(time.Second)}
	})
	ca := w.autoscaler()
	ca.increase(1)
	ca.want("#1")
}

func TestAnOvertakenFailureIsWithdrawnUnlessItWasListed(t *testing.T) {
	for listed, want := range map[bool]string{false: "#1", true: "#1!StockOut"} {
		w := newWorld(t)
		ca := w.autoscaler()
		ca.increase(1)
		w.fail("StockOut")
		if listed {
			ca.want("#1!StockOut")
		}
		w.change(func(g *cloud.Group) { g.Failure = nil })
		ca.want(want)
	}
}

func TestARollbackDoesNotHideAFailure(t *testing.T) {
	w := newWorld(t, likeAzure)
	ca := w.autoscaler()
	ca.increase(2)
	w.change(func(g *cloud.Group) { g.Desired, g.Failure = 0, w.failure("StockOut") })
	ca.want("#1!StockOut #2!StockOut")
	ca.release(1, 2)
	w.wantSizes(0, 0)
}

func TestARollbackMayShowBeforeItsFailure(t *testing.T) {
	w := newWorld(t, likeAzure)
	ca := w.autoscaler()
	ca.increase(1)
	w.change(func(g *cloud.Group) { g.Desired, g.Launching = 0, true })
	ca.want("#1")
	w.change(func(g *cloud.Group) { g.Launching, g.Failure = false, w.failure("StockOut") })
	ca.want("#1!StockOut")
}

func TestAFailedMachineThatTheCloudRemovesLeavesItsError(t *testing.T) {
	w := newWorld(t, likeAzure)
	ca := w.autoscaler()
	ca.increase(1)
	w.change(func(g *cloud.Group) {
		g.Machines = []cloud.Machine{{ProviderID: "a", State: cloud.Creating, Failure: w.failure("StockOut")}}
	})
	w.change(func(g *cloud.Group) { g.Machines, g.Desired = nil, 0 })
	ca.want("#2!StockOut")
}

func TestAMachineThatCannotBeDeletedLosesItsError(t *testing.T) {
	w := newWorld(t)
	ca := w.autoscaler()
	ca.increase(1)
	w.launch("a")
	ca.want("a")
	ca.run(provisionTime)
	ca.want("a!RegistrationTimeout")
	batch := w.PlanRemovals()
	_, err := batch.Add(w.now, ca.Caller, []placeholder.Node{invented("a")})
	w.wantErr(err, nil)
	batch.Refused(0)
	ca.want("a")
}

func TestTheCloudsTextIsMadeFitForTheWire(t *testing.T) {
	w := newWorld(t)
	ca := w.autoscaler()
	ca.increase(1)
	w.change(func(g *cloud.Group) {
		g.Failure = w.failure("")
		g.Failure.Message = "\xff" + strings.Repeat("€", 1<<20)
	})
	failure := w.Instances(w.now, ca.Caller)[0].Failure
	if failure.Code == "" || len(failure.Message) > 1024 || !utf8.ValidString(failure.Message) {
		t.Errorf("code %q with a message of %d bytes, %.20q", failure.Code, len(failure.Message), failure.Message)
	}
}
