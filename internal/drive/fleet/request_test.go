package fleet_test

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const callTimeout = 5 * time.Second

func TestThrottlingIsWaitedOutWithinTheDeadline(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{Running: 2}, func(t *testing.T, w *world) {
		for _, request := range []func(context.Context) error{
			func(ctx context.Context) error { return w.conn.Increase(ctx, group, 2) },
			func(ctx context.Context) error { return w.conn.Delete(ctx, group, w.nodes(0, 1)) },
		} {
			w.cloud.SetFaults(sim.Faults{Throttles: 1000})
			if err := request(w.within(callTimeout)); !errors.Is(err, cloud.ErrThrottled) {
				t.Errorf("with a short deadline, the request gives %v", err)
			}
			time.AfterFunc(15*time.Second, func() { w.cloud.SetFaults(sim.Faults{}) })
			w.check(request(w.within(30 * time.Second)))
			time.Sleep(time.Minute)
		}
		w.want(3, 3)
	})
}

func TestARefusalAfterTheAnswerBecomesTheErrorOfTheSlots(t *testing.T) {
	on(t, "azure", sim.GroupSpec{}, func(t *testing.T, w *world) {
		w.cloud.(*rig.Azure).RefuseGrowth(group, 0, armsim.Refusal{Status: http.StatusConflict, Code: "QuotaExceeded"})
		w.cloud.SetFaults(sim.Faults{WriteDelay: 7 * time.Second})
		w.check(w.conn.Refresh(t.Context()))
		w.check(w.conn.Increase(w.within(callTimeout), group, 2))
		time.Sleep(12 * time.Second) // A second write finds that one machine does not fit either.
		instances, err := w.conn.Instances(group)
		if err != nil || len(instances) != 2 || instances[1].Failure == nil || instances[1].Failure.Code != "QuotaExceeded" {
			t.Fatalf("the instances are %+v (%v)", instances, err)
		}
		w.check(w.conn.Decrease(w.t.Context(), group, 2))
		w.want(0, 0)
	})
}

func TestADeleteThatFailsAfterTheAnswerIsSentAgain(t *testing.T) {
	onEachCloud(t, sim.GroupSpec{Running: 2}, func(_ *testing.T, w *world) {
		w.spy.onNextDelete(func() error {
			time.Sleep(7 * time.Second)
			return cloud.ErrThrottled
		})
		w.check(w.conn.Delete(w.within(callTimeout), group, w.nodes(0, 1)))
		time.Sleep(time.Minute)
		w.want(1, 1)
	})
}

func TestAShortDeadlineIsAFinding(t *testing.T) {
	on(t, "aws", sim.GroupSpec{}, func(t *testing.T, w *world) {
		for timeout, want := range map[time.Duration]int{callTimeout: 1, 30 * time.Second: 0} {
			for range 2 {
				w.check(w.conn.Refresh(w.within(timeout)))
			}
			if findings := w.fleet.Status().Findings; len(findings) != want || want > 0 && !strings.Contains(findings[0].Remedy, "grpc_timeout") {
				t.Errorf("with a timeout of %v, the findings are %+v", timeout, findings)
			}
		}
	})
}

func TestALoweringIsCarriedOutAfterALongOutage(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Launch: sim.Launch{Outcome: sim.Silent}}, func(t *testing.T, w *world) {
		w.loop(20 * time.Second)
		w.giveUpOnOne()
		w.cloud.SetFaults(sim.Faults{Throttles: math.MaxInt})
		for range 60 {
			_ = w.conn.Refresh(t.Context()) // It fails after five minutes.
			time.Sleep(10 * time.Second)
		}
		w.cloud.SetFaults(sim.Faults{})
		time.Sleep(time.Minute)
		w.loop(6 * time.Minute) // By now the gap could hide a machine.
		w.want(0, 0)
	})
}

func TestAnInstanceThatReturnsFromAWarmPoolCanBeDeletedAgain(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 1}, func(t *testing.T, w *world) {
		w.aws().Configure(group, func(s *awssim.Settings) { s.ReusesInstances = true })
		node := w.nodes(0, 1)
		w.loop(20 * time.Second)
		w.check(w.conn.Delete(t.Context(), group, node))
		w.loop(time.Minute)
		w.check(w.conn.Increase(t.Context(), group, 1))
		time.Sleep(15 * time.Second)
		if _, entries, _ := w.fleet.GroupStatus(group); len(entries) != 1 || entries[0].ID != node[0].ProviderID || entries[0].Registered {
			t.Errorf("the entries are %+v, want a new machine under the old ID", entries)
		}
		w.check(w.conn.Delete(t.Context(), group, node))
		w.loop(time.Minute)
		w.want(0, 0)
	})
}

func TestAMachineThatJoinsBeforeItsTurnIsSpared(t *testing.T) {
	on(t, "aws", sim.GroupSpec{Running: 12}, func(t *testing.T, w *world) {
		w.check(w.conn.Refresh(t.Context()))
		_, _, err := w.conn.GroupForNode(w.nodes(0, 1)[0])
		w.check(err)
		dead := w.nodes(1, 12)
		for i := range dead {
			dead[i].Kind = placeholder.Invented
		}
		// Ten terminations run at once, so the last has to wait.
		w.cloud.SetFaults(sim.Faults{WriteDelay: 5 * time.Second})
		time.AfterFunc(2*time.Second, func() {
			_, _, err := w.conn.GroupForNode(w.nodes(11, 12)[0])
			w.check(err)
		})
		w.check(w.conn.Delete(w.within(30*time.Second), group, dead))
		time.Sleep(30 * time.Second)
		w.want(2, 2)
	})
}
