package placeholder_test

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/placeholder"
)

func TestCapacityFailsJustBeforeTheAutoscalerWouldGiveUpOnIt(t *testing.T) {
	w := newWorld(t)
	ca := w.autoscaler()
	ca.increase(2)
	w.launch("a")
	ca.run(scanInterval)
	ca.want("a #2")
	// The loop may have begun 5 s before its Refresh.
	ca.run(provisionTime - 6*time.Second)
	ca.want("a #2")
	ca.run(time.Second)
	ca.want("a!RegistrationTimeout #2!LaunchTimeout")
}

func TestTheDeadlineCountsFromNoEarlierThanThePreviousLoop(t *testing.T) {
	w := newWorld(t)
	ca := w.autoscaler()
	ca.increase(1)
	ca.run(time.Second)
	ca.want("#1")
	ca.run(provisionTime - 2*time.Second)
	ca.want("#1")
	ca.run(time.Second)
	ca.want("#1!LaunchTimeout")
}

func TestEachClientHasItsOwnDeadline(t *testing.T) {
	w := newWorld(t, desired(1))
	first := w.autoscaler()
	first.want("#1")
	first.run(provisionTime - time.Minute)
	second := w.autoscaler()
	second.want("#1")
	second.run(2 * time.Minute)
	second.want("#1")
}

func TestTheRegistrationTimeoutOnlyShortensTheWait(t *testing.T) {
	for timeout, wait := range map[time.Duration]time.Duration{time.Minute: time.Minute, time.Hour: provisionTime} {
		w := newWorld(t, desired(1), func(_ *world, c *placeholder.Config) { c.RegistrationTimeout = timeout })
		ca := w.autoscaler()
		ca.want("#1")
		ca.run(wait - scanInterval)
		ca.want("#1")
		ca.run(scanInterval)
		ca.want("#1!LaunchTimeout")
	}
}

func TestMachinesThatTheClientDidNotBuyHaveNoDeadline(t *testing.T) {
	w := newWorld(t, old("a"), machines(time.Minute, "b"))
	ca := w.autoscaler("their Nodes carry other IDs")
	ca.want("a b")
	ca.run(3 * provisionTime)
	ca.want("a b")
}

func TestGrpcurlStartsNoDeadline(t *testing.T) {
	w := newWorld(t)
	tool := w.grpcurl()
	tool.increase(1)
	tool.want("#1")
	w.wait(2 * provisionTime)
	tool.want("#1")
	w.autoscaler().want("#1")
}
