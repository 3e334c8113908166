package deploy

import (
	"maps"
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
	"github.com/scaleshim/scaleshim/sim/rig"
)

func valuesArgs(t *testing.T, values string, more ...string) []string {
	t.Helper()
	file := write(t, filepath.Join(t.TempDir(), "values.yaml"), values)
	return append([]string{release, requireChart(t), "--namespace=" + namespace, "--values=" + file}, more...)
}

func renderValues(t *testing.T, values string, more ...string) string {
	t.Helper()
	return run(t, "", "helm", append([]string{"template"}, valuesArgs(t, values, more...)...)...)
}

func convertValues(t *testing.T, binary, values string, flags ...string) string {
	t.Helper()
	return run(t, values, binary, append([]string{"inject", "--values", imageFlag}, flags...)...)
}

func valuesInstall(t *testing.T, cloud, values string) install {
	t.Helper()
	in := parseInstall(t, cloud, renderValues(t, values))
	in.byValues = true
	return in
}

// resolvedEnv follows a container's references to the documents' Secret.
func resolvedEnv(t *testing.T, documents string, c corev1.Container) map[string]string {
	t.Helper()
	values := map[string]string{}
	for _, v := range c.Env {
		if v.ValueFrom == nil {
			values[v.Name] = v.Value
		} else if to := v.ValueFrom.SecretKeyRef; to != nil {
			secret := object[corev1.Secret](t, documents, "Secret")
			value, found := secret.Data[to.Key]
			if !found || secret.Name != to.Name || secret.Namespace != namespace {
				t.Errorf("%s refers to %v, which is not there", v.Name, to)
			}
			values[v.Name] = string(value)
		}
	}
	return values
}

func TestTheShippedValuesHaveTheManifestsSidecar(t *testing.T) {
	for _, cloud := range rig.Clouds {
		var values struct{ InitContainers []corev1.Container }
		check(t, yaml.Unmarshal([]byte(filledIn(t, "helm/"+cloud+"-values.yaml")), &values))
		if diff := cmp.Diff([]corev1.Container{plainInstall(t, cloud).sidecar}, values.InitContainers); diff != "" {
			t.Errorf("-deploy/%s.yaml +values:\n%s", cloud, diff)
		}
	}
}

func TestAutoscalerScalesUnderTheShippedValues(t *testing.T) {
	requireChart(t)
	scaleOnEachCloud(t, func(t *testing.T, cloud string) install {
		in := valuesInstall(t, cloud, filledIn(t, "helm/"+cloud+"-values.yaml"))
		in.checkWiring(t)
		return in
	})
}

func TestAutoscalerScalesUnderConvertedValues(t *testing.T) {
	requireChart(t)
	binary := cluster.BuildShim(t)
	scaleOnEachCloud(t, func(t *testing.T, cloud string) install {
		// The chart gives the autoscaler this --nodes even under externalgrpc.
		groups := "\nautoscalingGroups: [{name: " + workers + ", minSize: 0, maxSize: 5}]"
		return valuesInstall(t, cloud, convertValues(t, binary, ownValues+chartValues[cloud]+groups))
	})
}

