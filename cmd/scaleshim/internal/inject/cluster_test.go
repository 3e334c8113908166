package inject_test

import (
	"testing"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/inject"
)

func passing(flag string) inject.Options {
	return with(full, func(o *inject.Options) { o.Flags = []string{flag} })
}

func TestTheSidecarGetsTheClusterWithTheLeastRole(t *testing.T) {
	const (
		role   = `resourceNames: ["autoscaler-scaleshim"]`
		state  = "--state-configmap=autoscaler-scaleshim"
		status = "--autoscaler-status="
		events = "--pod-events\n"
		grace  = "terminationGracePeriodSeconds: 150"
	)
	input := func(pairs ...string) string {
		return parker(t, append(pairs, "      terminationGracePeriodSeconds: 300\n", "")...)
	}
	flag := func(word string) string { return input("--balancing-label=pool", word) }
	for name, c := range map[string]struct {
		input   string
		options inject.Options
		want    map[string]int
	}{
		"by default":         {input(), full, map[string]int{role: 1, state: 1, events: 1, status: 0, grace: 0, "ClusterRole": 0}},
		"read-only":          {input(), readOnly, map[string]int{role: 1, state: 1, events: 0, grace: 0}},
		"without events":     {input(), passing("--pod-events=false"), map[string]int{events: 0, "--pod-events=false": 1}},
		"without state":      {input(), passing("--state-configmap="), map[string]int{role: 0, state: 0, grace: 1}},
		"state elsewhere":    {input(), passing("--state-configmap=a/b"), map[string]int{role: 0, `resourceNames: ["b"]`: 1, "namespace: a\n": 2, grace: 0}},
		"state added later":  {convert(t, input(), passing("--state-configmap=")), passing(state), map[string]int{role: 1, state: 1}},
		"no namespace":       {input("  namespace: ops\n", ""), full, map[string]int{role: 1, "  namespace:": 0}},
		"an account in code": {input("Name: scaler", `Name: a" || "b`), full, map[string]int{role: 0, grace: 1}},
		"its own namespace":  {flag("--namespace=ops"), full, map[string]int{status: 0}},
		"another namespace":  {flag("--namespace=other"), full, map[string]int{status + "other/cluster-autoscaler-status": 1, "--namespace=other": 1}},
		"another status":     {flag("--status-config-map-name=s"), full, map[string]int{status + "kube-system/s": 1}},
		"a kubeconfig":       {flag("--kubeconfig=/etc/kubernetes/azure.json/k"), full, map[string]int{"--kubeconfig=": 2, events: 1, state: 0, grace: 1}},
		"another cluster":    {flag("--kubernetes=https://other"), full, map[string]int{events: 0, state: 0, grace: 1}},
	} {
		t.Run(name, func(t *testing.T) { wantTexts(t, convert(t, c.input, c.options), c.want) })
	}
}

func TestAFileOfSourcesIsPassedOnIfItIsMounted(t *testing.T) {
	const mounted = "--sources=/etc/kubernetes/azure.json/sources.yaml"
	withoutGroups := edited(t, "azure", `--nodes, "1:10:pool", `, "", "name: main", "name: autoscaler")
	wantTexts(t, convert(t, withoutGroups, passing(mounted)), map[string]int{mounted: 1})

	_, err := inject.Convert([]byte(sample(t, "azure")), passing("--sources=/sources.yaml"))
	if err == nil {
		t.Fatal("a file that the pod lacks is taken")
	}
	wantTexts(t, err.Error(), map[string]int{"put it in a ConfigMap": 1})
}

func TestAVMTypeThatServeRefusesIsRefused(t *testing.T) {
	for vmType, isServed := range map[string]bool{"vmss": true, "VmssFlex": true, "aks": false, "vms": false} {
		input := edited(t, "azure", "        env:\n", "        env:\n        - {name: ARM_VM_TYPE, value: "+vmType+"}\n")
		if _, err := inject.Convert([]byte(input), full); (err == nil) != isServed {
			t.Errorf("%s gives %v", vmType, err)
		}
	}
}
