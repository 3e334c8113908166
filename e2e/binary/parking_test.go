package binary

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
)

// testParking wants Kubernetes asked about single Nodes for a group that parks, and for no other.
func testParking(t *testing.T, m machine) {
	var calls atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The view of the cluster lists and watches, whether or not a group parks.
		if r.Method != http.MethodGet || strings.Contains(r.URL.Path, "/nodes/") {
			calls.Add(1)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"kind":"SelfSubjectAccessReview","status":{"allowed":false}}`)
	}))
	t.Cleanup(api.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, os.WriteFile(kubeconfig, fmt.Appendf(nil,
		"{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", api.URL), 0o600))

	m.cloud.AddGroup(sim.GroupSpec{Name: "plain", Max: 3, Running: 1})
	shim := cluster.StartShim(t, m.binary, m.Env, slices.Concat(m.Args, []string{"--kubeconfig=" + kubeconfig})...)
	_, err := dial(t, shim.Address).NodeGroupIncreaseSize(t.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: "plain", Delta: 1})
	check(t, err)
	doctor := []string{"doctor", "--from-server", "--server-address=" + shim.Address}
	m.want(t, doctor, 0, "Errors: 0")
	if n := calls.Load(); n > 0 {
		t.Errorf("no group parks, and Kubernetes got %d calls", n)
	}
	if m.name != "azure" {
		return
	}

	m.cloud.AddGroup(sim.GroupSpec{Name: "parker", Max: 3, Parks: true})
	m.want(t, doctor, 1, "cannot be parked in parker", "get or delete nodes", "Errors: 1")
	m.want(t, append(doctor, "--kubeconfig="), 1, "no cluster is configured")
	cluster.StartShim(t, m.binary, m.Env, m.Args...).AwaitLog(t, "no cluster is configured")
}