func TestTheAutoscalerChartKeepsItsNamesAndCredentials(t *testing.T) {
	requireChart(t)
	server, binary := startAPIServer(t), cluster.BuildShim(t)
	all := maps.Clone(chartValues)
	all["aws renamed"] = chartValues["aws keys"] + "\nnameOverride: scaler\nextraEnv: {HTTPS_PROXY: 'http://proxy.example'}"
	all["azure renamed"] = chartValues["azure"] + "\nfullnameOverride: scaler\nazureEnableForceDelete: true\nrbac: {serviceAccount: {name: mine}}"
	for name, own := range all {
		t.Run(name, func(t *testing.T) {
			inTree := renderValues(t, ownValues+own)
			before := object[appsv1.Deployment](t, inTree, "Deployment")
			in := valuesInstall(t, strings.Fields(name)[0], convertValues(t, binary, ownValues+own))
			in.checkWiring(t)
			server.apply(t, in.documents)

			pod := before.Spec.Template.Spec
			if after := in.deployment; after.Name != before.Name || !cmp.Equal(after.Spec.Selector, before.Spec.Selector) ||
				after.Spec.Template.Spec.ServiceAccountName != pod.ServiceAccountName {
				t.Errorf("a name or the selector changed:\n%s", in.documents)
			}
			want := resolvedEnv(t, inTree, pod.Containers[0])
			delete(want, "AZURE_ENABLE_VMSS_ETAG") // scaleshim always sends ETags.
			want["GOMEMLIMIT"] = "200MiB"
			if diff := cmp.Diff(want, resolvedEnv(t, in.documents, in.sidecar)); diff != "" {
				t.Errorf("the variables (-in-tree +sidecar):\n%s", diff)
			}
			for _, word := range pod.Containers[0].Command {
				if !slices.Contains(in.autoscaler.Command, word) && !slices.Contains(in.sidecar.Args, word) {
					t.Errorf("%s is lost", word)
				}
			}
		})
	}
}

func TestTheAutoscalerChartRefusesSettingsThatTheSidecarLacks(t *testing.T) {
	requireChart(t)
	binary := cluster.BuildShim(t)
	for cloud, changes := range map[string][]string{
		"aws":   {"autoDiscovery.clusterName=tes", "autoscalingGroups[0].name=new", "awsRegion=eu-north-1", "awsAccessKeyID=id"},
		"azure": {"autoDiscovery.clusterName=tes"},
	} {
		values := convertValues(t, binary, ownValues+chartValues[cloud])
		for _, change := range changes {
			_, complaints, err := try("", "helm", append([]string{"template"}, valuesArgs(t, values, "--set="+change)...)...)
			if err == nil || !strings.Contains(complaints, "change it there too") {
				t.Errorf("%s on %s gives %v: %s", change, cloud, err, complaints)
			}
		}
	}
	// A credential need not be in the file.
	documents := renderValues(t, convertValues(t, binary, ownValues+chartValues["azure"]), "--set=azureClientSecret=new")
	if got := resolvedEnv(t, documents, parseInstall(t, "azure", documents).sidecar)["ARM_CLIENT_SECRET"]; got != "new" {
		t.Errorf("the sidecar's secret is %q", got)
	}
}

func TestTheAutoscalerChartParksByValues(t *testing.T) {
	requireChart(t)
	server := startAPIServer(t)
	server.apply(t, renderValues(t, convertValues(t, cluster.BuildShim(t), ownValues+chartValues["azure"], "--parking")))
	account := "system:serviceaccount:" + namespace + ":" + chartName("azure")
	run(t, "", "kubectl", server.flags("auth", "can-i", "delete", "nodes", "--all-namespaces", "--as="+account)...)
	if policies := run(t, "", "kubectl", server.flags("get", "validatingadmissionpolicies", "--output=json")...); !strings.Contains(policies, `\"`+account+`\"`) {
		t.Errorf("no policy limits %s:\n%s", account, policies)
	}
}

func TestTheAutoscalerChartIsAdoptedByValues(t *testing.T) {
	requireChart(t)
	server, binary := startAPIServer(t), cluster.BuildShim(t)
	for _, cloud := range rig.Clouds {
		t.Run(cloud, func(t *testing.T) {
			helm := func(args ...string) string {
				return run(t, "", "helm", append(args, "--namespace="+namespace, "--kubeconfig="+server.Kubeconfig)...)
			}
			upgrade := func(values string) { helm(append([]string{"upgrade", "--install"}, valuesArgs(t, values)...)...) }
			convert := func(flags ...string) { upgrade(convertValues(t, binary, helm("get", "values", release), flags...)) }
			upgrade(ownValues + chartValues[cloud])
			t.Cleanup(func() { helm("uninstall", release) })
			adoption{
				movesVariables: true,
				watch:          func() { convert("--read-only") },
				convert:        func() { convert() },
				goBack:         func() { upgrade(ownValues + chartValues[cloud]) },
			}.check(t, server, cloud)
		})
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
