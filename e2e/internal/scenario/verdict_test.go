package scenario_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// askedAfter returns the virtual time from the first increase until that of the last group.
func askedAfter(t *testing.T, cloud rig.Rig, groups []string, addPods func(*modelWorld)) time.Duration {
	w := newModelWorld(t, cloud, camodel.V136, scenario.Defaults, false)
	w.Prefer(groups...)
	addPods(w)
	w.Start()
	time.Sleep(3 * time.Minute)
	asked := slices.DeleteFunc(slices.Clone(w.Events()), func(e camodel.Event) bool { return e.Kind != camodel.Asked })
	if len(asked) != len(groups) || asked[len(asked)-1].Group != groups[len(groups)-1] {
		t.Fatalf("the increases are %+v, want one for each of %v", asked, groups)
	}
	return asked[len(asked)-1].At.Sub(asked[0].At)
}

func addGroups(cloud rig.Rig, n int, launch sim.Launch) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint("group-", i))
		cloud.AddGroup(sim.GroupSpec{Name: names[i], Max: 5, Launch: launch})
	}
	return names
}

func TestOnlyTheFirstSoldOutGroupCostsAScanInterval(t *testing.T) {
	quota := armsim.Refusal{Status: http.StatusConflict, Code: "OperationNotAllowed", Message: "The core quota would be exceeded."}
	for _, name := range []string{"aws", "azure", "azure quota"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud, err := rig.New(strings.Fields(name)[0])
				if err != nil {
					t.Fatal(err)
				}
				groups := addGroups(cloud, 6, sim.Launch{Outcome: sim.StockOut, Delay: time.Second})
				cloud.SetLaunch(groups[5], sim.Launch{})
				if name == "azure quota" {
					for _, group := range groups[:5] {
						cloud.(*rig.Azure).RefuseGrowth(group, 0, quota)
					}
				}
				if took := askedAfter(t, cloud, groups, func(w *modelWorld) { w.AddPods(1, "") }); took >= 2*scenario.Defaults.Scan {
					t.Errorf("the sixth group was asked after %v", took)
				}
			})
		})
	}
}

func TestNoLoopIsHeldWhileNothingFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := rig.NewAWS()
		groups := addGroups(cloud, 10, sim.Launch{Delay: 5 * time.Second})
		took := askedAfter(t, cloud, groups, func(w *modelWorld) {
			for _, group := range groups {
				w.AddPods(1, group)
			}
		})
		if took != 0 {
			t.Errorf("asking ten groups took %v", took)
		}
	})
}
