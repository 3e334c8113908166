package vmss_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

func (w *world) tag(pairs ...string) {
	w.Configure(pool, func(m *armsim.Model) {
		for i := 0; i < len(pairs); i += 2 {
			m.Tags[pairs[i]] = pairs[i+1]
		}
	})
}

// flags takes --nodes and discovery specs, separated by "|".
func (w *world) flags(nodes, discovery string) {
	split := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == '|' }) }
	w.options.Nodes, w.options.Discovery = split(nodes), split(discovery)
}

func TestDiscovery(t *testing.T) {
	// want is the bounds, or words of the reason why the set is left out.
	for name, c := range map[string]struct {
		nodes, discovery string
		tags             []string
		want             string
	}{
		"bounds from tags":      {"", "label:a=1", []string{"a", "1", "min", "2", "max", "5"}, "2:5"},
		"bounds from the flag":  {"", "label:a=1,min=1,max=9", []string{"a", "1"}, "1:9"},
		"tags beat the flag":    {"", "label:a=1,min=1,max=9", []string{"a", "1", "max", "20"}, "1:20"},
		"the tightest flags":    {"", "label:a=1,min=1,max=9|label:b=2,min=3,max=12", []string{"a", "1", "b", "2"}, "3:9"},
		"all flags must match":  {"", "label:a=1,min=1,max=9|label:b=2", []string{"a", "1"}, "no group"},
		"another value":         {"", "label:a=1,min=1,max=9", []string{"a", "2"}, "no group"},
		"stray spaces":          {"", " Label: a = 1 , min=0", []string{"a", "1 ", "Max", " 5\t"}, "0:5"},
		"a colon in a value":    {"", "label:a=b:c,min=0,max=1", []string{"a", "b:c"}, "0:1"},
		"--nodes beats tags":    {"3:4:Pool", "label:a=1", []string{"a", "1", "min", "x"}, "3:4"},
		"--nodes in other case": {" 3 : 4 : pool ", "", nil, "3:4"},
		"AKS's Delete policy":   {"3:4:Delete:Pool", "", nil, "3:4"},
		"tags in other case":    {"", "label:a=true,min=0,max=1", []string{"a", "True"}, "only if case is ignored"},
		"no bounds":             {"", "label:a=1", []string{"a", "1", "min", "0"}, "no bounds"},
		"a bad bound":           {"", "label:a=1,min=0,max=1", []string{"a", "1", "max", "ten"}, `max: "ten" is not a whole number`},
		"crossed bounds":        {"", "label:a=1", []string{"a", "1", "min", "3", "max", "2"}, "below its minimum"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
				w.AddGroup(poolOf(0, sim.Launch{}))
				w.Configure(pool, func(m *armsim.Model) { clear(m.Tags) })
				w.tag(c.tags...)
				w.flags(c.nodes, c.discovery)
				switch readings := w.start(); {
				case len(readings) == 0:
					equal(t, "outcome", "no group", c.want)
				case readings[0].Err != nil:
					wantError(t, readings[0].Err, cloud.ErrUnsupported, pool, c.want)
				default:
					group := readings[0].Group
					equal(t, "group", fmt.Sprintf("%d:%d:%s", group.Min, group.Max, group.ID), c.want+":"+pool)
				}
			})
		})
	}
}

func TestBadFlagsAreRefusedAtStart(t *testing.T) {
	for _, c := range []struct{ nodes, discovery, want string }{
		{"", "", "no scale sets to serve"},
		{"0:5:Deallocate:", "", "MIN:MAX:Deallocate:NAME"},
		{"0:5:Hibernate:pool", "", "MIN:MAX:Deallocate:NAME"},
		{"0:5:Deallocate:pool|0:5:Delete:POOL", "", "different scale-down modes"},
		{`0:5:Delete:pool:{"a":"b"}|`, "", "labels and taints"},
		{"0:5:pool/Standard_D2s_v5", "", "VMs pool"},
		{"0:5:a:b", "", "want MIN:MAX:NAME"},
		{"0:5:pool|0:6:POOL", "", "twice"},
		{"", "asg:tag=a", "want label:"},
		{"", "label:a", "KEY=VALUE"},
		{"", "label:a=b=c", "KEY=VALUE"},
		{"", "label:min=1,max=2", "select nothing"},
		{"", "label:a=1,min=-1", "whole number"},
		{"", "label:a=1,min=3|label:b=1,max=2", "below the minimum"},
		{"", "label:a=1|label:a=2", "none can have a=1 and also a=2"},
	} {
		t.Run(c.want, func(t *testing.T) {
			w := newWorld(t, armsim.Options{})
			w.flags(c.nodes, c.discovery)
			wantError(t, w.refusal(), nil, c.want)
		})
	}
}

func TestAnEditOfTagsShowsInTheNextReading(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.start(poolOf(1, sim.Launch{}))
		w.tag("max", "7")
		equal(t, "maximum", w.list()[0].Group.Max, 7)
		w.tag("cluster-autoscaler-enabled", "false")
		wantError(t, w.tryRead(cloud.Check).Err, cloud.ErrDeselected, "no longer selected")
		equal(t, "groups", len(w.list()), 0)
	})
}

func TestAKSPoolsAreOfOneCluster(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.start(sim.GroupSpec{Name: "a", Max: 1}, sim.GroupSpec{Name: "b", Max: 1}, sim.GroupSpec{Name: "c", Max: 1})
		for _, name := range []string{"a", "b"} {
			w.Configure(name, func(m *armsim.Model) { m.Tags["aks-managed-poolName"] = name })
		}
		sets := w.list()
		equal(t, "the second pool's cluster", sets[1].Group.Cluster, sets[0].Group.Cluster)
		equal(t, "a plain set is in it too", sets[2].Group.Cluster == sets[0].Group.Cluster, false)
	})
}
