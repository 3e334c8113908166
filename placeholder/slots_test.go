package placeholder_test

import (
	"math"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/placeholder"
)

func TestMissingCapacityIsListedAsPlaceholders(t *testing.T) {
	w := newWorld(t, old("a"), desired(3))
	w.autoscaler("a").want("a #1 #2")
	w.wantSizes(3, 3)
}

func TestAnArrivingMachineTakesTheOldestSlot(t *testing.T) {
	w := newWorld(t)
	ca := w.autoscaler()
	ca.increase(3)
	w.launch("a")
	ca.want("a #2 #3")
}

func TestAPlaceholderIDIsNeverUsedTwice(t *testing.T) {
	w := newWorld(t)
	ca := w.autoscaler()
	ca.increase(1)
	w.launch("a")
	ca.increase(1)
	ca.want("a #2")
}

func TestAPlaceholderOfAnEarlierProcessResolves(t *testing.T) {
	w := newWorld(t)
	ca := w.autoscaler()
	for id, want := range map[string]bool{"scaleshim://g/earlier-7": true, "scaleshim://g/h/earlier-7": false} {
		if got := w.Resolve(w.now, ca.Caller, invented(id)); got != want {
			t.Errorf("%s resolves: %t, want %t", id, got, want)
		}
	}
}

func TestAnotherWriterClosesTheNewestSlots(t *testing.T) {
	w := newWorld(t, desired(3))
	w.change(func(g *cloud.Group) { g.Desired = 1 })
	w.autoscaler().want("#1")
}

func TestAReclaimedMachineLeavesASlotOnlyIfTheCloudReplacesIt(t *testing.T) {
	replacing := newWorld(t, old("a", "b"))
	replacing.change(func(*cloud.Group) { replacing.drop("b") })
	replacing.autoscaler("a").want("a #1")

	// The capacity follows only later, and must not be lowered for it meanwhile.
	w := newWorld(t, likeAzure, old("a", "b"))
	w.change(func(*cloud.Group) { w.drop("b") })
	w.autoscaler("a").want("a")
	if w.lower() {
		t.Error("the size was lowered for a machine that the cloud is taking off it")
	}
	w.change(func(g *cloud.Group) { g.Desired = 1 })
	w.wantSizes(1, 1)
}

func TestAHugeGapListsABoundedNumberOfSlots(t *testing.T) {
	w := newWorld(t, desired(math.MaxInt32))
	if got := len(w.Instances(w.now, placeholder.Caller{ID: 1})); got != placeholder.MaxSlots || w.Target() != got {
		t.Errorf("%d instances and a target of %d, want %d of both", got, w.Target(), placeholder.MaxSlots)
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
		w := newWorld(t, desired(1), func(_ *world, c *placeholder.Config) { c.Group = text })
		id := w.Instances(w.now, placeholder.Caller{ID: 1})[0].ID
		if group, ok := placeholder.GroupOf(id); !ok || group != text {
			t.Errorf("%q names %q, want %q", id, group, text)
		}
	})
}
