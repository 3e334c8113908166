package placeholder_test

import (
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/supply"
	"github.com/scaleshim/scaleshim/placeholder"
)

// listOnce returns a view that has been given one supply, and its listing.
func listOnce(t *testing.T, group string, s supply.Supply) (*placeholder.View, []placeholder.Instance) {
	view, now := placeholder.New(placeholder.Config{Group: group, Epoch: "e"}), time.Now()
	view.Sync(now, s)
	instances := view.ShowInstances(now, placeholder.Caller{ID: 1})
	if err := view.Check(); err != nil {
		t.Fatal(err)
	}
	return view, instances
}

func TestAHugeGapListsABoundedNumberOfSlots(t *testing.T) {
	view, instances := listOnce(t, "g", supply.Supply{Missing: math.MaxInt32})
	if got, target := len(instances), view.Target(time.Now(), placeholder.Caller{}); got != placeholder.MaxSlots || target != got {
		t.Errorf("%d instances and a target of %d, want %d of both", got, target, placeholder.MaxSlots)
	}
}

func TestTheCloudsTextIsMadeFitForTheWire(t *testing.T) {
	_, instances := listOnce(t, "g", supply.Supply{Missing: 1, Failure: &cloud.Failure{Message: "\xff" + strings.Repeat("€", 1<<20)}})
	failure := instances[0].Failure
	if failure.Code == "" || len(failure.Message) > 1024 || !utf8.ValidString(failure.Message) {
		t.Errorf("code %q with a message of %d bytes, %.20q", failure.Code, len(failure.Message), failure.Message)
	}
}

func FuzzPlaceholderID(f *testing.F) {
	for _, seed := range []string{"workers", "a/b/c", "/", "scaleshim://x/y", "eks-ng (blue)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if group, ok := placeholder.GroupOf(text); ok && !strings.HasPrefix(text, "scaleshim://"+group+"/") {
			t.Errorf("%q is taken to name %q", text, group)
		}
		if text == "" {
			return
		}
		_, instances := listOnce(t, text, supply.Supply{Missing: 1})
		if group, ok := placeholder.GroupOf(instances[0].ID); !ok || group != text {
			t.Errorf("%q names %q, want %q", instances[0].ID, group, text)
		}
	})
}
