package placeholder_test

import (
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

func TestAMachineLowersTheTargetOnceHoweverOftenItIsDeleted(t *testing.T) {
	w := newWorld(t, old("a", "b", "c"))
	ca := w.autoscaler("a", "b", "c")
	w.wantErr(ca.remove(realNode("a"), realNode("A")), nil)
	ca.want("a:deleting b c")
	w.wantErr(ca.remove(realNode("a")), nil)
	w.wantSizes(2, 2)
}

func TestTheTargetFallsAtOnceOnACloudThatLowersItsSizeLater(t *testing.T) {
	w := newWorld(t, likeAzure, old("a", "b"))
	ca := w.autoscaler("a", "b")
	batch := w.PlanRemovals()
	_, err := batch.Add(w.now, ca.Caller, []placeholder.Node{realNode("a")})
	w.wantErr(err, nil)
	batch.Removed(w.now, 0, false)
	w.wantSizes(1, 2)
	w.change(func(*cloud.Group) { w.drop("a") })
	w.lower()
	w.wantSizes(1, 2)
	w.change(func(g *cloud.Group) { g.Desired = 1 })
	ca.want("b")
}

func TestOnlyTheRealNodeOfAMachineThatWeDeletedLosesItsGroup(t *testing.T) {
	w := newWorld(t, old("ours", "theirs"))
	ca := w.autoscaler("ours", "theirs")
	w.change(func(g *cloud.Group) { g.Machines[1].State = cloud.Leaving })
	w.wantErr(ca.remove(realNode("ours")), nil)
	for node, want := range map[placeholder.Node]bool{realNode("ours"): false, invented("ours"): true, realNode("theirs"): true} {
		if got := w.Resolve(w.now, ca.Caller, node); got != want {
			t.Errorf("%+v resolves: %t, want %t", node, got, want)
		}
	}
}

func TestARequestThatCannotBeMetWholeDeletesNothing(t *testing.T) {
	w := newWorld(t, old("a", "b"), minimum(1))
	ca := w.autoscaler("a", "b")
	w.wantErr(ca.remove(realNode("a"), realNode("b")), placeholder.ErrBelowMinimum)
	w.wantErr(ca.remove(realNode("a"), realNode("stranger")), placeholder.ErrUnknownMachine)
	ca.want("a b")
}

func TestAMachineThatNeverArrivedMayGoBelowTheMinimum(t *testing.T) {
	w := newWorld(t, old("a"), minimum(1))
	ca := w.autoscaler()
	w.wantErr(ca.remove(invented("a")), nil)
	w.wantSizes(0, 1)
	w.launch("replacement")
	w.wantSizes(1, 1)
}

func TestDeletingADeadSurgeMachineKeepsTheSize(t *testing.T) {
	w := newWorld(t, old("a"))
	ca := w.autoscaler("a")
	w.launch("surge")
	w.wantErr(ca.remove(invented("surge")), nil)
	w.wantSizes(1, 1)
}

func TestAMachineThatOutlastsItsDeleteComesBack(t *testing.T) {
	w := newWorld(t, likeAzure, old("a"))
	ca := w.autoscaler("a")
	batch := w.PlanRemovals()
	_, err := batch.Add(w.now, ca.Caller, []placeholder.Node{realNode("a")})
	w.wantErr(err, nil)
	batch.Removed(w.now, 0, false)
	ca.run(time.Minute)
	ca.want("a:deleting")
	ca.run(2 * time.Minute)
	ca.want("a")
	w.wantSizes(1, 1)
}
