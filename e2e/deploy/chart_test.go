package deploy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim/rig"
)

const monitored = "scaleshim: {podMonitor: {enabled: true}, alerts: {enabled: true}, dashboard: {enabled: true}}"

func TestTheChartPassesHelmLint(t *testing.T) {
	for _, cloud := range rig.Clouds {
		args := helmArgs(t, "lint --strict", ourChart(t), ownValues, cloudValues[cloud], live, monitored)
		run(t, "", "helm", slices.DeleteFunc(args, func(arg string) bool { return arg == release })...)
	}
}

func TestTheAPIServerAcceptsTheChart(t *testing.T) {
	chart, server := ourChart(t), startAPIServer(t)
	server.kubectl(t, "", "label", "namespace", namespace, "pod-security.kubernetes.io/warn-")
	// These need the definitions of their operators.
	const withoutOperators = "{serviceMonitor: {enabled: false}, prometheusRule: {enabled: false}, vpa: {enabled: false}}"
	for name, layers := range shapes(t) {
		t.Run(name, func(t *testing.T) {
			server.kubectl(t, render(t, chart, append(layers, live, withoutOperators)...), append(applyStrictly, "--dry-run=server")...)
		})
	}
	for _, cloud := range rig.Clouds {
		chartInstall(t, cloud).checkWiring(t)
	}
}

// The pod of a watcher, less the watcher, is the in-tree one.
func TestInjectAgreesWithTheChart(t *testing.T) {
	chart, binary := ourChart(t), cluster.BuildShim(t)
	for name, layers := range shapes(t) {
		t.Run(name, func(t *testing.T) {
			deploymentOf := func(mode string) appsv1.Deployment {
				return object[appsv1.Deployment](t, render(t, chart, append(slices.Clip(layers), mode, "rbac: {create: true}")...), "Deployment")
			}
			watched := deploymentOf(watching)
			inTree := watched.DeepCopy()
			takeSidecar(t, &inTree.Spec.Template.Spec)
			input, err := yaml.Marshal(inTree)
			check(t, err)
			for flag, want := range map[string]appsv1.Deployment{"--read-only": watched, "--read-only=false": deploymentOf(live)} {
				got := object[appsv1.Deployment](t, run(t, string(input), binary, "inject", imageFlag, flag), "Deployment")
				if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
					t.Errorf("with %s (-chart +inject):\n%s", flag, diff)
				}
			}
		})
	}
}

func TestTheChartsOwnValues(t *testing.T) {
	const sources = "{global: {far: us-west-2}, scaleshim: {sources: [{name: west, region: '{{ .Values.global.far }}', nodes: ['0:3:gpu']}]}}"
	rendered := func(cloud string, layers ...string) install {
		return parseInstall(t, cloud, render(t, ourChart(t), slices.Concat([]string{ownValues, cloudValues[cloud], live}, layers)...))
	}
	wantText := func(text, part string) {
		t.Helper()
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}

	spread := rendered("aws", sources, "autoDiscovery: {clusterName: null}")
	wantText(spread.configMap(t, "-sources").Data[filepath.Base(flagValue(t, spread.sidecar.Args, "sources"))], "region: 'us-west-2'")
	if moved := rendered("aws", sources, "{autoDiscovery: {clusterName: null}, global: {far: eu-north-1}}"); cmp.Equal(moved.deployment, spread.deployment) {
		t.Error("a change of the sources leaves the pod running")
	}

	parked := rendered("azure", "scaleshim: {parking: true}")
	wantText(parked.client(t).Timeout, "60s")
	wantText(parked.documents, "system:serviceaccount:"+namespace+":"+parked.deployment.Spec.Template.Spec.ServiceAccountName)

	tuned := rendered("aws", "scaleshim: {extraArgs: {metrics-address: ':9087', pod-events: false, prices: null}, resources: {limits: {memory: 1Gi}}}")
	tuned.checkWiring(t)
	wantText(strings.Join(tuned.sidecar.Args, " "), "--metrics-address=:9087 --pod-events=false --prices")
	wantText(flagValue(t, tuned.sidecar.Args, "pod-events")+" "+tuned.sidecar.Env[0].Value, "false 800MiB")

	if grace := rendered("aws", "rbac: {create: false}").deployment.Spec.Template.Spec.TerminationGracePeriodSeconds; grace == nil || *grace != 150 {
		t.Errorf("without a role for its state, the pod has the grace period %v", grace)
	}

	watched := rendered("aws", monitored)
	if got := watched.configMap(t, "-scaleshim-dashboard").Data["scaleshim.json"]; got != read(t, repoPath("deploy/grafana/dashboard.json")) {
		t.Errorf("the dashboard is %.200s", got)
	}
	type rules struct{ Spec any }
	if diff := cmp.Diff(object[rules](t, filledIn(t, "monitoring/alerts.yaml"), "PrometheusRule"), object[rules](t, watched.documents, "PrometheusRule")); diff != "" {
		t.Errorf("the alerts (-file +chart):\n%s", diff)
	}
	watched.checkScraped(t, watched.documents)
}

