package deploy

import (
	"net"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim/rig"
)

// shutdownSeconds is the autoscaler's exit, and then scaleshim's drain, last write,
// watch and repair.
const shutdownSeconds = 20 + 10 + 30 + 60 + 30

// apiServer warns of any workload in kube-system that is not "restricted".
type apiServer struct {
	*cluster.Cluster
	cacheDir string
}

func startAPIServer(t *testing.T) apiServer {
	t.Helper()
	cluster.RequirePrograms(t, "etcd", "kube-apiserver", "kube-scheduler", "kubectl")
	s := apiServer{cluster.Start(t), t.TempDir()}
	s.kubectl(t, "", "label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")
	return s
}

func (s apiServer) flags(args ...string) []string {
	return append([]string{"--kubeconfig=" + s.Kubeconfig, "--cache-dir=" + s.cacheDir, "--warnings-as-errors"}, args...)
}

func (s apiServer) kubectl(t *testing.T, input string, args ...string) {
	t.Helper()
	run(t, input, "kubectl", s.flags(args...)...)
}

var applyStrictly = []string{"apply", "--validate=strict", "--filename=-"}

// apply installs the documents until the test ends.
func (s apiServer) apply(t *testing.T, documents string) {
	t.Helper()
	t.Cleanup(func() { s.kubectl(t, documents, "delete", "--ignore-not-found", "--filename=-") })
	s.kubectl(t, documents, applyStrictly...)
}

func TestTheAPIServerAcceptsTheManifests(t *testing.T) {
	server := startAPIServer(t)
	for _, cloud := range rig.Clouds {
		t.Run(cloud, func(t *testing.T) { server.apply(t, plainInstall(t, cloud).documents) })
	}
	// The same check must be able to fail.
	for name, flaw := range map[string]struct{ from, to, want string }{
		"but not a misspelt field":   {"readOnlyRootFilesystem", "readOnlyRootFileSystem", "unknown field"},
		"nor a pod that may be root": {"runAsNonRoot: true", "runAsNonRoot: false", `PodSecurity "restricted`},
	} {
		t.Run(name, func(t *testing.T) {
			flawed := strings.ReplaceAll(filledIn(t, "aws.yaml"), flaw.from, flaw.to)
			_, complaints, err := try(flawed, "kubectl", append(server.flags(applyStrictly...), "--dry-run=server")...)
			if err == nil || !strings.Contains(complaints, flaw.want) {
				t.Errorf("got %v, %q; want a refusal that says %q", err, complaints, flaw.want)
			}
		})
	}
}

func TestThePodsPartsFit(t *testing.T) {
	for _, cloud := range rig.Clouds {
		t.Run(cloud, plainInstall(t, cloud).checkWiring)
	}
}

// checkWiring covers the references that no API server follows.
func (in install) checkWiring(t *testing.T) {
	t.Helper()
	if policy := in.sidecar.RestartPolicy; policy == nil || *policy != corev1.ContainerRestartPolicyAlways {
		t.Error("scaleshim is not a native sidecar, so the autoscaler would never start")
	}
	if got := flagValue(t, in.autoscaler.Command, "cloud-provider"); got != "externalgrpc" {
		t.Errorf("the autoscaler's provider is %s", got)
	}
	if dialled, served := in.client(t).Address, flagValue(t, in.sidecar.Args, "address"); dialled != served {
		t.Errorf("the autoscaler dials %q, and scaleshim serves %q", dialled, served)
	}
	socketDir := path.Dir(strings.TrimPrefix(in.client(t).Address, "unix://"))
	shared := func(m corev1.VolumeMount) bool {
		return m.MountPath == socketDir && !m.ReadOnly && slices.ContainsFunc(in.autoscaler.VolumeMounts, func(other corev1.VolumeMount) bool { return cmp.Equal(m, other) })
	}
	if !slices.ContainsFunc(in.sidecar.VolumeMounts, shared) {
		t.Errorf("the containers share no writable volume at %s", socketDir)
	}
	if got := flagValue(t, in.sidecar.Args, "extra-address"); got != "127.0.0.1:8086" {
		t.Errorf("tools would have to call %s", got)
	}

	if timeout := in.client(t).Timeout; timeout != "30s" {
		t.Errorf("grpc_timeout is %q, and a write may take 30s", timeout)
	}
	if !in.byValues {
		checkGracePeriod(t, in.deployment)
	}

	host, number, err := net.SplitHostPort(flagValue(t, in.sidecar.Args, "metrics-address"))
	check(t, err)
	port := in.sidecar.Ports[0]
	if host != "" || number != strconv.Itoa(int(port.ContainerPort)) {
		t.Errorf("probes dial port %d of the pod's address, and scaleshim serves %s:%s", port.ContainerPort, host, number)
	}
	for _, probe := range in.probes() {
		if got := probe.HTTPGet.Port.String(); got != port.Name {
			t.Errorf("the probe of %s dials port %s, want %s", probe.HTTPGet.Path, got, port.Name)
		}
	}
	if got := in.sidecar.LivenessProbe.HTTPGet.Path; got != "/healthz" {
		t.Errorf("liveness is %s, so an outage of the cloud could restart scaleshim", got)
	}
	in.checkScraped(t)

	for key, skipped := range in.deployment.Spec.Template.Annotations {
		if strings.HasSuffix(key, "/skip-containers") && skipped != in.autoscaler.Name {
			t.Errorf("%s is %s, want %s", key, skipped, in.autoscaler.Name)
		}
	}
}

