package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// access panics if doctor reads or deletes a Node.
type access struct {
	cloud.Nodes
	err    error
	checks int
}

func (a *access) Check(context.Context) error {
	a.checks++
	return a.err
}

func TestKubernetesIsCheckedOnlyForAGroupThatParks(t *testing.T) {
	denied := fmt.Errorf("%w: no delete", cloud.ErrDenied)
	for name, c := range map[string]struct {
		parks, readOnly bool
		err             error
		checks, errors  int
		want            string
	}{
		"no group parks": {err: denied, want: "Errors: 0. Warnings: 0."},
		"allowed":        {parks: true, checks: 1, want: "allows get and delete on Nodes, for parking in b\n"},
		"denied":         {parks: true, err: denied, checks: 1, errors: 1, want: "cannot be parked in b: permission denied: no delete"},
		"unreachable":    {parks: true, err: errors.New("refused"), checks: 1, errors: 1, want: "route to the API server"},
		"only watching":  {parks: true, readOnly: true, err: denied, checks: 1, want: "cannot be parked in b"},
	} {
		synctest.Test(t, func(t *testing.T) {
			azure := rig.NewAzure()
			azure.AddGroup(sim.GroupSpec{Name: "a", Max: 5})
			azure.AddGroup(sim.GroupSpec{Name: "b", Max: 5, Parks: c.parks})
			backend, err := azure.Backend(t.Context(), nil)
			if err != nil {
				t.Fatal(err)
			}
			nodes := &access{err: c.err}
			report := Examine(t.Context(), backend, Options{Nodes: nodes, ReadOnly: c.readOnly})
			if nodes.checks != c.checks || report.Count(cloud.Error) != c.errors || !strings.Contains(report.String(), c.want) {
				t.Errorf("%s: after %d checks, want %d errors and %q in:\n%s", name, nodes.checks, c.errors, c.want, report)
			}
		})
	}
}
