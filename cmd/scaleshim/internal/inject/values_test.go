package inject_test

import (
	"os"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/inject"
)

func ofValues(options inject.Options) inject.Options {
	options.Values = true
	return options
}

// e2e/deploy renders such values with the chart.
func TestConvertedValuesAreAsReviewed(t *testing.T) {
	for _, cloud := range []string{"aws", "azure"} {
		input := sample(t, cloud+".values")
		got := convert(t, input, ofValues(full))
		if *update {
			check(t, os.WriteFile("testdata/"+cloud+".values.injected.yaml", []byte(got), 0o644))
		}
		same(t, sample(t, cloud+".values.injected"), got)
		same(t, strings.Replace(got, "scaleshim:v1", "scaleshim:v2", 1), convert(t, got, ofValues(with(full, func(o *inject.Options) { o.Image = "registry.example/scaleshim:v2" }))))
	}
}

func TestValuesGoFromReadOnlyToLive(t *testing.T) {
	watching := convert(t, sample(t, "azure.values"), ofValues(readOnly))
	wantTexts(t, watching, map[string]int{"cloudProvider: azure": 1, "--read-only": 1, "restartPolicy: Always": 1, "/readyz": 0, "externalgrpc": 0, "kind: Secret": 1})
	wantTexts(t, convert(t, watching, ofValues(full)), map[string]int{
		"cloudProvider: externalgrpc": 1, "--read-only": 0, "name: scaleshim\n": 1, "kind: Secret": 1, "hunter2": 1,
	})
}

func TestTheWatchersFlagsSurviveTheConversion(t *testing.T) {
	wantTexts(t, convert(t, convert(t, sample(t, "aws.values"), ofValues(readOnly)), ofValues(full)), map[string]int{"--log-format=json": 1, "log-format": 1})
}

func TestValuesKeepTheirCredentialsAndNames(t *testing.T) {
	for more, want := range map[string]map[string]int{
		"secretKeyRefNameOverride: mine":                   {"kind: Secret": 0, "name: mine": 6},
		"azureUseWorkloadIdentityExtension: yes":           {"ARM_USE_WORKLOAD_IDENTITY_EXTENSION": 1, "ARM_CLIENT_SECRET": 0},
		`azureUseManagedIdentityExtension: "true"`:         {"ARM_USER_ASSIGNED_IDENTITY_ID": 1, "ARM_CLIENT_SECRET": 0},
		"nameOverride: mine":                               {"\nnameOverride": 1, "nameOverride: mine": 1},
		"envFromSecret: mine":                              {"secretRef": 1},
		"extraEnvSecrets: {ARM_X: {name: mine, key: x}}":   {"name: mine": 2},
		"customArgs: [--nodes, '0:1:b']":                   {"--nodes=0:1:b": 1, "--nodes": 2},
		"customArgs: ['--nodes=0:1:$(POD_NAMESPACE)']":     {"fieldPath: metadata.namespace": 1},
		"podAnnotations: {sidecar.istio.io/inject: 'yes'}": {"startupProbe": 0},
	} {
		wantTexts(t, convert(t, sample(t, "azure.values")+more+"\n", ofValues(full)), want)
	}
	same(t, sample(t, "azure.values.injected"), convert(t, "USER-SUPPLIED VALUES:\n"+sample(t, "azure.values"), ofValues(full)))
	nested := "global: {a: b}\ncluster-autoscaler:\n  " + strings.ReplaceAll(sample(t, "azure.values"), "\n", "\n  ")
	wantTexts(t, convert(t, nested, ofValues(full)), map[string]int{"\n  cloudProvider: externalgrpc": 1, "\n  initContainers:": 1})
}

func TestAMountsPathMayBeRelative(t *testing.T) {
	input := edited(t, "aws.values", "mountPath: /scratch", "mountPath: config") + "cloudConfigPath: config/cloud.conf\n"
	wantTexts(t, convert(t, input, ofValues(full)), map[string]int{"--cloud-config=config/cloud.conf": 1, "mountPath: config": 2})
}

func TestTwoReleasesInANamespaceShareNoObject(t *testing.T) {
	name := func(input string) string {
		_, rest, _ := strings.Cut(convert(t, input, ofValues(full)), "configMap:\n")
		return strings.Fields(rest)[1]
	}
	if first := name(sample(t, "aws.values")); first == name(edited(t, "aws.values", "clusterName: prod", "clusterName: test")) {
		t.Errorf("both have %s", first)
	}
}

func TestValuesCanGainParkingLater(t *testing.T) {
	for _, input := range []string{sample(t, "azure.values"), convert(t, sample(t, "azure.values"), ofValues(full))} {
		wantTexts(t, convert(t, input, ofValues(parking)), map[string]int{"grpc_timeout: 60s": 1, "grpc_timeout": 1, "name: scaleshim-parking.{{": roleUses})
	}
}

func TestValuesThatCannotBeConvertedGetTheirCause(t *testing.T) {
	for cause, input := range map[string]string{
		"drop --values":                    sample(t, "azure"),
		"helm get values":                  "awsRegion: eu-west-1",
		"region is not set":                edited(t, "aws.values", "awsRegion: eu-west-1\n", ""),
		"holds a template":                 edited(t, "aws.values", "eu-west-1", "'{{ .Values.global.region }}'"),
		"bundle names no Secret":           edited(t, "aws.values", "name: proxy-ca, ", ""),
		"externalgrpc came with":           edited(t, "aws.values", "v1.35.2", "v1.21.1"),
		"only aws and azure":               edited(t, "azure.values", "Provider: azure", "Provider: gce"),
		"only scale sets":                  sample(t, "azure.values") + "azureVMType: standard",
		`want a list, not the text "none"`: edited(t, "azure.values", "initContainers: []", "initContainers: none"),
		"extraObjects is not":              sample(t, "azure.values") + "extraObjects: {a: b}",
		"none of the autoscaler's":         sample(t, "aws.values") + "cloudConfigPath: /etc/aws.conf",
	} {
		if result, err := inject.Convert([]byte(input), ofValues(full)); err == nil || !strings.Contains(err.Error(), cause) || result.Manifests != nil {
			t.Errorf("got %v and %d bytes, want %q and none", err, len(result.Manifests), cause)
		}
	}
}