func TestTextStaysTextInTheChart(t *testing.T) {
	const text = "a\"b\n---\nkind: Secret\n# {{ c }}: \\ '"
	values, err := yaml.Marshal(map[string]map[string]string{"extraEnv": {"TEXT": text}, "extraArgs": {"user-agent": text}, "podAnnotations": {"text": text}})
	check(t, err)
	in := parseInstall(t, "aws", render(t, ourChart(t), ownValues, live, string(values)))
	if !slices.Contains(in.sidecar.Env, corev1.EnvVar{Name: "TEXT", Value: text}) || flagValue(t, in.autoscaler.Command, "user-agent") != text ||
		in.deployment.Spec.Template.Annotations["text"] != text {
		t.Errorf("the text is changed in:\n%s", in.documents)
	}
}

// As a dependency of a user's own chart, the alias takes the place of the chart's name.
func TestAnAliasKeepsTheNames(t *testing.T) {
	parent := t.TempDir()
	check(t, os.CopyFS(filepath.Join(parent, "charts/scaleshim"), os.DirFS(ourChart(t))))
	write(t, filepath.Join(parent, "Chart.yaml"), "{apiVersion: v2, name: addons, version: 1.0.0, dependencies: [{name: scaleshim, version: '*', alias: cluster-autoscaler}]}")
	in := parseInstall(t, "aws", render(t, parent, "cluster-autoscaler: {autoDiscovery: {clusterName: a}, "+live+"}"))
	if in.deployment.Name != chartName("aws") {
		t.Errorf("the Deployment is named %s", in.deployment.Name)
	}
}

func TestTheChartRefusesValuesThatCannotWork(t *testing.T) {
	for values, reason := range map[string]string{
		"scaleshim: {image: ''}":                               "set scaleshim.image",
		"scaleshim: {readonly: true}":                          "readonly",
		"scaleshim: {readOnly: 'false'}":                       "boolean",
		"scaleshim: {sources: [{name: a, rolearn: b}]}":        "rolearn",
		"scaleshim: {extraArgs: {read-only: true}}":            "the chart sets this flag",
		"scaleshim: {extraArgs: {address: ':1'}}":              "cut scaleshim off",
		"scaleshim: {parking: true}":                           "only for Azure",
		"autoDiscovery: {clusterName: null}":                   "no group to serve",
		"autoscalingGroups: [{name: a, maxSize: 1}]":           "minSize",
		"cloudProvider: gce":                                   "no other cloud",
		"cloudProvider: externalgrpc":                          "sets externalgrpc by itself",
		"extraArgs: {cloud-provider: gce}":                     "leave the flag to the chart",
		"customArgs: ['--nodes 0:1:a']":                        "several words",
		"rbac: {pspEnabled: true}":                             "PodSecurityPolicy",
		"{cloudProvider: azure, azureVMType: standard}":        "only scale sets",
		"initContainers: [{name: scaleshim}]":                  "the chart adds its own",
		"extraVolumes: [{name: externalgrpc}]":                 "two volumes",
		"kubeTargetVersionOverride: v1.28.3-eks-1":             "needs 1.29",
		"image: {tag: v1.24.3}":                                "came with 1.25",
		"podDisruptionBudget: {minAvailable: 1}":               "set one of them to null",
		"{cloudProvider: azure, extraEnv: {ARM_VM_TYPE: vms}}": "only scale sets",
	} {
		output, complaints, err := try("", "helm", helmArgs(t, "template", ourChart(t), ownValues, live, values)...)
		if err == nil || output != "" || !strings.Contains(complaints, reason) {
			t.Errorf("%s gives %v, %q; want a refusal that says %q", values, err, complaints, reason)
		}
	}
}
