package main

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func autoscalerPod(flags string) string {
	return `{kind: Pod, metadata: {name: a}, spec: {hostNetwork: true, containers: [{name: a, image: cluster-autoscaler,
		env: [{name: AWS_REGION, value: eu-west-1}, {name: WAIT, valueFrom: {secretKeyRef: {name: s, key: k}}}],
		args: [--cloud-provider=aws, "--nodes=0:1:a", ` + flags + "]}]}}"
}

func injectInto(t *testing.T, input, flags string) (string, error) {
	var out bytes.Buffer
	root := newRoot()
	root.SetArgs(append([]string{"inject", "--image=scaleshim"}, strings.Fields(flags)...))
	root.SetIn(strings.NewReader(input))
	root.SetOut(&out)
	root.SetErr(new(bytes.Buffer))
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

// injected also checks that a second run changes nothing.
func injected(t *testing.T, input, flags string) (output string, autoscaler, sidecar corev1.Container) {
	t.Helper()
	output, err := injectInto(t, input, flags)
	if again, _ := injectInto(t, output, flags); err != nil || again != output {
		t.Fatalf("%q gives %v, or a second run changes it:\n%s\n%s", flags, err, output, again)
	}
	var pod corev1.Pod
	if err := yaml.Unmarshal([]byte(output), &pod); err != nil {
		t.Fatal(err)
	}
	return output, pod.Spec.Containers[0], slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers)[1]
}

func TestScaleshimsFlagsEndUpInTheSidecar(t *testing.T) {
	for _, mode := range []string{"", "--read-only "} {
		input := autoscalerPod(`--prices, --v=4, --registration_timeout, 9m, --log-level=warn, "--address=:9000"`)
		first, autoscaler, sidecar := injected(t, input, mode+"-- --log-level debug --nodes=0:2:b --partial-fill-wait=$(WAIT) --metrics-address=:9087")
		for _, want := range []string{"--prices", "--registration-timeout=9m", "--log-level=debug", "--nodes=0:1:a", "--nodes=0:2:b", "--partial-fill-wait=$(WAIT)"} {
			if !slices.Contains(sidecar.Args, want) || (slices.Contains(autoscaler.Args, want) && want != "--nodes=0:1:a") {
				t.Errorf("%s is not the sidecar's alone: %q and %q", want, sidecar.Args, autoscaler.Args)
			}
		}
		if kept := strings.Join(autoscaler.Args, " "); !strings.Contains(kept, "--v=4 --address=:9000") || strings.Contains(first, "warn") {
			t.Errorf("the autoscaler has %s", kept)
		}
		if sidecar.Ports[0].ContainerPort != 9087 || sidecar.Env[len(sidecar.Env)-1].Name != "WAIT" {
			t.Errorf("the probes or the variables do not follow the flags: %v", sidecar)
		}

		later, autoscaler, _ := injected(t, strings.Replace(first, "--v=4", "--v=4, --call-budget=2", 1), mode+"-- --log-level=error")
		if strings.Contains(later, "debug") || !strings.Contains(later, "--log-level=error") ||
			!strings.Contains(later, "--call-budget=2") || slices.Contains(autoscaler.Args, "--call-budget=2") {
			t.Errorf("a later run gives:\n%s", later)
		}
	}
}

func TestInjectRefusesFlagsWithWhichThePodWouldNotStart(t *testing.T) {
	for _, c := range []struct{ autoscaler, flags, cause string }{
		{"", "-- --scan-interval=10s", "no flag of scaleshim serve"},
		{"", "-- --balancing-label=a", "no flag of scaleshim serve"},
		{"", "-- --prices false", "no flag of scaleshim serve"},
		{"", "-- --log-level", "has no value"},
		{"", "-- --log-level=loud", "one of debug"},
		{"", "-- --partial-fill-wait=-1s", "cannot be negative"},
		{"", "-- --read-only", "to inject itself"},
		{"", "-- --cloud-provider=azure", "cut scaleshim off"},
		{"", "-- --address=127.0.0.1:1", "cut scaleshim off"},
		{"", "-- --tls-cert=/c", "cut scaleshim off"},
		{"", "-- --extra-address=:8086", "not a loopback"},
		{"", "-- --extra-address=unix:/tmp/s", "must be HOST:PORT"},
		{"", "-- --metrics-address=", "must be HOST:PORT"},
		{"", "-- --metrics-address=127.0.0.1:8087", "probes cannot reach"},
		{"", "-- --metrics-address=:8085", "container a uses port 8085"},
		{"", "-- --metrics-address=:8086", "--extra-address uses port 8086"},
		{"", "-- --kubeconfig=/k", "none of the autoscaler's volumes"},
		{"", "--read-only -- --scale-in-protection", "drop one or the other"},
		{"--max-parked=many", "", "invalid argument"},
		{`"--log-level debug"`, "", "several words"},
		{"--read-only", "", "to inject itself"},
		{`"--nodes=5:1:b"`, "", "below the minimum"},
		{`"--node-group-auto-discovery=label:a=b"`, "", "asg:tag="},
	} {
		if output, err := injectInto(t, autoscalerPod(c.autoscaler), c.flags); err == nil || !strings.Contains(err.Error(), c.cause) || output != "" {
			t.Errorf("%s %s gives %v, want %q and no output", c.autoscaler, c.flags, err, c.cause)
		}
	}
}

func TestABusyPortCanBeAvoided(t *testing.T) {
	_, _, sidecar := injected(t, autoscalerPod(`"--address=:8086"`), "-- --extra-address=127.0.0.1:9086")
	if strings.Contains(strings.Join(sidecar.Args, " "), "8086") {
		t.Errorf("the sidecar has %q", sidecar.Args)
	}
}
