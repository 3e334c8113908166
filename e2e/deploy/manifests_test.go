package deploy

import (
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim/rig"
)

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
	in.checkState(t)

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
	in.checkScraped(t, filledIn(t, "monitoring/podmonitor.yaml"))

	for key, skipped := range in.deployment.Spec.Template.Annotations {
		if strings.HasSuffix(key, "/skip-containers") && skipped != in.autoscaler.Name {
			t.Errorf("%s is %s, want %s", key, skipped, in.autoscaler.Name)
		}
	}
}

func (in install) probes() []*corev1.Probe {
	return []*corev1.Probe{in.sidecar.StartupProbe, in.sidecar.ReadinessProbe, in.sidecar.LivenessProbe}
}

func (in install) checkScraped(t *testing.T, documents string) {
	t.Helper()
	type podMonitor struct {
		Metadata metav1.ObjectMeta
		Spec     struct {
			Selector            metav1.LabelSelector
			PodMetricsEndpoints []struct{ Port string }
		}
	}
	monitor := object[podMonitor](t, documents, "PodMonitor")
	selector, err := metav1.LabelSelectorAsSelector(&monitor.Spec.Selector)
	check(t, err)
	if pod := labels.Set(in.deployment.Spec.Template.Labels); !selector.Matches(pod) || monitor.Metadata.Namespace != in.deployment.Namespace {
		t.Errorf("the PodMonitor selects %s in %s, and the pod has %s", selector, monitor.Metadata.Namespace, pod)
	}
	if got, want := monitor.Spec.PodMetricsEndpoints[0].Port, in.sidecar.Ports[0].Name; got != want {
		t.Errorf("the PodMonitor scrapes port %s, want %s", got, want)
	}
}

// checkState wants a successor to be able to finish what a stop cuts short.
func (in install) checkState(t *testing.T) {
	t.Helper()
	name := flagValue(t, in.sidecar.Args, "state-configmap")
	objects := byName(t, in.documents)
	if objects["Role/"+name] == nil || objects["RoleBinding/"+name] == nil || objects["ConfigMap/"+name] != nil {
		t.Fatalf("want a role for the ConfigMap %s, and no such ConfigMap that an upgrade would reset", name)
	}
	if diff := cmp.Diff([]rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"create"}},
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{name}, Verbs: []string{"get", "update"}},
	}, takeRules(t, objects["Role/"+name])); diff != "" {
		t.Errorf("the role (-want +got):\n%s", diff)
	}
}

func TestTheKustomizationHoldsThePlainInstall(t *testing.T) {
	server, dir := startAPIServer(t), t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(repoPath("deploy"))))
	for _, cloud := range rig.Clouds {
		t.Run(cloud, func(t *testing.T) {
			write(t, filepath.Join(dir, cloud+".yaml"), filledIn(t, cloud+".yaml"))
			write(t, filepath.Join(dir, "kustomization.yaml"), strings.Replace(read(t, repoPath("deploy/kustomization.yaml")), "- aws.yaml", "- "+cloud+".yaml", 1))
			in := parseInstall(t, cloud, run(t, "", "kubectl", "kustomize", dir))
			in.checkWiring(t)
			server.apply(t, in.documents)
		})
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
