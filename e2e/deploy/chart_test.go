package deploy

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const (
	release = "cluster-autoscaler"
	// ownValues are a user's choices, none of which may be lost.
	ownValues = `
autoDiscovery: {clusterName: ` + clusterName + `}
extraArgs: {balance-similar-node-groups: false}
resources: {requests: {cpu: 1, memory: 300Mi}, limits: {memory: 300Mi}}
securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
containerSecurityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`
	azureValues = `
cloudProvider: azure
azureSubscriptionID: ` + armsim.SubscriptionID + `
azureResourceGroup: ` + armsim.ResourceGroup + "\n"
)

// chartValues has each way in which the chart gives credentials. A cloud's name
// stands for the way that the simulators can check.
var chartValues = map[string]string{
	"aws":                     "awsRegion: " + awssim.Region,
	"aws keys":                "awsRegion: eu-west-1\nawsAccessKeyID: id\nawsSecretAccessKey: secret",
	"azure":                   azureValues + "azureTenantID: " + armsim.TenantID + "\nazureClientID: " + armsim.ClientID + "\nazureClientSecret: " + armsim.ClientSecret,
	"azure managed identity":  azureValues + "azureUseManagedIdentityExtension: true\nazureUserAssignedIdentityID: id",
	"azure workload identity": azureValues + "azureUseWorkloadIdentityExtension: true",
}

func requireChart(t *testing.T) string {
	t.Helper()
	cluster.RequirePrograms(t, "helm")
	return cluster.RequireVariable(t, "CA_CHART", "the absolute path of the official cluster-autoscaler chart")
}

func chartArgs(t *testing.T, values string) []string {
	t.Helper()
	return valuesArgs(t, ownValues+chartValues[values])
}

func renderChart(t *testing.T, values string) string {
	t.Helper()
	return renderValues(t, ownValues+chartValues[values])
}

func chartInstall(t *testing.T, cloud string) install {
	t.Helper()
	return parseInstall(t, cloud, run(t, renderChart(t, cloud), cluster.BuildShim(t), "inject", imageFlag))
}

func TestTheAutoscalerChartsOutputIsInjected(t *testing.T) {
	requireChart(t)
	server, binary := startAPIServer(t), cluster.BuildShim(t)
	for values := range chartValues {
		t.Run(values, func(t *testing.T) {
			inTree := renderChart(t, values)
			in := parseInstall(t, strings.Fields(values)[0], run(t, inTree, binary, "inject", imageFlag))
			in.checkWiring(t)
			// The chart's first two variables are the pod's namespace and account, and the sidecar's first is its memory limit.
			if diff := cmp.Diff(in.autoscaler.Env[2:], in.sidecar.Env[1:]); diff != "" {
				t.Errorf("the variables (-autoscaler +sidecar):\n%s", diff)
			}
			for document := range strings.SplitSeq(inTree, "\n---\n") {
				if !strings.Contains(document, "\nkind: Deployment") && !slices.Contains(asJSON(t, in.documents), asJSON(t, document)[0]) {
					t.Errorf("this is lost or changed:\n%s", document)
				}
			}
			server.apply(t, in.documents)
		})
	}
}

func asJSON(t *testing.T, documents string) (objects []string) {
	t.Helper()
	for document := range strings.SplitSeq(documents, "\n---\n") {
		object, err := yaml.YAMLToJSON([]byte(document))
		check(t, err)
		objects = append(objects, string(object))
	}
	return objects
}

// adoption is the path of docs/migrating.md, with one tool: watch, convert, go back.
type adoption struct {
	watch, convert, goBack func()
	// movesVariables says that the autoscaler loses the cloud's, which the chart derives from the provider.
	movesVariables bool
}

