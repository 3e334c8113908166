package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/e2e/internal/scenario"
	"github.com/scaleshim/scaleshim/internal/drive/notes"
	"github.com/scaleshim/scaleshim/internal/kube/configmap"
	"github.com/scaleshim/scaleshim/internal/kube/kubenodes"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/camodel"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const (
	notesName = "scaleshim-state"
	notesPath = "/api/v1/namespaces/kube-system/configmaps/" + notesName
	// grace is Kubernetes' default.
	grace = 30 * time.Second
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// notesAccount returns a kubeconfig with the least rights to the notes, and the autoscaler's to look at
// the cluster. It removes the notes of an earlier test.
func notesAccount(t *testing.T, c *cluster.Cluster) string {
	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	_ = c.Do(http.MethodDelete, notesPath, nil, nil)
	meta := metav1.ObjectMeta{Name: "notes"}
	rule := func(resources, verbs string, names ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{""}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs), ResourceNames: names}
	}
	for path, object := range map[string]runtime.Object{
		"/api/v1/namespaces/kube-system/serviceaccounts": &corev1.ServiceAccount{ObjectMeta: meta},
		rbac + "clusterroles": &rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
			rule("configmaps", "create"), rule("configmaps", "get update", notesName),
			rule("configmaps", "get", "cluster-autoscaler-status"), rule("nodes pods", "get list watch"),
		}},
		rbac + "clusterrolebindings": &rbacv1.ClusterRoleBinding{
			ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "kube-system", Name: meta.Name}},
		},
	} {
		if c.Do(http.MethodGet, path+"/"+meta.Name, nil, nil) != nil {
			must(t, c.Do(http.MethodPost, path, object, nil))
		}
	}
	return c.AccountKubeconfig(t, "kube-system", meta.Name)
}

// pods is two replicas on a group of three machines, of which an operator has protected the last.
type pods struct {
	*world
	aws       *rig.AWS
	operators string
}

func newPods(t *testing.T, c *cluster.Cluster, shim string, scalesDown bool) pods {
	aws := rig.NewAWS()
	aws.AddGroup(sim.GroupSpec{Name: scenario.First, Max: 10, Running: 3})
	p := pods{aws: aws, operators: aws.State(scenario.First).Machines[2].ProviderID}
	aws.Protect(p.operators, true)
	timing := patient
	timing.Unneeded = 20 * time.Second
	p.world = newWorld(t, c, shim, aws, timing, scalesDown, "--kubeconfig="+notesAccount(t, c), "--state-configmap="+notesName)
	p.join(aws, scenario.First)
	return p
}

// asNewPod makes the next sidecar start without files.
func (p pods) asNewPod() { p.shimEnv = append(p.shimEnv, "XDG_STATE_HOME="+p.t.TempDir()) }

func (p pods) startBoth() {
	p.Start()
	p.leader.autoscaler.AwaitLog(p.t, cluster.LoopStart)
	p.asNewPod()
	p.StartStandby()
}

func (p pods) state() sim.State { return p.aws.State(scenario.First) }

func (p pods) flagged() (ids []string) {
	for _, m := range p.state().Working() {
		if m.Protected {
			ids = append(ids, m.ProviderID)
		}
	}
	return ids
}

func (p pods) notes() string {
	var notes corev1.ConfigMap
	_ = p.cluster.Do(http.MethodGet, notesPath, nil, &notes) // There may be none yet.
	return fmt.Sprint(notes.Data)
}

// startHold has a stock-out end in a lowered size.
func (p pods) startHold() {
	p.aws.SetLaunch(scenario.First, sim.Launch{Outcome: sim.StockOut})
	p.AddPods(3, "")
	p.startBoth()
	p.until("the machines are full", func() bool { return p.Pending() == 0 })
	p.AddPods(1, "")
	p.until("the size is lowered under flags", func() bool { return len(p.flagged()) == 3 && len(p.state().Writes) >= 2 })
	// The next autoscaler must have no reason to start a hold of its own.
	var pending corev1.PodList
	must(p.t, p.cluster.Do(http.MethodGet, "/api/v1/namespaces/default/pods?fieldSelector=spec.nodeName=", nil, &pending))
	must(p.t, p.cluster.Do(http.MethodDelete, "/api/v1/namespaces/default/pods/"+pending.Items[0].Name, nil, nil))
}

