package e2e

import (
	"fmt"
	"testing"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func TestThePriceExpanderBuysTheCheapestThatCanDeliver(t *testing.T) {
	shim := cluster.BuildShim(t)
	clusters := newPool(t)
	defer clusters.wait()

	for _, name := range rig.Clouds {
		clusters.run(name, func(t *testing.T, c *cluster.Cluster) {
			cloud, err := rig.New(name)
			if err != nil {
				t.Fatal(err)
			}
			// From the cheapest: a list price, a tag, a list price, and no price at all.
			// The autoscaler prefers the last one's smaller size.
			order := []string{"d-cheapest", "a-tagged", "c-dear", "b-unpriced"}
			for _, group := range order {
				cloud.AddGroup(sim.GroupSpec{Name: group, Max: 10, Launch: sim.Launch{Outcome: sim.StockOut}})
			}
			cloud.LookUpPrices()
			cloud.SetListPrice("d-cheapest", 1, 0.10)
			cloud.SetListPrice("a-tagged", 0, 0.30)
			cloud.SetTag("a-tagged", "scaleshim-hourly-price", "0.20")
			cloud.SetListPrice("c-dear", 0, 0.30)
			cloud.SetLaunch("b-unpriced", sim.Launch{})

			w := newWorld(t, c, shim, cloud, patient, false)
			w.autoscalerArgs = append(w.autoscalerArgs[1:], "--expander=price")
			w.Start()
			w.AddPods(1, "")
			w.leader.autoscaler.Await(t, func() error {
				if len(cloud.State("b-unpriced").Writes) == 0 {
					return fmt.Errorf("the last group has not been asked, after %d loops", count(w.Events(), camodel.LoopStarted))
				}
				return nil
			})
			for i, group := range order[1:] {
				before, after := cloud.State(order[i]).Writes, cloud.State(group).Writes
				if len(before) == 0 || len(after) == 0 || !before[0].At.Before(after[0].At) {
					t.Errorf("%s was not asked before %s: their writes are %v and %v", order[i], group, before, after)
				}
			}
		})

		clusters.run(name+" with real Nodes", func(t *testing.T, c *cluster.Cluster) {
			cloud, err := rig.New(name)
			if err != nil {
				t.Fatal(err)
			}
			prices := map[string]string{"pool": "0.30", "pool-1": "0.10", "pool-2": "0.20"}
			for group, price := range prices {
				cloud.AddGroup(sim.GroupSpec{Name: group, Max: 10, Running: 1})
				cloud.SetTag(group, "scaleshim-hourly-price", price)
			}
			w := newWorld(t, c, shim, cloud, patient, false)
			w.autoscalerArgs = append(w.autoscalerArgs[1:], "--expander=price")
			for group := range prices {
				w.AddNode(camodel.Node{Name: group, ProviderID: cloud.State(group).Machines[0].ProviderID, Ready: true})
			}
			w.AddPods(len(prices)+1, "")
			w.Start()
			w.awaitLoops(watchedLoops)
			for group, want := range map[string]int{"pool": 1, "pool-1": 2, "pool-2": 1} {
				if got := cloud.State(group).Desired; got != want {
					t.Errorf("%s has the size %d, want %d", group, got, want)
				}
			}
		})
	}
}
