package placeholder_test

import (
	"strings"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/placeholder"
)

// indebted has deleted a failed slot that it never asked for, and so not backed off.
func indebted(t *testing.T) *caller {
	w := newWorld(t, desired(1))
	w.fail("StockOut")
	ca := w.autoscaler()
	ca.want("#1!StockOut")
	ca.release(1)
	w.lower()
	return ca
}

func TestAnOwedBackoffRefusesOneIncreaseWithTheOriginalReason(t *testing.T) {
	ca := indebted(t)
	err := ca.tryIncrease(1)
	ca.w.wantErr(err, placeholder.ErrOwedBackoff)
	if !strings.Contains(err.Error(), "StockOut") {
		t.Errorf("%q does not give the reason", err)
	}
	ca.w.wantSizes(0, 0)
	ca.increase(1)
}

func TestADebtLapses(t *testing.T) {
	ca := indebted(t)
	ca.run(5 * time.Minute)
	ca.increase(1)
}

func TestAMachineThatRegistersCancelsTheDebt(t *testing.T) {
	ca := indebted(t)
	ca.w.launch("a")
	ca.join("a")
	ca.increase(1)
}

func TestGrpcurlDoesNotPayTheDebt(t *testing.T) {
	ca := indebted(t)
	ca.w.grpcurl().increase(1)
	ca.w.wantErr(ca.tryIncrease(1), placeholder.ErrOwedBackoff)
}

func TestNothingIsOwedByAnAutoscalerThatSawItsOwnFailure(t *testing.T) {
	w := newWorld(t)
	ca := w.autoscaler()
	ca.increase(1)
	w.fail("StockOut")
	ca.want("#1!StockOut")
	ca.release(1)
	ca.increase(1)
}

func TestDeletingAnUnregisteredMachineWithoutAnErrorOwesABackoff(t *testing.T) {
	w := newWorld(t, old("a"))
	ca := w.autoscaler()
	w.wantErr(ca.remove(invented("a")), nil)
	w.wantErr(ca.tryIncrease(1), placeholder.ErrOwedBackoff)
}

func TestAnIncreaseIsRefusedIfItWouldBeChargedWithAnOldError(t *testing.T) {
	w := newWorld(t, desired(1))
	ca := w.autoscaler()
	ca.want("#1")
	ca.run(provisionTime) // Its listing stays cached.
	w.wantErr(ca.tryIncrease(1), placeholder.ErrOwedBackoff)
	w.wantSizes(1, 1)
	ca.want("#1!LaunchTimeout")
	ca.increase(1)
}
