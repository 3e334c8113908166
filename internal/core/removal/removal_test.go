package removal_test

import (
	"slices"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/internal/core/removal"
	"github.com/scaleshim/scaleshim/internal/core/supply"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func machine(key string) supply.Identity { return supply.Identity{Key: key} }

func TestCancelKeepsOnlyWhatCanStillTakeEffect(t *testing.T) {
	book := removal.NewBook()
	book.Place(removal.Order{Machine: machine("unsent"), Promised: true})
	sent := book.Place(removal.Order{Machine: machine("sent"), Stage: removal.Sent, Promised: true, By: now.Add(time.Hour)})
	for _, o := range book.All() {
		book.Cancel(o.Machine.Key)
	}
	sent.Stage = removal.Wanted // Its call has failed.
	if len(book.All()) != 1 || book.Find("sent") != sent || sent.MayBeSent(now) {
		t.Errorf("the orders are %v, and the sent one is %+v", book.All(), sent)
	}
}

func TestASuccessorIsOwedOnlyOpenPromisesForRegisteredMachines(t *testing.T) {
	book := removal.NewBook()
	for _, o := range []removal.Order{
		{Machine: machine("waiting"), Promised: true},
		{Machine: machine("accepted"), Promised: true, Stage: removal.Accepted, ShowsBy: now.Add(time.Second)},
		{Machine: machine("done"), Promised: true, Stage: removal.Accepted, ShowsBy: now.Add(-time.Second)},
		{Machine: machine("unanswered"), Stage: removal.Sent},
		{Machine: machine("unregistered"), Promised: true, Stage: removal.Sent, Unregistered: true},
		{Machine: machine("parking"), Promised: true, Way: removal.Park},
	} {
		book.Place(o)
	}
	if got, want := book.Owed(removal.End, now), []supply.Identity{machine("accepted"), machine("waiting")}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
