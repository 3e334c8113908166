package inject_test

import (
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/inject"
)

func TestAnOldAutoscalerIsRefusedOrPointedOut(t *testing.T) {
	const refused, warned, plain = "externalgrpc came with 1.25", "tested with 1.30", "[Deployment autoscaler: moved"
	for image, want := range map[string]string{
		"k8s.gcr.io/autoscaling/cluster-autoscaler:v1.24.3":    refused,
		"gcr.io/google_containers/cluster-autoscaler:v0.6.0":   refused,
		"localhost:5000/cluster-autoscaler-arm64:1.2.2-debian": refused,
		"r.example/cluster-autoscaler:v1.22.2@sha256:0123":     refused,
		"r.example/cluster-autoscaler:v1.25.0":                 warned,
		"r.example/cluster-autoscaler:v1.29.5":                 warned,
		"r.example/our-build:v1.2.0":                           warned,
		"r.example/cluster-autoscaler:v1.30.0":                 plain,
		"r.example/cluster-autoscaler@sha256:0123":             plain,
		"r.example:5000/cluster-autoscaler:latest":             plain,
	} {
		result, err := inject.Convert([]byte(edited(t, "azure", "registry.example/ca:v1", image)), full)
		got := "[" + strings.Join(result.Notes, "\n")
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || (err != nil) != (want == refused) {
			t.Errorf("%s gives %q, want %q", image, got, want)
		}
	}
	// A watcher does not need the protocol.
	wantTexts(t, notes(t, edited(t, "aws", "v1.35.2", "v1.22.2"), readOnly), map[string]int{warned: 1})
}

func TestTheSidecarHoldsBackNoContainerThatItMayNeed(t *testing.T) {
	const labels = "      labels:\n        app: autoscaler\n"
	variable := func(v string) string { return edited(t, "azure", "        env:\n", "        env:\n        - "+v+"\n") }
	for input, probes := range map[string]int{
		sample(t, "azure"):                             1,
		sample(t, "azure.read-only"):                   1,
		variable("{name: NO_PROXY, value: localhost}"): 1,
		edited(t, "azure", labels, labels+"        sidecar.istio.io/inject: 'false'\n"):                      1,
		edited(t, "azure", labels, labels+"        sidecar.istio.io/inject: 'true'\n"):                       0,
		edited(t, "azure", labels, labels+"      annotations: {vault.hashicorp.com/agent-inject: 'true'}\n"): 0,
		variable("{name: https_proxy, value: 'localhost:3128'}"):                                             0,
		variable("{name: IDENTITY_ENDPOINT, value: 'http://[::1]:80/token'}"):                                0,
		edited(t, "azure", "      containers:\n", "      containers:\n      - {name: keys, image: keys}\n"):  0,
	} {
		wantTexts(t, convert(t, input, full), map[string]int{"startupProbe": probes, "readinessProbe": 1})
	}
}

func TestWhatTheSidecarsImageNeedsOrLacks(t *testing.T) {
	wantTexts(t, convert(t, edited(t, "aws", "/home/nonroot/.aws", "/usr/local/bin"), full), map[string]int{"/usr/local/bin": 1})
	for file, warnings := range map[string]int{"/baked/in.pem": 1, "/home/nonroot/.aws/ca.pem": 0} {
		wantTexts(t, notes(t, edited(t, "aws", "GOMEMLIMIT, value: 2GiB", "AWS_CA_BUNDLE, value: "+file), full), map[string]int{"AWS_CA_BUNDLE": warnings})
	}
}
