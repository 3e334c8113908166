package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/proto/debug"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// apiServer lists objects of a usual size, page by page. Its watches are silent.
type apiServer struct {
	b     *testing.B
	nodes []*pb.ExternalGrpcNode
	// There are as many pods as Nodes, of so many different sizes.
	workloads int
	hangs     atomic.Bool
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	from, _ := strconv.Atoi(query.Get("continue"))
	limit, _ := strconv.Atoi(query.Get("limit"))
	to := min(from+limit, len(s.nodes))
	page := metav1.ListMeta{ResourceVersion: "1"}
	if to < len(s.nodes) {
		page.Continue = strconv.Itoa(to)
	}
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	var list runtime.Object
	switch kind := strings.TrimPrefix(r.URL.Path, "/api/v1/"); {
	case s.hangs.Load():
		<-r.Context().Done()
		return
	case kind != "nodes" && kind != "pods":
		http.NotFound(w, r)
		return
	case query.Has("sendInitialEvents"):
		w.WriteHeader(http.StatusUnprocessableEntity)
		return
	case query.Has("watch"):
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		return
	case kind == "nodes":
		nodes := &corev1.NodeList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}, ListMeta: page}
		for i := from; i < to; i++ {
			nodes.Items = append(nodes.Items, usualNode(s.nodes[i]))
		}
		list = nodes
	default:
		pods := &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: page}
		for i := from; i < to; i++ {
			pods.Items = append(pods.Items, usualPod(i, i%s.workloads))
		}
		list = pods
	}
	if err := protobuf.NewSerializer(nil, nil).Encode(list, w); err != nil {
		s.b.Error(err)
	}
}

func usualNode(named *pb.ExternalGrpcNode) corev1.Node {
	size := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{"cpu", "memory", "pods", "ephemeral-storage", "hugepages-1Gi", "hugepages-2Mi"} {
		size[name] = resource.MustParse("100")
	}
	node := corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: named.GetName(), Annotations: named.GetAnnotations(), Labels: map[string]string{corev1.LabelHostname: named.GetName()}},
		Spec:       corev1.NodeSpec{ProviderID: named.GetProviderID()},
		Status: corev1.NodeStatus{
			Capacity: size, Allocatable: size, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	for key, value := range named.GetLabels() {
		node.Labels[key] = value
	}
	for i := range 50 { // A kubelet lists as many as this.
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("registry.example/team/image@sha256:%064d", i)}})
	}
	return node
}

func usualPod(serial, workload int) corev1.Pod {
	container := corev1.Container{Name: "work", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse(fmt.Sprint(1<<20+workload, "Ki")),
	}}}
	for i := range 30 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: "a value of a usual length"})
	}
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("work-", serial)},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{container}, NodeSelector: map[string]string{corev1.LabelOSStable: "linux"},
			Tolerations: []corev1.Toleration{{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists}, {Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists}},
		},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}},
	}
}

func (s *apiServer) kubeconfig() string {
	server := httptest.NewServer(s)
	s.b.Cleanup(server.Close)
	path := filepath.Join(s.b.TempDir(), "kubeconfig")
	text := fmt.Sprintf("current-context: a\ncontexts: [{name: a, context: {cluster: a}}]\nclusters: [{name: a, cluster: {server: %q}}]\n", server.URL)
	check(s.b, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// BenchmarkView compares a shim that has a view with one that has none, on the same cloud and the same calls.
// There are as many pending pods as Nodes.
func BenchmarkView(b *testing.B) {
	binary := cluster.BuildShim(b)
	for _, size := range []struct{ groups, workloads, rounds int }{{100, 100, 3}, {100, 5000, 3}, {1000, 1000, 1}} {
		b.Run(fmt.Sprintf("%d Nodes/%d workloads", size.groups*nodesPerGroup, size.workloads), func(b *testing.B) {
			blind := &fleet{b: b, binary: binary, cloud: rig.NewAWS()}
			blind.addGroups(size.groups, sim.GroupSpec{Running: nodesPerGroup})
			l := blind.loop()
			api := &apiServer{b: b, workloads: size.workloads}
			for _, group := range l.groups {
				api.nodes = append(api.nodes, l.nodes[group]...)
			}
			seeing := &fleet{b: b, binary: binary, cloud: blind.cloud, groups: blind.groups, args: []string{"--kubeconfig=" + api.kubeconfig()}}
			if size.groups > 100 {
				// So many groups fill the manifests' limit without a view, and the collector would never rest.
				blind.env = []string{"GOMEMLIMIT=off"}
				seeing.env = blind.env
			}
			blind.start()
			seeing.start()
			why := func() error {
				_, err := debug.NewDebugClient(connect(b, seeing.socket)).Why(b.Context(), &debug.WhyRequest{Name: "work-0"})
				return err
			}
			seeing.shim.Await(b, why)

			l.groups = l.groups[:100] // The calls about further groups are alike.
			ratio := func(rounds int) float64 {
				var ratios []float64
				for range rounds {
					_, round := l.playBeside(b, seeing, blind)
					ratios = append(ratios, round...)
				}
				return quantile(ratios, 0.5)
			}
			b.ReportMetric(ratio(size.rounds), "×no-view")
			b.ReportMetric(seeing.shim.PeakMiB(b)-blind.shim.PeakMiB(b), "added-peak-MiB")
			b.ReportMetric(seeing.shim.PeakMiB(b), "peak-MiB")
			began := time.Now()
			seeing.scrape()
			b.ReportMetric(time.Since(began).Seconds()*1e3, "scrape-ms")

			b.ReportMetric(refreshTime(b, seeing)-refreshTime(b, blind), "added-refresh-ms")

			api.hangs.Store(true)
			b.ReportMetric(ratio(size.rounds), "hung-×no-view")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// refreshTime is the median, in milliseconds. The view's work for a loop is all in that call.
func refreshTime(b *testing.B, f *fleet) float64 {
	var took []time.Duration
	for range 9 {
		began := time.Now()
		_, err := f.Refresh(b.Context(), &pb.RefreshRequest{})
		check(b, err)
		took = append(took, time.Since(began))
	}
	return quantile(took, 0.5).Seconds() * 1e3
}
