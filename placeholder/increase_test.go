package placeholder_test

import (
	"math"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

func TestAnIncreaseCountsFromAFreshRead(t *testing.T) {
	w := newWorld(t, old("a"))
	w.cloud.Desired = 5
	w.grpcurl().increase(1)
	w.wantSizes(6, 6)
}

func TestAnIncreaseCountsFromTheMachinesWhenTheSizeIsBelowThem(t *testing.T) {
	w := newWorld(t, likeAzure, old("a", "b", "c", "d"), desired(1))
	w.autoscaler("a", "b", "c", "d").increase(1)
	w.wantSizes(5, 5)
}

func TestAnIncreaseThatCannotWorkIsRefused(t *testing.T) {
	w := newWorld(t, old("a"))
	ca := w.autoscaler("a")
	w.wantErr(ca.tryIncrease(20), placeholder.ErrPastMaximum)
	w.wantErr(ca.tryIncrease(math.MaxInt), placeholder.ErrPastMaximum)
	w.cloud.Max = math.MaxInt32
	w.wantErr(ca.tryIncrease(placeholder.MaxSlots+1), placeholder.ErrPastMaximum)
	w.cloud.Frozen = "Launch is suspended"
	w.wantErr(ca.tryIncrease(1), placeholder.ErrFrozen)
	w.wantSizes(1, 1)
}

func TestAReadFromBeforeOurWriteDoesNotUndoIt(t *testing.T) {
	w := newWorld(t, staleFor(10*time.Second))
	ca := w.autoscaler()
	ca.increase(2)
	w.change(func(g *cloud.Group) { g.Desired = 0 })
	ca.want("#1 #2")
	ca.increase(1)
	w.wantSizes(3, 3)
}

func TestNoWriteFollowsAnUncertainOneUntilReadsCanBeTrusted(t *testing.T) {
	w := newWorld(t, old("a"), staleFor(10*time.Second))
	ca := w.autoscaler("a")
	w.Doubt(w.now, 3)
	w.wantErr(ca.tryIncrease(1), placeholder.ErrUnsettled)
	w.wantErr(ca.remove(realNode("a")), placeholder.ErrUnsettled)
	ca.run(10 * time.Second)
	ca.increase(1)
	w.wantSizes(2, 2)
}
