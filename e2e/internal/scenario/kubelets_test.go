package scenario_test

import (
	"path"
	"testing"
	"time"

	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// kubelets is a modelWorld for a story outside the table, in which every machine joins.
type kubelets struct {
	*modelWorld
	groups []string
	// joined has the machines that have a Node now.
	joined map[string]bool
}

func newKubelets(t *testing.T, cloud rig.Rig, groups ...string) *kubelets {
	k := &kubelets{modelWorld: newModelWorld(t, cloud, camodel.V136, scenario.Defaults, true), groups: groups, joined: map[string]bool{}}
	k.tend()
	return k
}

// tend makes the Nodes follow the machines.
func (k *kubelets) tend() {
	for _, group := range k.groups {
		for _, m := range k.cloud.State(group).Machines {
			id, name := m.ProviderID, group+"-"+path.Base(m.ProviderID)
			switch works := m.End == sim.Alive && !m.Failed && time.Since(m.Launched) >= scenario.Defaults.Boot; {
			case works && !k.joined[id]:
				k.AddNode(camodel.Node{Name: name, ProviderID: id, Pool: group, Ready: true})
				k.joined[id] = true
			case !works && k.joined[id]:
				k.RemoveNode(name)
				delete(k.joined, id)
			}
		}
	}
}

func (k *kubelets) watchFor(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); k.tend() {
		time.Sleep(min(scenario.Defaults.Scan, time.Until(end)))
	}
}

// replacePod ends both containers as an eviction does, and starts them again without their files.
func (k *kubelets) replacePod() {
	k.KillAutoscaler()
	k.shim.Stop()
	k.KillShim()
	k.LoseFiles()
	k.Start()
}
