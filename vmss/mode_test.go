package vmss_test

import (
	"testing"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

const modeTag = "scaleshim-scale-down-mode"

func TestASetParksOnlyIfItsOwnerAsksAndItCan(t *testing.T) {
	for name, c := range map[string]struct {
		nodes, tag string
		flexible   bool
		model      func(*armsim.Model)
		parks      bool
		warning    string
	}{
		"not asked":              {},
		"by flag":                {nodes: "0:5:Deallocate:pool", parks: true},
		"by flag, loosely spelt": {nodes: "0:5: deallocate : POOL", parks: true},
		"by tag":                 {tag: " deallocate", parks: true},
		"by tag, on a named set": {nodes: "0:5:pool", tag: "Deallocate", parks: true},
		"the flag wins":          {nodes: "0:5:Delete:pool", tag: "Deallocate"},
		"the tag says Delete":    {tag: "Delete"},
		"a bad tag":              {tag: "Park", warning: `unknown value "Park"`},
		"Flexible":               {tag: "Deallocate", flexible: true, warning: "is Flexible"},
		"spot":                   {tag: "Deallocate", model: func(m *armsim.Model) { m.SpotPolicy = "Delete" }, warning: "spot VM"},
		"ephemeral":              {nodes: "0:5:Deallocate:pool", model: func(m *armsim.Model) { m.EphemeralDisk = true }, warning: "ephemeral"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, armsim.Options{Flexible: c.flexible}, func(t *testing.T, w *world) {
				w.AddGroup(poolOf(1, sim.Launch{}))
				if c.nodes != "" {
					w.flags(c.nodes, "")
				}
				if c.tag != "" {
					w.tag("Scaleshim-Scale-Down-Mode", c.tag)
				}
				if c.model != nil {
					w.Configure(pool, c.model)
				}
				for _, group := range []cloud.Group{w.start()[0].Group, w.read(cloud.Check)} {
					equal(t, "parks", group.Parks, c.parks)
					equal(t, "Parking is filled in", group.Machines[0].Parking != cloud.Parking{}, c.parks)
					if c.warning != "" {
						wantFinding(t, group.Findings, cloud.Warning, c.warning)
					} else {
						equal(t, "findings", len(group.Findings), 0)
					}
				}
			})
		})
	}
}

func TestACachedListingFollowsTheTag(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.meddle("GET", w.rewrite(`"etag"`, `"ignored"`))
		w.start(poolOf(1, sim.Launch{}))
		w.tag(modeTag, "Deallocate")
		group := w.list()[0].Group
		equal(t, "parks", group.Parks, true)
		equal(t, "Node", group.Machines[0].NodeName, "pool000000")
	})
}

func TestExamineNamesThePermissionsOfParking(t *testing.T) {
	parking(t, armsim.Options{}, 1, func(t *testing.T, w *world) {
		findings := w.backend.Examine(t.Context())
		wantFinding(t, findings, cloud.Info, deallocateAction)
		wantFinding(t, findings, cloud.Info, startAction)
	})
}
