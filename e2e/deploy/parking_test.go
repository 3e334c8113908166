package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/internal/kube/kubenodes"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// eventually waits for the API server's caches of roles and policies.
func eventually(t *testing.T, ready func() error) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		err := ready()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func wantKind(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q with %q", err, kind, text)
	}
}

func TestParkingMayDeleteOnlyTaintedNodes(t *testing.T) {
	server, ctx := startAPIServer(t), t.Context()
	server.apply(t, plainInstall(t, "azure").documents)
	account := server.AccountKubeconfig(t, namespace, "cluster-autoscaler")
	nodes, err := kubenodes.New(account, "test")
	check(t, err)
	get := func(t *testing.T, name string) cloud.Node {
		t.Helper()
		node, err := nodes.Get(ctx, name)
		check(t, err)
		return node
	}
	addParked := func(t *testing.T, name string) cloud.Node {
		t.Helper()
		server.AddNode(t, cluster.Node{Name: name, ProviderID: "azure:///" + name})
		server.kubectl(t, "", "taint", "node", name, kubenodes.Taint+"=1700000000:NoSchedule")
		return get(t, name)
	}

	eventually(t, func() error { _, err := nodes.Get(ctx, "control-plane"); return err })
	wantKind(t, nodes.Check(ctx), cloud.ErrDenied, "scaleshim delete nodes")
	wantKind(t, nodes.Delete(ctx, addParked(t, "early")), cloud.ErrDenied, "deploy/parking.yaml")

	server.apply(t, filledIn(t, "parking.yaml"))
	eventually(t, func() error { return nodes.Check(ctx) })
	eventually(t, func() error {
		_, complaints, _ := try("", "kubectl", server.flags("--kubeconfig="+account, "delete", "node", "control-plane", "--dry-run=server")...)
		if !strings.Contains(complaints, "may delete only") {
			return fmt.Errorf("the policy is not in force: %q", complaints)
		}
		return nil
	})

	t.Run("a tainted Node goes", func(t *testing.T) {
		node := addParked(t, "parked")
		if node.ProviderID != "azure:///parked" || !node.Tainted || node.Ready {
			t.Errorf("it reads as %+v", node)
		}
		check(t, nodes.Delete(ctx, node))
		_, err := nodes.Get(ctx, node.Name)
		wantKind(t, err, cloud.ErrNotFound, "parked")
		check(t, nodes.Delete(ctx, node))
	})
	t.Run("an untainted Node stays", func(t *testing.T) {
		// A Node that is not ready has another taint, and a ready one has none.
		for name, ready := range map[string]bool{"working": true, "broken": false} {
			server.AddNode(t, cluster.Node{Name: name, Ready: ready})
			wantKind(t, nodes.Delete(ctx, get(t, name)), cloud.ErrDenied, "may delete only Nodes")
			if node := get(t, name); node.Tainted || node.Ready != ready {
				t.Errorf("it reads as %+v", node)
			}
		}
	})
	t.Run("but other accounts may delete one", func(t *testing.T) {
		server.AddNode(t, cluster.Node{Name: "other", Ready: true})
		server.RemoveNode(t, "other")
	})
	t.Run("a Node that has changed stays", func(t *testing.T) {
		stale := addParked(t, "changed")
		server.kubectl(t, "", "label", "node", stale.Name, "a=b")
		wantKind(t, nodes.Delete(ctx, stale), cloud.ErrConflict, "ResourceVersion")
		check(t, nodes.Delete(ctx, get(t, stale.Name)))
	})
	t.Run("a new Node of the same name stays", func(t *testing.T) {
		old := addParked(t, "reborn")
		server.RemoveNode(t, old.Name)
		old.Version = addParked(t, old.Name).Version
		wantKind(t, nodes.Delete(ctx, old), cloud.ErrConflict, "UID")
		get(t, old.Name)
	})
	t.Run("a Node that a finalizer keeps has not gone", func(t *testing.T) {
		addParked(t, "held")
		var node corev1.Node
		check(t, server.Do(http.MethodGet, "/api/v1/nodes/held", nil, &node))
		node.Finalizers = []string{"example.com/hold"}
		check(t, server.Do(http.MethodPut, "/api/v1/nodes/held", &node, nil))
		for range 2 {
			if err := nodes.Delete(ctx, get(t, "held")); err == nil || !strings.Contains(err.Error(), "example.com/hold") {
				t.Errorf("got %v", err)
			}
		}
	})
	t.Run("a rejected token is a denial", func(t *testing.T) {
		server.kubectl(t, "", "--kubeconfig="+account, "config", "set-credentials", "test", "--token=expired")
		stranger, err := kubenodes.New(account, "test")
		check(t, err)
		wantKind(t, stranger.Check(ctx), cloud.ErrDenied, "rejected the credentials")
	})
}

func TestTheAzureRoleForParkingHasWhatDoctorNames(t *testing.T) {
	t.Setenv("ARM_SUBSCRIPTION_ID", "sub")
	t.Setenv("ARM_RESOURCE_GROUP", "nodes")
	binary := cluster.BuildShim(t)
	actions := func(flags ...string) []string {
		var role struct{ Actions []string }
		check(t, json.Unmarshal([]byte(run(t, "", binary, append([]string{"policy", "--cloud-provider=azure"}, flags...)...)), &role))
		return role.Actions
	}
	without := actions()
	added := slices.DeleteFunc(actions("--parking"), func(action string) bool { return slices.Contains(without, action) })
	named := func(parks bool) []string {
		azure := rig.NewAzure()
		azure.AddGroup(sim.GroupSpec{Name: workers, Max: 5, Parks: parks})
		backend, err := azure.Backend(t.Context(), nil)
		check(t, err)
		return regexp.MustCompile(`Microsoft\.Compute/[\w/]+`).FindAllString(fmt.Sprint(backend.Examine(t.Context())), -1)
	}
	usual := named(false)
	extra := slices.DeleteFunc(named(true), func(action string) bool { return slices.Contains(usual, action) })
	if diff := cmp.Diff(extra, added); diff != "" || len(extra) == 0 {
		t.Errorf("-doctor +policy:\n%s", diff)
	}
}

func TestInjectGivesTheShippedParkingObjects(t *testing.T) {
	output := run(t, plainInstall(t, "azure").documents, cluster.BuildShim(t), "inject", imageFlag, "--parking")
	objects := func(documents string) map[string]*unstructured.Unstructured {
		named := byName(t, documents)
		maps.DeleteFunc(named, func(name string, _ *unstructured.Unstructured) bool {
			return !strings.Contains(name, "/scaleshim-parking.")
		})
		return named
	}
	shipped := objects(filledIn(t, "parking.yaml"))
	if diff := cmp.Diff(shipped, objects(output)); diff != "" || len(shipped) != 4 {
		t.Errorf("of %d objects, -deploy/parking.yaml +inject:\n%s", len(shipped), diff)
	}
	if got := parseInstall(t, "azure", output).client(t).Timeout; got != "60s" {
		t.Errorf("grpc_timeout is %q, and two writes may take 60s", got)
	}
}
