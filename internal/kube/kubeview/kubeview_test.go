package kubeview

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/scaleshim/scaleshim/internal/drive/mirror"
)

// apiServer is one that cannot stream a first listing. It has a Node on each of two pages, and no pod.
type apiServer struct {
	// events has the lines of each resource's watch.
	events map[string]chan string
	denied string
}

func (s apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	fail := func(code int, reason string) {
		w.WriteHeader(code)
		fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","message":"its own words","code":%d,"reason":%q}`, code, reason)
	}
	query := r.URL.Query()
	switch resource := strings.TrimPrefix(r.URL.Path, "/api/v1/"); {
	case resource == s.denied || strings.HasPrefix(resource, "namespaces/own/"):
		fail(http.StatusForbidden, "Forbidden")
	case resource == "namespaces/kube-system/configmaps/"+DefaultStatus:
		fmt.Fprintf(w, `{"kind":"ConfigMap","apiVersion":"v1","data":{"status":%q}}`, statusAt(time.Now()))
	case s.events[resource] == nil:
		fail(http.StatusNotFound, "NotFound")
	case query.Has("sendInitialEvents"):
		fail(http.StatusUnprocessableEntity, "Invalid")
	case resource == "pods" && query.Get("fieldSelector") != unscheduled:
		fail(http.StatusBadRequest, "BadRequest")
	case query.Has("watch"):
		stream(r.Context(), w, s.events[resource])
	case resource == "pods":
		fmt.Fprint(w, `{"kind":"PodList","apiVersion":"v1","metadata":{"resourceVersion":"1"}}`)
	case query.Get("continue") == "":
		fmt.Fprintf(w, `{"kind":"NodeList","apiVersion":"v1","metadata":{"resourceVersion":"1","continue":"more"},"items":[%s]}`, nodeJSON("a"))
	default:
		fmt.Fprintf(w, `{"kind":"NodeList","apiVersion":"v1","metadata":{"resourceVersion":"1"},"items":[%s]}`, nodeJSON("b"))
	}
}

func stream(ctx context.Context, w http.ResponseWriter, events <-chan string) {
	for {
		w.(http.Flusher).Flush()
		select {
		case <-ctx.Done():
			return
		case event := <-events:
			_, _ = io.WriteString(w, event+"\n")
		}
	}
}

func nodeJSON(name string) string {
	return fmt.Sprintf(`{"kind":"Node","apiVersion":"v1","metadata":{"name":%[1]q,"resourceVersion":"2"},"spec":{"providerID":"id-%[1]s"}}`, name)
}

func statusAt(at time.Time) string {
	return "time: " + strconv.Quote(at.Format(statusTime+" MST")) + `
clusterWide: {health: {status: Unhealthy, nodeCounts: {registered: {total: 9, ready: 4, unready: {total: 5}}}}}
nodeGroups:
- {name: a, scaleUp: {status: Backoff, backoffInfo: {errorCode: timeout, errorMessage: words}}}
- {name: 123, scaleUp: {status: NoActivity}}
- {name: c, scaleUp: {status: AStateOfTheFuture}}
`
}

func watched(t *testing.T, denied string) (apiServer, *mirror.Mirror) {
	s := apiServer{events: map[string]chan string{"nodes": make(chan string), "pods": make(chan string)}, denied: denied}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	places, err := ParseStatusName(DefaultStatus, "own")
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := New(&rest.Config{Host: server.URL}, places)
	if err != nil {
		t.Fatal(err)
	}
	m := mirror.New()
	var running sync.WaitGroup
	running.Go(func() { cluster.Watch(t.Context(), m) })
	t.Cleanup(running.Wait)
	return s, m
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for limit := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestTheMirrorFollowsTheCluster(t *testing.T) {
	s, m := watched(t, "")
	await(t, "it is loaded", func() bool { return m.Err() == nil })
	if m.Node("a", "id-a") == nil || m.Node("b", "id-b") == nil || m.Node("a", "id-b") != nil {
		t.Error("want the Node of each page, under its own provider ID alone")
	}
	s.events["nodes"] <- `{"type":"DELETED","object":` + nodeJSON("a") + `}`
	await(t, "the Node has gone", func() bool { return m.Node("a", "id-a") == nil })

	const pod = `{"kind":"Pod","apiVersion":"v1","metadata":{"namespace":"n","name":"p","resourceVersion":"3"}}`
	s.events["pods"] <- `{"type":"ADDED","object":` + pod + `}`
	await(t, "the pod has come", func() bool { return len(m.PodsNamed("p")) == 1 })
	s.events["pods"] <- `{"type":"DELETED","object":` + pod + `}`
	await(t, "the pod has gone", func() bool { return len(m.PodsNamed("p")) == 0 })
	await(t, "the status is read from the second namespace", func() bool { return m.AutoscalerStatus(time.Now()) != nil })
}

func TestAViewThatIsDeniedSaysWhat(t *testing.T) {
	_, m := watched(t, "pods")
	await(t, "the error names the pods", func() bool { return strings.Contains(fmt.Sprint(m.Err()), "pods: its own words") })
}

func TestTheStatusIsReadOrLeftAlone(t *testing.T) {
	at := time.Date(2030, 1, 2, 3, 4, 5, 6, time.FixedZone("+0545", 345*60))
	want := &mirror.AutoscalerStatus{
		At: at, Health: mirror.Health{Halted: true, Nodes: 9, Unready: 5},
		Groups: map[string]mirror.GroupStatus{"a": {State: mirror.BackedOff, Code: "timeout"}, "123": {State: mirror.Idle}, "c": {}},
	}
	if diff := cmp.Diff(want, parseStatus(statusAt(at))); diff != "" {
		t.Error(diff)
	}
	for _, text := range []string{"", "Cluster-autoscaler status at 2020:\nCluster-wide:\n  Health: Healthy (ready=1)", "time: soon", "[1]", "nodeGroups: 3", "\x00"} {
		if got := parseStatus(text); got != nil {
			t.Errorf("%q is taken for %+v", text, got)
		}
	}
}

func TestTheStatusNameIsChecked(t *testing.T) {
	got, err := ParseStatusName("ops/status", "own")
	if diff := cmp.Diff([]types.NamespacedName{{Namespace: "ops", Name: "status"}}, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
	for _, bad := range []string{"", "/a", "a/", "a/b/c", "../a", "A B"} {
		if _, err := ParseStatusName(bad, "own"); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}