func (a adoption) check(t *testing.T, server apiServer, cloud string) {
	t.Helper()
	deployed := func() corev1.PodTemplateSpec {
		var d appsv1.Deployment
		check(t, server.Do(http.MethodGet, "/apis/apps/v1/namespaces/"+namespace+"/deployments/"+chartName(cloud), nil, &d))
		return d.Spec.Template
	}
	checkReferences := func(sidecar corev1.Container, volumes []corev1.Volume) {
		for _, v := range sidecar.Env {
			if v.ValueFrom != nil {
				server.kubectl(t, "", "--namespace="+namespace, "get", "secret", v.ValueFrom.SecretKeyRef.Name)
			}
		}
		for _, v := range volumes {
			if v.ConfigMap != nil {
				server.kubectl(t, "", "--namespace="+namespace, "get", "configmap", v.ConfigMap.Name)
			}
		}
	}
	before := deployed()

	a.watch()
	watched := deployed()
	all := slices.Concat(watched.Spec.Containers, watched.Spec.InitContainers)
	if len(all) != 2 || !slices.Contains(all[1].Args, "--read-only") || all[1].StartupProbe != nil {
		t.Fatalf("there is no watcher in %v", all)
	}
	checkReferences(all[1], nil)
	watched.Spec.Containers, watched.Spec.InitContainers = all[:1], nil
	if diff := cmp.Diff(before, watched); diff != "" {
		t.Errorf("--read-only changed the pod:\n%s", diff)
	}

	a.convert()
	converted := deployed()
	pod := &converted.Spec
	if len(pod.InitContainers) != 1 || len(pod.Containers) != 1 || !slices.Contains(pod.Containers[0].Command, "--balance-similar-node-groups=false") {
		t.Fatalf("the converted pod is %v", pod)
	}
	checkReferences(pod.InitContainers[0], pod.Volumes)
	if a.movesVariables {
		pod.Containers[0].Env = before.Spec.Containers[0].Env
	}
	pod.InitContainers, pod.Volumes, pod.TerminationGracePeriodSeconds = nil, nil, before.Spec.TerminationGracePeriodSeconds
	pod.Containers[0].Command, pod.Containers[0].VolumeMounts = before.Spec.Containers[0].Command, nil
	if diff := cmp.Diff(before, converted); diff != "" {
		t.Errorf("the conversion changed more than its own fields:\n%s", diff)
	}

	a.goBack()
	if diff := cmp.Diff(before, deployed()); diff != "" {
		t.Errorf("the way back leaves:\n%s", diff)
	}
}

func chartName(cloud string) string { return release + "-" + cloud + "-cluster-autoscaler" }

func TestTheAutoscalerChartIsAdoptedWithHelm(t *testing.T) {
	requireChart(t)
	server := startAPIServer(t)
	t.Setenv("PATH", filepath.Dir(cluster.BuildShim(t))+string(filepath.ListSeparator)+os.Getenv("PATH"))
	t.Setenv("HELM_DATA_HOME", t.TempDir())
	run(t, "", "helm", "plugin", "install", repoPath("deploy/helm"))
	for _, cloud := range rig.Clouds {
		t.Run(cloud, func(t *testing.T) {
			helm := func(args ...string) {
				run(t, "", "helm", append(args, "--namespace="+namespace, "--kubeconfig="+server.Kubeconfig)...)
			}
			upgrade := slices.Clip(append([]string{"upgrade", "--install"}, chartArgs(t, cloud)...))
			injected := slices.Clip(append(upgrade, "--post-renderer=scaleshim", "--post-renderer-args="+imageFlag))
			helm(upgrade...)
			t.Cleanup(func() { helm("uninstall", release) })
			adoption{
				watch:   func() { helm(append(injected, "--post-renderer-args=--read-only")...) },
				convert: func() { helm(injected...) },
				goBack:  func() { helm(upgrade...) },
			}.check(t, server, cloud)
		})
	}
}

func TestTheAutoscalerChartIsAdoptedWithKubectl(t *testing.T) {
	requireChart(t)
	server, binary := startAPIServer(t), cluster.BuildShim(t)
	for cloud, format := range map[string]string{"aws": "yaml", "azure": "json"} {
		t.Run(cloud, func(t *testing.T) {
			inTree := renderChart(t, cloud)
			server.apply(t, inTree)
			inject := func(flags ...string) {
				// Without a name, kubectl prints a List.
				live := run(t, "", "kubectl", server.flags("--namespace="+namespace, "get", "deployments", "--output="+format, "--show-managed-fields")...)
				output := run(t, live, binary, append([]string{"inject", imageFlag}, flags...)...)
				server.kubectl(t, output, applyStrictly...)
				server.kubectl(t, output, applyStrictly...)
			}
			adoption{
				watch:   func() { inject("--read-only") },
				convert: func() { inject() },
				goBack:  func() { server.kubectl(t, inTree, applyStrictly...) },
			}.check(t, server, cloud)
		})
	}
}

func TestTroubleshootingFindsTheAutoscalerChartsPod(t *testing.T) {
	in, server := chartInstall(t, "aws"), startAPIServer(t)
	for name, spec := range map[string]corev1.PodSpec{"a-stranger": {Containers: []corev1.Container{{Name: "a", Image: "a"}}}, "ours": in.deployment.Spec.Template.Spec} {
		pod := &corev1.Pod{Spec: spec}
		pod.Name = name
		check(t, server.Do(http.MethodPost, "/api/v1/namespaces/"+namespace+"/pods", pod, nil))
	}
	_, script, _ := strings.Cut(read(t, repoPath("docs/troubleshooting.md")), "```sh\n")
	script, _, _ = strings.Cut(script, "\nkubectl") // There is no kubelet to exec with.
	t.Setenv("KUBECONFIG", server.Kubeconfig)
	t.Setenv("KUBECACHEDIR", server.cacheDir)
	if got := run(t, "", "bash", "-c", script+"\necho $POD"); got != "ours\n" {
		t.Errorf("it finds %q", got)
	}
}
