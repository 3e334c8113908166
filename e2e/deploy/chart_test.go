package deploy

import (
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/internal/sim/rig"
)

const release = "cluster-autoscaler"

func requireChart(t *testing.T) string {
	t.Helper()
	cluster.RequirePrograms(t, "helm")
	return cluster.RequireVariable(t, "CA_CHART", "the absolute path of the official cluster-autoscaler chart")
}

func valuesFlags(t *testing.T, cloud string) []string {
	t.Helper()
	return []string{
		"--values=" + repoPath("deploy/helm/common.yaml"),
		"--values=" + write(t, filepath.Join(t.TempDir(), "values.yaml"), filledIn(t, "helm/"+cloud+".yaml")),
	}
}

func chartInstall(t *testing.T, cloud string) install {
	t.Helper()
	args := append([]string{"template", release, requireChart(t), "--namespace=" + namespace}, valuesFlags(t, cloud)...)
	return parseInstall(t, cloud, run(t, "", "helm", args...))
}

func TestTheAutoscalerChartTakesTheValues(t *testing.T) {
	requireChart(t)
	server := startAPIServer(t)
	for _, cloud := range rig.Clouds {
		t.Run(cloud, func(t *testing.T) {
			in := chartInstall(t, cloud)
			in.checkWiring(t)
			server.apply(t, in.documents)
		})
	}
}

// It follows docs/deployment.md, from a release that runs the in-tree provider.
func TestTheAutoscalerChartUpgradesInPlace(t *testing.T) {
	chart := requireChart(t)
	server := startAPIServer(t)
	helm := func(t *testing.T, args ...string) {
		t.Helper()
		run(t, "", "helm", append(args, "--namespace="+namespace, "--kubeconfig="+server.Kubeconfig)...)
	}
	for _, cloud := range rig.Clouds {
		t.Run(cloud, func(t *testing.T) {
			name := release + "-" + cloud + "-cluster-autoscaler"
			deployed := func() (d appsv1.Deployment) {
				check(t, server.Do(http.MethodGet, "/apis/apps/v1/namespaces/"+namespace+"/deployments/"+name, nil, &d))
				return d
			}
			upgrade := slices.Concat([]string{"upgrade", "--install", release, chart}, valuesFlags(t, cloud))

			helm(t, "install", release, chart, "--set=cloudProvider="+cloud, "--set=autoDiscovery.clusterName="+clusterName)
			t.Cleanup(func() { helm(t, "uninstall", release) })
			before := deployed()
			helm(t, upgrade...)
			server.kubectl(t, "", "--namespace="+namespace, "patch", "deployment", name,
				"--patch-file="+repoPath("deploy/helm/grace-period.patch.yaml"))
			helm(t, append(upgrade, "--set=replicaCount=2")...)

			after := deployed()
			if after.UID != before.UID || len(after.Spec.Template.Spec.InitContainers) != 1 {
				t.Error("the Deployment was replaced, or has no sidecar")
			}
			if got, want := after.Spec.Template.Spec.ServiceAccountName, before.Spec.Template.Spec.ServiceAccountName; got != want {
				t.Errorf("the service account is now %s, and the cloud trusts %s", got, want)
			}
			checkGracePeriod(t, after)
		})
	}
}
