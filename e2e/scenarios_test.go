package e2e

import (
	"flag"
	"sync"
	"testing"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/internal/rig"
	"github.com/scaleshim/scaleshim/internal/scenario"
)

// Scenarios mostly wait, so -parallel, which follows the CPUs, would be too few.
var clusters = flag.Int("clusters", 6, "how many scenarios to play at once, each on a control plane of its own")

// spareLoops is what a busy machine may cost a fallback. It is far less than the
// 30 loops of a provision time, so a missed failure cannot hide in it.
const spareLoops = 5

func TestScenarios(t *testing.T) {
	cluster.RequireAutoscaler(t)
	shim := cluster.BuildShim(t)

	// A slot's cluster is started by the first scenario that needs it.
	slots := make(chan *cluster.Cluster, max(1, *clusters))
	for range cap(slots) {
		slots <- nil
	}
	var running sync.WaitGroup
	for _, s := range scenario.All {
		for _, cloudName := range rig.Clouds {
			c := <-slots
			running.Go(func() {
				defer func() { slots <- c }()
				t.Run(cloudName+"/"+s.Name, func(sub *testing.T) {
					if c == nil {
						c = cluster.Start(outliving{TB: sub, owner: t})
					}
					cloud, err := rig.New(cloudName)
					if err != nil {
						sub.Fatal(err)
					}
					s.Play(sub, stage(newWorld(sub, c, shim, cloud, s.ScalesDown), cloud, cloudName))
				})
			})
		}
	}
	running.Wait()
}

func stage(w *world, cloud rig.Rig, cloudName string) scenario.Stage {
	return scenario.Stage{World: w, Cloud: cloud, CloudName: cloudName, Timing: scenario.Brisk, SpareLoops: spareLoops}
}

// outliving fails a subtest, but keeps what it starts until the owner ends.
type outliving struct {
	testing.TB
	owner *testing.T
}

func (o outliving) Cleanup(f func()) { o.owner.Cleanup(f) }
func (o outliving) TempDir() string  { return o.owner.TempDir() }