func (p pods) wantHoldFinished() {
	took := p.until("the flags are cleared", func() bool { return len(p.flagged()) <= 1 && !strings.Contains(p.notes(), `"flags"`) })
	p.t.Logf("the last pod cleared the flags %s after the one before it went", took)
	if state := p.state(); !slices.Equal(p.flagged(), []string{p.operators}) || len(state.Working()) != 3 || state.Desired != 3 {
		p.t.Errorf("the group is %+v", state)
	}
	if notes := p.notes(); !strings.Contains(notes, "InsufficientInstanceCapacity") {
		p.t.Errorf("the notes lack the failure: %s", notes)
	}
}

// terminateLeader is the kubelet's way: SIGTERM, and SIGKILL once the grace period has passed.
func (p pods) terminateLeader(terminating *sync.WaitGroup) {
	p.KillAutoscaler()
	shim := p.leader.shim
	p.leader = replica{}
	time.AfterFunc(grace, shim.Kill)
	terminating.Go(func() { p.t.Logf("a terminated sidecar ended with %s", shim.Terminate(p.t)) })
}

func TestTheNoteOutlivesThePod(t *testing.T) {
	shim := cluster.BuildShim(t)
	clusters := newPool(t)
	defer clusters.wait()
	clusters.run("killed during a hold", func(t *testing.T, c *cluster.Cluster) {
		p := newPods(t, c, shim, false)
		p.startHold()
		p.KillShim()
		p.KillAutoscaler()
		p.Promote()
		p.wantHoldFinished()
	})
	clusters.run("rolling update during a hold", func(t *testing.T, c *cluster.Cluster) {
		var terminating sync.WaitGroup
		defer terminating.Wait()
		p := newPods(t, c, shim, false)
		p.startHold()
		p.terminateLeader(&terminating)
		p.Promote()
		p.awaitLoops(count(p.Events(), camodel.LoopStarted) + 5)
		p.asNewPod()
		newer := cluster.StartShim(t, shim, p.shimEnv, p.shimArgs...)
		p.terminateLeader(&terminating)
		p.leader.shim = newer
		p.Start()
		p.wantHoldFinished()
	})
	clusters.run("killed with a promised delete", func(t *testing.T, c *cluster.Cluster) {
		p := newPods(t, c, shim, true)
		machines := p.state().Machines
		for _, kept := range machines[1:] {
			p.keep(kept)
		}
		p.startBoth()
		// A delete is answered at once, and waits while a machine is being replaced.
		p.aws.Replace(machines[1].ProviderID, 90*time.Second)
		p.until("the delete is promised", func() bool { return strings.Contains(p.notes(), `"removing"`) })
		time.Sleep(10 * time.Second) // A lease takes longer than that to run out.
		p.KillShim()
		p.KillAutoscaler()
		p.Promote()
		p.until("the delete is finished", func() bool {
			var node corev1.Node
			must(t, p.cluster.Do(http.MethodGet, "/api/v1/nodes/"+nodeNameOf(machines[0]), nil, &node))
			if !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == kubenodes.Taint }) {
				t.Fatal("the new autoscaler has lifted the Node's taint")
			}
			return p.state().Machines[0].End != sim.Alive
		})
		if state := p.state(); state.Machines[0].End != sim.Deleted || state.Desired != 2 || len(state.Working()) != 2 {
			t.Errorf("the group is %+v", state)
		}
	})
}

// keep asks the autoscaler not to scale a machine's Node down.
func (p pods) keep(machine sim.Machine) {
	var node corev1.Node
	nodePath := "/api/v1/nodes/" + nodeNameOf(machine)
	must(p.t, p.cluster.Do(http.MethodGet, nodePath, nil, &node))
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, "cluster-autoscaler.kubernetes.io/scale-down-disabled", "true")
	must(p.t, p.cluster.Do(http.MethodPut, nodePath, &node, nil))
}

