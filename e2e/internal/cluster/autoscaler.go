package cluster

import (
	"cmp"
	"debug/buildinfo"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	leasesPath = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
	leaseName  = "cluster-autoscaler"
)

// LoopStart is the line with which the autoscaler begins each loop.
const LoopStart = "Starting main loop"

// RequireAutoscaler skips the test unless StartAutoscaler and Start can work,
// and names all that is missing.
func RequireAutoscaler(t testing.TB) {
	t.Helper()
	missing := missingControlPlane()
	if path := os.Getenv("CA_BIN"); path == "" {
		missing = append(missing, "CA_BIN, the absolute path of a Cluster Autoscaler binary")
	} else if _, err := exec.LookPath(path); err != nil {
		t.Fatalf("CA_BIN must be the absolute path of a program: %v", err)
	}
	if isPlainRun() {
		missing = append(missing, "the time, since these tests outlast go test's timeout: use make e2e, or pass -run or a longer -timeout")
	}
	skipIfMissing(t, missing)
}

// isPlainRun reports whether every test is being run, within go test's own timeout.
func isPlainRun() bool {
	const usualTimeout = 10 * time.Minute
	valueOf := func(name string) string { return flag.Lookup(name).Value.String() }
	timeout, _ := time.ParseDuration(valueOf("test.timeout")) // The flag holds a duration.
	return valueOf("test.run") == "" && valueOf("test.bench") == "" && timeout > 0 && timeout <= usualTimeout
}

// AutoscalerMinor returns 36 if CA_BIN is a 1.36. It goes by the Kubernetes
// release that the binary was built with, since one built from a branch does not
// know its own version.
func AutoscalerMinor(t testing.TB) (minor int) {
	t.Helper()
	RequireAutoscaler(t)
	path, err := exec.LookPath(os.Getenv("CA_BIN"))
	check(t, err)
	info, err := buildinfo.ReadFile(path)
	check(t, err)
	for _, module := range info.Deps {
		if module.Path == "k8s.io/api" {
			_, err := fmt.Sscanf(cmp.Or(module.Replace, module).Version, "v0.%d.", &minor)
			check(t, err)
			return minor
		}
	}
	t.Fatalf("CA_BIN is no Cluster Autoscaler: %s was built without k8s.io/api", path)
	return 0
}

// Autoscaler says how to run Cluster Autoscaler.
type Autoscaler struct {
	// Address is the shim's.
	Address string
	// ClientConfig is more YAML for the client's file, such as cert, key and cacert.
	ClientConfig string
	// Kubeconfig defaults to the administrator's.
	Kubeconfig string
	// Args come after the defaults and so override them. The defaults are a loop
	// every second, no leader election, and -v=4.
	Args []string
	// Env is added to its environment, for an in-tree provider.
	Env []string
	// HostName, if set, is its own, and so its name in an election. That needs unshare.
	HostName string
}

// StartAutoscaler starts the binary that CA_BIN names, with any flags in CA_ARGS. It returns at once; to
// wait for the first loop, call AwaitLog with LoopStart.
func (c *Cluster) StartAutoscaler(t testing.TB, a Autoscaler) *Process {
	t.Helper()
	RequireAutoscaler(t)
	metrics := freeAddress(t)
	program, env := []string{os.Getenv("CA_BIN")}, []string{"TZ=UTC"}
	if a.HostName != "" {
		RequirePrograms(t, "unshare", "hostname")
		program = append([]string{"unshare", "--map-root-user", "--uts", "sh", "-c", `hostname "$0" && exec "$@"`, a.HostName}, program...)
		env = append(env, "PATH="+os.Getenv("PATH"))
	}
	p := start(t, program[0], append(env, a.Env...), slices.Concat(program[1:], []string{
		"--cloud-provider=externalgrpc",
		"--cloud-config=" + writeFile(t, "client.yaml", "address: "+a.Address+"\n"+a.ClientConfig),
		"--kubeconfig=" + cmp.Or(a.Kubeconfig, c.Kubeconfig),
		"--scan-interval=1s", "--leader-elect=false", "-v=4",
		// The default of 5 would stretch loops that come this often.
		"--kube-client-qps=100", "--kube-client-burst=100",
	}, strings.Fields(os.Getenv("CA_ARGS")), a.Args, []string{"--address=" + metrics})...)
	p.metricsAddress = metrics
	return p
}

// HoldLease keeps an autoscaler with --leader-elect on standby until release is
// called. Two without a HostName cannot elect a leader themselves: both would claim the
// lease under the host's name.
func (c *Cluster) HoldLease(t testing.TB) (release func()) {
	t.Helper()
	check(t, c.Do(http.MethodPost, leasesPath, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: leaseName},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       new("another-replica"),
			LeaseDurationSeconds: new(int32(3600)),
			RenewTime:            new(metav1.NowMicro()),
		},
	}, nil))
	return func() {
		t.Helper()
		check(t, c.Do(http.MethodDelete, leasesPath+"/"+leaseName, nil, nil))
	}
}

// Loops returns how many loops an autoscaler has finished, and their time in all, from its
// own metrics.
func (p *Process) Loops() (n int, took time.Duration, err error) {
	reply, err := http.Get("http://" + p.metricsAddress + "/metrics")
	if err != nil {
		return 0, 0, err
	}
	defer reply.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(reply.Body)
	for _, metric := range families["cluster_autoscaler_function_duration_seconds"].GetMetric() {
		if h := metric.GetHistogram(); metric.GetLabel()[0].GetValue() == "main" {
			n, took = int(h.GetSampleCount()), time.Duration(h.GetSampleSum()*float64(time.Second))
		}
	}
	return n, took, err
}
