package placeholder_test

import (
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

// listOnce returns a ledger that has read a group once, and its listing.
func listOnce(t *testing.T, group cloud.Group) (*placeholder.Ledger, []placeholder.Instance) {
	ledger, now := placeholder.New(placeholder.Config{Group: group.ID, Epoch: "e"}), time.Now()
	ledger.Observe(now, group, cloud.Poll)
	instances := ledger.Instances(now, placeholder.Caller{ID: 1})
	if err := ledger.Check(); err != nil {
		t.Fatal(err)
	}
	return ledger, instances
}

func TestAHugeGapListsABoundedNumberOfSlots(t *testing.T) {
	ledger, instances := listOnce(t, cloud.Group{ID: "g", Desired: math.MaxInt32})
	if got := len(instances); got != placeholder.MaxSlots || ledger.Target() != got {
		t.Errorf("%d instances and a target of %d, want %d of both", got, ledger.Target(), placeholder.MaxSlots)
	}
}

func TestTheCloudsTextIsMadeFitForTheWire(t *testing.T) {
	_, instances := listOnce(t, cloud.Group{ID: "g", Desired: 1, Failure: &cloud.Failure{Message: "\xff" + strings.Repeat("€", 1<<20)}})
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
		_, instances := listOnce(t, cloud.Group{ID: text, Desired: 1})
		if group, ok := placeholder.GroupOf(instances[0].ID); !ok || group != text {
			t.Errorf("%q names %q, want %q", instances[0].ID, group, text)
		}
	})
}
