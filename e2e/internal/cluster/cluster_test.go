package cluster

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The scenarios count machines by counting pods, so the harness has to get this right.
func TestOnePodFillsOneReadyNode(t *testing.T) {
	RequireAutoscaler(t)
	c := Start(t)
	awaitPending := func(want int) {
		t.Helper()
		for limit := time.Now().Add(startLimit); c.Pending(t) != want; time.Sleep(100 * time.Millisecond) {
			if time.Now().After(limit) {
				t.Fatalf("%d pods are pending, want %d", c.Pending(t), want)
			}
		}
	}
	c.AddNode(t, Node{Name: "ready", Ready: true})
	c.AddNode(t, Node{Name: "starting"})
	c.AddPods(t, 3, nil)
	awaitPending(2)
	c.SetReady(t, "starting")
	awaitPending(1)
	c.RemoveNode(t, "ready")
	awaitPending(2)
	c.Reset(t)
	awaitPending(0)

	t.Run("a service account has only the rights it is given", func(t *testing.T) {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "nobody"}}
		check(t, c.Do(http.MethodPost, "/api/v1/namespaces/default/serviceaccounts", account, nil))
		config, err := os.ReadFile(c.AccountKubeconfig(t, "default", "nobody"))
		check(t, err)
		limited := *c
		_, rest, _ := strings.Cut(string(config), `token: "`)
		limited.token, _, _ = strings.Cut(rest, `"`)
		if err := limited.Do(http.MethodGet, nodesPath, nil, nil); err == nil || !strings.Contains(err.Error(), "403") {
			t.Errorf("listing Nodes: %v, want 403", err)
		}
	})
}