func nodeNameOf(machine sim.Machine) string { return "node-" + path.Base(machine.ProviderID) }

// join gives each working machine of a group a Ready Node.
func (w *world) join(cloud sim.Cloud, group string) {
	for _, machine := range cloud.State(group).Working() {
		w.AddNode(camodel.Node{Name: nodeNameOf(machine), ProviderID: machine.ProviderID, Ready: true})
	}
}

// until returns how long it has waited.
func (w *world) until(what string, done func() bool) time.Duration {
	w.t.Helper()
	began := time.Now()
	w.leader.shim.Await(w.t, func() error {
		if !done() {
			return errors.New("not yet: " + what)
		}
		return nil
	})
	return time.Since(began).Round(100 * time.Millisecond)
}

// The simulated store of the other tests has to behave as this one does.
func TestTheConfigMapOnARealAPIServer(t *testing.T) {
	c := cluster.Start(t)
	client, err := kubenodes.New(notesAccount(t, c), "test")
	must(t, err)
	open := func(reference string) cloud.Store {
		store, err := configmap.New(reference, "kube-system", client.Config)
		must(t, err)
		return store
	}
	store, ctx := open(notesName), t.Context()
	// The account may get the autoscaler's status, and not update it.
	if got := notes.Examine(ctx, open("cluster-autoscaler-status")); len(got) != 1 || !strings.Contains(got[0].Problem, "cannot update") {
		t.Errorf("without the right to update, the findings are %+v", got)
	}
	examineQuietly := func() {
		t.Helper()
		before, err := store.Get(ctx)
		must(t, err)
		findings := notes.Examine(ctx, open(notesName))
		after, err := store.Get(ctx)
		must(t, err)
		if len(findings) > 0 || after.Version != before.Version {
			t.Errorf("the findings are %+v, and the version went from %q to %q", findings, before.Version, after.Version)
		}
	}
	examineQuietly()
	put := func(version string, data map[string]string, want error) string {
		t.Helper()
		next, err := store.Put(ctx, cloud.Document{Version: version, Data: data})
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
		return next
	}
	if document, err := store.Get(ctx); err != nil || document.Version != "" {
		t.Fatalf("before it exists, got %+v (%v)", document, err)
	}
	small := map[string]string{"a": "b"}
	created := put("", small, nil)
	put("", small, cloud.ErrConflict)
	examineQuietly()

	var stored corev1.ConfigMap
	must(t, c.Do(http.MethodGet, notesPath, nil, &stored))
	stored.Labels["theirs"] = "kept"
	must(t, c.Do(http.MethodPut, notesPath, &stored, nil))
	put(created, small, cloud.ErrConflict)

	// That is as full as scaleshim makes it, with a note and a template for each of 1,000 groups.
	full := make(map[string]string)
	for i := range 2000 {
		full[fmt.Sprintf("template-%016x.json", i)] = strings.Repeat(`"`, (1<<20-1<<10)/2000-30)
	}
	document, err := store.Get(ctx)
	must(t, err)
	began := time.Now()
	filled := put(document.Version, full, nil)
	t.Logf("writing it full took %s", time.Since(began))
	must(t, c.Do(http.MethodGet, notesPath, nil, &stored))
	if delete(stored.Data, "a"); !maps.Equal(stored.Data, full) || stored.Labels["theirs"] != "kept" {
		t.Errorf("it has %d keys, and the labels %v", len(stored.Data), stored.Labels)
	}
	put(filled, map[string]string{"a": strings.Repeat("x", 1<<20+1)}, cloud.ErrDenied)
	must(t, c.Do(http.MethodDelete, notesPath, nil, nil))
	put(filled, small, cloud.ErrConflict)

	if _, err := open("another").Get(ctx); !errors.Is(err, cloud.ErrDenied) {
		t.Errorf("reading another name: %v", err)
	}
	store = open("absent/" + notesName)
	put("", small, cloud.ErrDenied)
}
