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

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim/rig"
)

func (s apiServer) helm(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, "", "helm", append(slices.Clip(args), "--namespace="+namespace, "--kubeconfig="+s.Kubeconfig)...)
}

func TestTheAutoscalerChartIsAdoptedByOurs(t *testing.T) {
	official, server := officialChart(t), startAPIServer(t)
	for _, cloud := range rig.Clouds {
		t.Run(cloud, func(t *testing.T) {
			upgrade := func(chart, mode string) {
				server.helm(t, helmArgs(t, "upgrade --install", chart, ownValues, cloudValues[cloud], mode)...)
			}
			upgrade(official, "{}")
			t.Cleanup(func() { server.helm(t, "uninstall", release) })
			adoption{
				watch: func() { server.helm(t, helmArgs(t, "upgrade --reuse-values", ourChart(t), watching)...) },
				convert: func() {
					server.helm(t, "upgrade", "--reuse-values", release, ourChart(t), "--set=scaleshim.readOnly=false")
				},
				goBack: func() { server.helm(t, "rollback", release, "1") },
			}.check(t, server, cloud)
			// Going back is also changing the chart's name back, with the same values.
			adoption{
				watch:   func() { upgrade(ourChart(t), watching) },
				convert: func() { upgrade(ourChart(t), live) },
				goBack:  func() { upgrade(official, live) },
			}.check(t, server, cloud)
		})
	}
}

// adoption is the path of docs/migrating.md, with one tool: watch, convert, go back.
type adoption struct {
	watch, convert, goBack func()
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

func TestTheAutoscalerChartIsAdoptedWithAPostRenderer(t *testing.T) {
	officialChart(t)
	server := startAPIServer(t)
	t.Setenv("PATH", filepath.Dir(cluster.BuildShim(t))+string(filepath.ListSeparator)+os.Getenv("PATH"))
	t.Setenv("HELM_DATA_HOME", t.TempDir())
	run(t, "", "helm", "plugin", "install", repoPath("deploy/helm"))
	for _, cloud := range rig.Clouds {
		t.Run(cloud, func(t *testing.T) {
			helm := func(args ...string) { server.helm(t, args...) }
			upgrade := slices.Clip(helmArgs(t, "upgrade --install", officialChart(t), ownValues, cloudValues[cloud]))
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
	officialChart(t)
	server, binary := startAPIServer(t), cluster.BuildShim(t)
	for cloud, format := range map[string]string{"aws": "yaml", "azure": "json"} {
		t.Run(cloud, func(t *testing.T) {
			inTree := render(t, officialChart(t), ownValues, cloudValues[cloud])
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

func TestTroubleshootingFindsTheChartsPod(t *testing.T) {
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
