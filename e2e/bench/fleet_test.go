package bench

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	pb "github.com/scaleshim/scaleshim/proto/externalgrpc"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const nodesPerGroup = 50

var slowCloud = sim.Faults{Latency: 100 * time.Millisecond}

// fleet is a simulated cloud, and the binary once it has been started.
type fleet struct {
	pb.CloudProviderClient
	b        *testing.B
	binary   string
	cloud    rig.Rig
	groups   []string
	shim     *cluster.Shim
	endpoint rig.Endpoint
	// socket is the address that an autoscaler is given.
	socket string
	// args and env are more flags and variables for the binary.
	args, env []string
}

func onEachCloud(b *testing.B, measure func(*testing.B, *fleet)) {
	binary := cluster.BuildShim(b)
	for _, name := range rig.Clouds {
		b.Run(name, func(b *testing.B) {
			f := &fleet{b: b, binary: binary, cloud: rig.NewAWS()}
			if name == "azure" {
				f.cloud = rig.NewAzureWith(armsim.Options{FullSize: true, RollBack: true})
			}
			measure(b, f)
			b.ReportMetric(0, "ns/op")
		})
	}
}

func (f *fleet) addGroups(n int, spec sim.GroupSpec) {
	for range n {
		spec.Name, spec.Max = fmt.Sprintf("group-%04d", len(f.groups)), 4*nodesPerGroup
		f.cloud.AddGroup(spec)
		f.groups = append(f.groups, spec.Name)
	}
}

func (f *fleet) listen() {
	endpoint, err := f.cloud.Listen(f.b.TempDir())
	check(f.b, err)
	f.b.Cleanup(endpoint.Close)
	f.endpoint = endpoint
}

// start runs the binary with its default flags, and returns how long it took to be
// ready with every template.
func (f *fleet) start() time.Duration {
	f.listen()
	f.socket = newSocket(f.b)
	started := time.Now()
	f.shim = cluster.StartShim(f.b, f.binary, slices.Concat(f.endpoint.Env, f.env), slices.Concat(f.endpoint.Args, f.args, []string{"--extra-address=" + f.socket, "--extra-address-writes"})...)
	f.CloudProviderClient = dial(f.b, f.socket)
	for _, group := range f.groups {
		f.shim.Await(f.b, func() error {
			_, err := f.NodeGroupTemplateNodeInfo(f.b.Context(), &pb.NodeGroupTemplateNodeInfoRequest{Id: group})
			return err
		})
	}
	return time.Since(started)
}

// cost is what the binary has used since it started. A busy machine moves it less than it
// moves the time of a call.
type cost struct{ cpuSeconds, allocations, allocatedBytes float64 }

func (f *fleet) scrape() cost {
	reply, err := http.Get("http://" + f.shim.MetricsAddress + "/metrics")
	check(f.b, err)
	defer reply.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(reply.Body)
	check(f.b, err)
	counter := func(name string) (sum float64) {
		for _, metric := range families[name].GetMetric() {
			sum += metric.GetCounter().GetValue()
		}
		return sum
	}
	return cost{counter("process_cpu_seconds_total"), counter("go_memstats_mallocs_total"), counter("go_memstats_alloc_bytes_total")}
}

func (f *fleet) instances(group string) []*pb.Instance {
	listing, err := f.NodeGroupNodes(f.b.Context(), &pb.NodeGroupNodesRequest{Id: group})
	check(f.b, err)
	return listing.GetInstances()
}

// newSocket avoids b.TempDir, whose path can be too long for a socket.
func newSocket(b *testing.B) string {
	dir, err := os.MkdirTemp("", "bench")
	check(b, err)
	b.Cleanup(func() { _ = os.RemoveAll(dir) })
	return "unix:" + filepath.Join(dir, "grpc.sock")
}

func dial(b *testing.B, address string) pb.CloudProviderClient {
	return pb.NewCloudProviderClient(connect(b, address))
}

func connect(b *testing.B, address string) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	return conn
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func quantile[T float64 | time.Duration](samples []T, q float64) T {
	return slices.Sorted(slices.Values(samples))[int(q*float64(len(samples)-1))]
}
