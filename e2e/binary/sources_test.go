package binary

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// testSources has a source that is well, one that is denied, and no group in the flags.
func testSources(t *testing.T, m machine) {
	estate := rig.NewEstate(m.cloud, "west", "north")
	estate.AddGroup(sim.GroupSpec{Name: "west/gpu", Max: 5, Running: 1})
	estate.AddGroup(sim.GroupSpec{Name: "west/sandbox", Max: 2, Undiscovered: true})
	estate.Source("west").SetTag("sandbox", "scaleshim-sandbox", "true")
	estate.Source("north").(interface{ Deny(...string) }).Deny("DescribeAutoScalingGroups", "Microsoft.Compute/virtualMachineScaleSets/read")
	endpoint, err := estate.Listen(t.TempDir())
	check(t, err)
	t.Cleanup(endpoint.Close)
	m.Endpoint = endpoint
	m.Args = slices.DeleteFunc(m.Args, func(arg string) bool { return strings.HasPrefix(arg, "--node-group-auto-discovery") })

	report := m.want(t, append([]string{"doctor"}, m.Args...), 1, "Group west/gpu", "source north: the groups cannot be read")
	if strings.Contains(report, "error       source west") {
		t.Errorf("the source that is well has an error:\n%s", report)
	}
	m.want(t, append([]string{"verify", "west/sandbox"}, m.Args...), 1, "Go on?")
	m.want(t, append([]string{"verify", "wset/sandbox"}, m.Args...), 1, "does not start with a source")

	shim := cluster.StartShim(t, m.binary, m.Env, m.Args...)
	m.want(t, []string{"status", "--address=" + shim.Address}, 0, "west/gpu", "SOURCE", "north cannot be read")
	reply, err := http.Get("http://" + shim.MetricsAddress + "/metrics")
	check(t, err)
	defer reply.Body.Close()
	metrics, err := io.ReadAll(reply.Body)
	check(t, err)
	wantText(t, string(metrics), `scaleshim_source_up{source="north"} 0`, `scaleshim_source_up{source="west"} 1`,
		`scaleshim_group_target{group="west/gpu"} 1`, `outcome="failed",source="north"}`)
}
