package fit_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/scaleshim/scaleshim/internal/core/fit"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return &value
}

func needsOf(spec corev1.PodSpec) *fit.Needs {
	placement, requests := fit.Essence(&corev1.Pod{Spec: spec})
	return fit.NeedsOf(fit.PlacementOf(placement), requests)
}

// templates are one group's, in two zones.
func templates(t *testing.T) (nodes []*corev1.Node) {
	for _, zone := range []string{"a", "b"} {
		nodes = append(nodes, parse[corev1.Node](t, `
metadata: {name: template, labels: {pool: gpu, cores: "4", zone: `+zone+`}}
spec: {taints: [{key: gpu, value: "yes", effect: NoSchedule}, {key: slow, effect: PreferNoSchedule}]}
status: {allocatable: {cpu: 3900m, memory: 8Gi, nvidia.com/gpu: 1, amd.com/gpu: 0, hugepages-2Mi: 1Gi}}`))
	}
	return nodes
}

func TestWhatStopsAPod(t *testing.T) {
	const tolerant = "tolerations: [{key: gpu, operator: Exists}]\n"
	affinity := func(terms string) string {
		return tolerant + "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: " + terms + "}}}"
	}
	requests := func(list string) string { return "{resources: {requests: {" + list + "}}}" }
	for name, c := range map[string]struct{ spec, want string }{
		"nothing":              {tolerant, ""},
		"a taint":              {"{}", "taint: the pod does not tolerate gpu=yes:NoSchedule"},
		"another taint value":  {"tolerations: [{key: gpu, value: other}]", "taint: the pod does not tolerate gpu=yes:NoSchedule"},
		"the second zone":      {tolerant + "nodeSelector: {zone: b}", ""},
		"a label's value":      {tolerant + "nodeSelector: {pool: web, zone: b}", "label: the pod needs pool=web, and the group has pool=gpu"},
		"an empty label":       {tolerant + `nodeSelector: {spot: ""}`, "label: the pod needs spot=, and the group has no such label"},
		"one term of two":      {affinity("[{matchExpressions: [{key: pool, operator: In, values: [web]}]}, {matchExpressions: [{key: cores, operator: Gt, values: ['2']}]}]"), ""},
		"no term":              {affinity("[{matchExpressions: [{key: pool, operator: Exists}, {key: pool, operator: NotIn, values: [gpu, x]}]}, {matchExpressions: [{key: disk, operator: Exists}]}]"), "node affinity: the pod needs pool NotIn (gpu, x), and the group has pool=gpu; or the pod needs disk Exists, and the group has no such label"},
		"a DaemonSet's pod":    {affinity("[{matchFields: [{key: metadata.name, operator: In, values: [node-1]}]}]"), "node affinity: the pod needs a Node of a certain name"},
		"a term with a fault":  {affinity("[{matchExpressions: [{key: cores, operator: Gt, values: [many]}]}]"), "node affinity: the pod needs cores Gt (many), and the group has cores=4"},
		"a preferred affinity": {tolerant + "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: disk, operator: Exists}]}}]}}", ""},
		"all of a resource":    {tolerant + "containers: [" + requests("cpu: 3900m, nvidia.com/gpu: 1, example.com/none: 0") + "]", ""},
		"the containers' sum":  {tolerant + "containers: [" + requests("cpu: 2") + "," + requests("cpu: 2") + "]", "resource: the pod needs 4 cpu, and a Node offers 3900m"},
		"an init container":    {tolerant + "initContainers: [" + requests("cpu: 3") + "]\ncontainers: [" + requests("cpu: 3") + "]", ""},
		"a sidecar":            {tolerant + "initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 3}}}]\ncontainers: [" + requests("cpu: 3") + "]", "resource: the pod needs 6 cpu, and a Node offers 3900m"},
		"the overhead":         {tolerant + "overhead: {memory: 1Gi}\ncontainers: [" + requests("memory: 8Gi") + "]", "resource: the pod needs 9Gi memory, and a Node offers 8Gi"},
		"the pod's requests":   {tolerant + "resources: {requests: {cpu: 5}}", "resource: the pod needs 5 cpu, and a Node offers 3900m"},
		"a missing device":     {tolerant + "containers: [" + requests("amd.com/gpu: 1") + "]", "resource: the pod needs 1 amd.com/gpu, and a Node offers 0"},
	} {
		t.Run(name, func(t *testing.T) {
			needs := needsOf(*parse[corev1.PodSpec](t, c.spec))
			if got := strings.Join(needs.Misfits(templates(t)), "\n"); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if fits := needs.Fits(templates(t)); fits != (c.want == "") {
				t.Errorf("Fits is %t, unlike the words", fits)
			}
		})
	}
}

func TestNoPodFitsAGroupWithoutATemplate(t *testing.T) {
	if needsOf(corev1.PodSpec{}).Fits(nil) {
		t.Error("it fits")
	}
}

func TestOnlyWhatAPluginOffersIsADevice(t *testing.T) {
	if diff := cmp.Diff([]corev1.ResourceName{"nvidia.com/gpu"}, fit.Devices(templates(t)[0].Status.Allocatable)); diff != "" {
		t.Error(diff)
	}
}

func TestWhatIsNotJudgedIsNamed(t *testing.T) {
	spec := parse[corev1.PodSpec](t, `
volumes: [{name: a, persistentVolumeClaim: {claimName: a}}]
topologySpreadConstraints: [{}]
affinity: {podAntiAffinity: {}}
containers: [{ports: [{containerPort: 80, hostPort: 80}]}]
resourceClaims: [{name: gpu}]`)
	if diff := cmp.Diff(fit.NotJudged[:5], fit.Unjudged(&corev1.Pod{Spec: *spec})); diff != "" {
		t.Error(diff)
	}
	plain := parse[corev1.PodSpec](t, "{volumes: [{name: a, emptyDir: {}}], containers: [{ports: [{containerPort: 80}]}]}")
	if got := fit.Unjudged(&corev1.Pod{Spec: *plain}); got != nil {
		t.Errorf("a plain pod has %v", got)
	}
}
