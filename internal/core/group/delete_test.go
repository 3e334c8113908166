package group_test

import (
	"slices"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/group"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/placeholder"
)

// deleter steps one group on a cloud that answers reads, and throttles every delete after a lost first one.
type deleter struct {
	*group.Group
	now     time.Time
	cloud   cloud.Group
	note    supply.Note
	deletes int
}

func newDeleter(note supply.Note, machines ...string) *deleter {
	d := &deleter{now: epoch, note: note, cloud: cloud.Group{ID: "g", Desired: 2, Max: 5, Surging: true}}
	d.Group = group.New(group.Config{View: placeholder.Config{Group: "g", Epoch: "1"}, Note: note})
	d.list(machines...)
	return d
}

func (d *deleter) client() placeholder.Caller {
	return placeholder.Caller{ID: 1, Loop: uint64(d.now.Sub(epoch)/time.Second) + 2, Refreshed: d.now, Previous: d.now.Add(-time.Second)}
}

func (d *deleter) list(machines ...string) {
	d.cloud.Machines = nil
	for _, id := range machines {
		d.cloud.Machines = append(d.cloud.Machines, cloud.Machine{ProviderID: id, UID: id, Launched: epoch.Add(-time.Minute)})
	}
	d.pass(10 * time.Second)
}

func (d *deleter) pass(span time.Duration) {
	for end := d.now.Add(span); d.now.Before(end); {
		d.now = d.now.Add(time.Second)
		d.step(group.Reading{Reading: cloud.Reading{Group: d.cloud}, Began: d.now})
	}
}

func (d *deleter) step(event group.Event) {
	d.now = d.now.Add(time.Millisecond)
	effects := d.Step(group.Env{Now: d.now}, event)
	if effects.Note != nil {
		d.note = *effects.Note
	}
	for _, call := range effects.Calls {
		result := supply.Result{Group: d.cloud}
		if call.Kind == supply.Delete {
			result.Removals = []cloud.RemovalResult{{Err: cloud.ErrThrottled}}
			if d.deletes++; d.deletes == 1 {
				result.Removals[0].Err = cloud.ErrAmbiguous
			}
		}
		d.step(group.Finished{Call: call, Result: result})
	}
}

// promise has the delete of b answered OK, with its reply lost.
func (d *deleter) promise(t *testing.T, kind placeholder.NodeKind) {
	d.step(group.Request{ID: 1, Caller: d.client(), Nodes: []placeholder.Node{{ProviderID: "b", Kind: kind}}, Deadline: d.now.Add(5 * time.Second)})
	if d.pass(10 * time.Second); d.deletes != 1 || d.Target(d.now, tool) != 1 {
		t.Fatalf("%d deletes have left a target of %d", d.deletes, d.Target(d.now, tool))
	}
}

func (d *deleter) wantSpared(t *testing.T) {
	t.Helper()
	before := d.deletes
	if d.pass(5 * time.Minute); d.deletes != before || d.Target(d.now, tool) != 2 {
		t.Errorf("%d more deletes were sent, and the target is %d", d.deletes-before, d.Target(d.now, tool))
	}
}

func TestAMachineThatJoinsIsSparedItsPromisedDelete(t *testing.T) {
	d := newDeleter(supply.Note{}, "a", "b")
	d.promise(t, placeholder.Invented)
	if _, next := d.Resolve(d.now, d.client(), placeholder.Node{ProviderID: "b", Name: "b"}); next != nil {
		d.step(next)
	}
	d.wantSpared(t)
}

func TestANoteDoesNotHandOnTheDeleteOfAnUnregisteredMachine(t *testing.T) {
	d := newDeleter(supply.Note{}, "a", "b")
	d.promise(t, placeholder.Invented)
	newDeleter(d.note, "a", "b").wantSpared(t)
}

func TestAPromisedDeleteIsCalledOffIfItsNodeLosesTheTaint(t *testing.T) {
	d := newDeleter(supply.Note{}, "a", "b")
	d.promise(t, placeholder.Real)
	if waiting := d.WaitingDeletes(); !slices.Equal(waiting, []string{"b"}) {
		t.Errorf("the waiting deletes are %v", waiting)
	}
	d.step(group.Untainted{Key: "b"})
	d.wantSpared(t)
}

func TestAPromisedDeleteSurvivesFirstListingsThatLackItsMachine(t *testing.T) {
	d := newDeleter(supply.Note{}, "a", "b")
	d.promise(t, placeholder.Real)
	successor := newDeleter(d.note, "a")
	if successor.pass(4 * time.Minute); !successor.Busy() || len(successor.note.Removing) != 1 {
		t.Errorf("the promise is dropped: %+v", successor.note)
	}
	successor.list("a", "b")
	if successor.pass(2 * time.Minute); successor.deletes == 0 {
		t.Error("the delete was never sent")
	}
}
