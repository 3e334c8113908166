package placeholder_test

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
)

func TestARestartedAutoscalerAdoptsWhatIsInFlight(t *testing.T) {
	for asked, want := range map[int]int{1: 3, 3: 3, 5: 5} {
		w := newWorld(t)
		w.autoscaler().increase(3)
		w.launch("a")
		restarted := w.autoscaler()
		restarted.increase(asked)
		w.wantSizes(want, want)
		restarted.increase(1)
		w.wantSizes(want+1, want+1)
	}
}

func TestAdoptionSurvivesARestartOfTheShim(t *testing.T) {
	w := newWorld(t, old("a"), machines(time.Minute, "b"), desired(3))
	ca := w.autoscaler("a")
	ca.increase(2)
	w.wantSizes(3, 3)
	ca.want("a b #1")
	ca.run(provisionTime)
	ca.want("a b!RegistrationTimeout #1!LaunchTimeout")
}

func TestAMachineIsInFlightUntilKnownToBeRegisteredForAMinute(t *testing.T) {
	for known, want := range map[time.Duration]int{59 * time.Second: 1, time.Minute: 2} {
		w := newWorld(t, machines(time.Minute, "a"))
		ca := w.autoscaler("a")
		ca.run(known)
		ca.increase(1)
		w.wantSizes(want, want)
	}
}

func TestSlotsThatTheCloudHasGivenUpOnAreNotAdoptedOrReused(t *testing.T) {
	w := newWorld(t, likeAzure, desired(2))
	w.grpcurl().release(1)
	w.autoscaler().increase(2)
	w.wantSizes(3, 4)
}

func TestWrittenOffCapacityIsReusedWhereTheCloudStillTries(t *testing.T) {
	w := newWorld(t, minimum(2), desired(2))
	w.grpcurl().release(1, 2)
	w.autoscaler().increase(3)
	w.wantSizes(3, 3)
}

func TestASurgeIsNotAdopted(t *testing.T) {
	w := newWorld(t, old("a"))
	ca := w.autoscaler("a")
	w.launch("surge")
	ca.increase(1)
	w.wantSizes(2, 2)
}

func TestGrpcurlAdoptsNothing(t *testing.T) {
	w := newWorld(t, desired(1))
	w.grpcurl().increase(1)
	w.wantSizes(2, 2)
}

func TestAnAdoptedSlotShedsTheOldRequestsFailure(t *testing.T) {
	w := newWorld(t, desired(1))
	w.change(func(g *cloud.Group) { g.Failure = w.failure("StockOut") })
	ca := w.autoscaler()
	ca.increase(1)
	ca.want("#1")
}
