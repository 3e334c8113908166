package placeholder_test

import (
	"testing"

	"github.com/scaleshim/scaleshim/placeholder"
)

func TestDeletingAPlaceholderShrinksTheTargetOnce(t *testing.T) {
	w := newWorld(t)
	ca := w.autoscaler()
	ca.increase(3)
	w.launch("a")
	const filled, open, unknown = 1, 2, 99
	if n := ca.release(filled, open, open, unknown); n != 1 {
		t.Errorf("released %d, want 1", n)
	}
	w.wantSizes(2, 3)
	ca.release(open)
	w.wait(scanInterval)
	ca.want("a #3")
}

func TestADecreaseIsClampedToTheOpenSlots(t *testing.T) {
	w := newWorld(t)
	ca := w.autoscaler()
	ca.increase(3)
	w.launch("a")
	if n, err := w.Decrease(ca.Caller, 3); n != 2 || err != nil {
		t.Errorf("released %d with error %v, want 2", n, err)
	}
	_, err := w.Decrease(ca.Caller, 1)
	w.wantErr(err, placeholder.ErrNoOpenSlots)
	ca.want("a")
}

func TestADecreaseTakesTheSlotsThatWaitedLongest(t *testing.T) {
	w := newWorld(t)
	ca := w.autoscaler()
	ca.increase(1)
	ca.increase(1)
	_, err := w.Decrease(ca.Caller, 1)
	w.wantErr(err, nil)
	ca.want("#2")
}