func (in install) probes() []*corev1.Probe {
	return []*corev1.Probe{in.sidecar.StartupProbe, in.sidecar.ReadinessProbe, in.sidecar.LivenessProbe}
}

func (in install) checkScraped(t *testing.T) {
	t.Helper()
	type podMonitor struct {
		Metadata metav1.ObjectMeta
		Spec     struct {
			Selector            metav1.LabelSelector
			PodMetricsEndpoints []struct{ Port string }
		}
	}
	monitor := object[podMonitor](t, filledIn(t, "monitoring/podmonitor.yaml"), "PodMonitor")
	selector, err := metav1.LabelSelectorAsSelector(&monitor.Spec.Selector)
	check(t, err)
	if pod := labels.Set(in.deployment.Spec.Template.Labels); !selector.Matches(pod) || monitor.Metadata.Namespace != in.deployment.Namespace {
		t.Errorf("the PodMonitor selects %s in %s, and the pod has %s", selector, monitor.Metadata.Namespace, pod)
	}
	if got, want := monitor.Spec.PodMetricsEndpoints[0].Port, in.sidecar.Ports[0].Name; got != want {
		t.Errorf("the PodMonitor scrapes port %s, want %s", got, want)
	}
}

func checkGracePeriod(t *testing.T, deployment appsv1.Deployment) {
	t.Helper()
	if grace := deployment.Spec.Template.Spec.TerminationGracePeriodSeconds; grace == nil || *grace < shutdownSeconds {
		t.Errorf("the grace period is less than %d s, and would cut the watch on a lowered size short", shutdownSeconds)
	}
}

// The in-tree form of each shipped manifest converts to that manifest, which keeps
// the sidecar and the balancing labels the same in both.
func TestInjectGivesWhatTheManifestsShip(t *testing.T) {
	binary := cluster.BuildShim(t)
	for _, cloud := range rig.Clouds {
		shipped := plainInstall(t, cloud)
		inTree := shipped.deployment.DeepCopy()
		pod := &inTree.Spec.Template.Spec
		pod.InitContainers, pod.Volumes, pod.TerminationGracePeriodSeconds = nil, nil, nil
		pod.Containers[0].VolumeMounts, pod.Containers[0].Env = nil, shipped.sidecar.Env
		pod.Containers[0].Command = slices.Concat(shipped.autoscaler.Command[:1], shipped.sidecar.Args[1:3])
		input, err := yaml.Marshal(inTree)
		check(t, err)

		injected := parseInstall(t, cloud, run(t, string(input), binary, "inject", imageFlag))
		injected.checkWiring(t)
		if diff := cmp.Diff(shipped.sidecar, injected.sidecar); diff != "" {
			t.Errorf("-deploy/%s.yaml +inject:\n%s", cloud, diff)
		}
	}
}

func TestTheSidecarStartsAsShipped(t *testing.T) {
	binary := cluster.BuildShim(t)
	for _, cloud := range rig.Clouds {
		t.Run(cloud, func(t *testing.T) {
			in := plainInstall(t, cloud)
			shim := in.startSidecar(t, binary, oneEmptyGroup)
			for _, probe := range in.probes() {
				if code, body := shim.get(t, probe.HTTPGet.Path); code != http.StatusOK {
					t.Errorf("%s answers %d: %s", probe.HTTPGet.Path, code, body)
				}
			}
			status := run(t, "", binary, "status", "--address="+shim.Address)
			if !strings.Contains(status, workers) || strings.Contains(status, "foreign") {
				t.Errorf("want this cluster's group and no other, got:\n%s", status)
			}
		})
	}
}
