package placeholder_test

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/placeholder"
)

func partlyFilled(t *testing.T, wait time.Duration) *caller {
	w := newWorld(t, func(_ *world, c *placeholder.Config) { c.PartialFillWait = wait })
	ca := w.autoscaler()
	ca.increase(2)
	w.launch("a")
	w.fail("StockOut")
	return ca
}

func TestAnErrorWaitsUntilBootingMachinesAreReady(t *testing.T) {
	ca := partlyFilled(t, 2*time.Minute)
	ca.run(time.Minute)
	ca.want("a #2")
	ca.join("a")
	ca.run(29 * time.Second)
	ca.want("a #2")
	ca.run(time.Second)
	ca.want("a #2!StockOut")
}

func TestAnErrorWaitsNoLongerThanThePartialFillWait(t *testing.T) {
	ca := partlyFilled(t, 2*time.Minute)
	ca.run(119 * time.Second)
	ca.want("a #2")
	ca.run(time.Second)
	ca.want("a #2!StockOut")

	partlyFilled(t, 0).want("a #2!StockOut")
}

func TestAnErrorNeverWaitsPastTheDeadline(t *testing.T) {
	ca := partlyFilled(t, time.Hour)
	ca.want("a #2")
	ca.run(provisionTime - time.Minute)
	ca.increase(1)
	ca.w.launch("b")
	ca.w.fail("StockOut")
	ca.want("a b #3")
	ca.run(time.Minute)
	ca.want("a!RegistrationTimeout b #3")
	ca.run(provisionTime - time.Minute)
	ca.want("a!RegistrationTimeout b!RegistrationTimeout #3!StockOut")
}
