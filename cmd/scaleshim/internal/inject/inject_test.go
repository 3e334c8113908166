package inject_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/inject"
)

var (
	update   = flag.Bool("update", false, "rewrite the expected outputs")
	full     = inject.Options{Image: "registry.example/scaleshim:v1", Serve: serve()}
	readOnly = with(full, func(o *inject.Options) { o.ReadOnly = true })
)

// serve stands in for the command, whose own tests cover the passing of flags.
func serve() inject.Serve {
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	for _, name := range []string{"cloud-provider", "cloud-config", "nodes", "node-group-auto-discovery", "kubeconfig", "address", "extra-address", "metrics-address", "log-format",
		"state-configmap", "autoscaler-status", "sources"} {
		flags.String(name, "", "")
	}
	flags.Bool("pod-events", false, "")
	return inject.Serve{Flags: flags, Check: flags.Parse}
}

func with(options inject.Options, change func(*inject.Options)) inject.Options {
	change(&options)
	return options
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name + ".yaml")
	check(t, err)
	return string(text)
}

// edited replaces pairs of texts in a sample, each of which must be there.
func edited(t *testing.T, name string, pairs ...string) string {
	t.Helper()
	text := sample(t, name)
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("%s lacks %q", name, pairs[i])
		}
		text = strings.Replace(text, pairs[i], pairs[i+1], 1)
	}
	return text
}

// convert also checks that a second run changes nothing.
func convert(t *testing.T, input string, options inject.Options) string {
	t.Helper()
	first, err := inject.Convert([]byte(input), options)
	check(t, err)
	second, err := inject.Convert(first.Manifests, options)
	check(t, err)
	same(t, string(first.Manifests), string(second.Manifests))
	return string(first.Manifests)
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// deployment returns the output's first Deployment, which may be in a List.
func deployment(t *testing.T, output string) appsv1.Deployment {
	t.Helper()
	for document := range strings.SplitSeq(output, "\n---\n") {
		var object struct {
			appsv1.Deployment
			Items []appsv1.Deployment
		}
		check(t, yaml.Unmarshal([]byte(document), &object))
		for _, found := range append(object.Items, object.Deployment) {
			if found.Kind == "Deployment" {
				return found
			}
		}
	}
	t.Fatalf("no Deployment is in:\n%s", output)
	return appsv1.Deployment{}
}

func TestTheOutputIsAsReviewed(t *testing.T) {
	for _, cloud := range []string{"aws", "azure"} {
		for mode, options := range map[string]inject.Options{"injected": full, "read-only": readOnly} {
			got := convert(t, sample(t, cloud), options)
			if *update {
				check(t, os.WriteFile("testdata/"+cloud+"."+mode+".yaml", []byte(got), 0o644))
			}
			same(t, sample(t, cloud+"."+mode), got)
		}
	}
}

func TestReadOnlyAddsAContainerAndCannotHoldTheAutoscalerBack(t *testing.T) {
	input := sample(t, "aws")
	output := convert(t, input, readOnly)
	rest := deployment(t, output)
	rest.Spec.Template.Spec.Containers = rest.Spec.Template.Spec.Containers[:1]
	same(t, deployment(t, input), rest)

	pod := deployment(t, output).Spec.Template.Spec
	if watcher := pod.Containers[1]; len(pod.InitContainers) > 0 || watcher.StartupProbe != nil || watcher.ReadinessProbe != nil {
		t.Errorf("the pod waits for the watcher: %v", pod)
	}
}

func TestReadOnlyLeadsToTheSameConversion(t *testing.T) {
	for _, cloud := range []string{"aws", "azure"} {
		same(t, sample(t, cloud+".injected"), convert(t, sample(t, cloud+".read-only"), full))
	}
}

func TestANewImageIsTheOnlyChange(t *testing.T) {
	tuned := edited(t, "aws.injected", "memory: 80Mi", "memory: 96Mi")
	same(t, strings.Replace(tuned, "scaleshim:v1", "scaleshim:v2", 1), convert(t, tuned, inject.Options{Serve: full.Serve, Image: "registry.example/scaleshim:v2"}))
}

func TestEncodingsGiveTheSameBytes(t *testing.T) {
	clean := sample(t, "aws")
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	check(t, err)
	for _, input := range []string{windows, "\uFEFF" + clean, utf16, strings.TrimSuffix(clean, "\n")} {
		same(t, sample(t, "aws.injected"), convert(t, input, full))
	}
}

func TestLayoutsGiveTheSameObjects(t *testing.T) {
	clean := sample(t, "azure")
	compact, err := yaml.YAMLToJSON([]byte(clean))
	check(t, err)
	var tabbed bytes.Buffer
	check(t, json.Indent(&tabbed, compact, "", "\t"))
	const other = `{"kind": "Service", "metadata": {"annotations": {"a": "\ud83d\ude00 \/"}}}`
	const owned = "- {kind: Pod, metadata: {ownerReferences: [{kind: ReplicaSet}]}, spec: {containers: [{name: a, image: cluster-autoscaler}]}}\n"
	for name, input := range map[string]string{
		"JSON":               string(compact),
		"JSON with tabs":     tabbed.String(),
		"JSON values":        other + "\n" + string(compact),
		"JSON List":          `{"kind": "List", "items": [` + other + "," + string(compact) + "]}",
		"flow style":         "--- " + string(compact),
		"List":               "items:\n- " + strings.ReplaceAll(strings.TrimSpace(clean), "\n", "\n  ") + "\n" + owned + "kind: List\n",
		"empty documents":    "---\n# nothing\n---\n" + clean + "...\n---\n",
		"a lone dash":        edited(t, "azure", "      - args:", "      -\n        args:"),
		"a null list":        edited(t, "azure", "initContainers: []", "initContainers:"),
		"a line separator":   "# a\u2028# b\n" + clean,
		"an alias":           edited(t, "azure", "matchLabels:", "matchLabels: &labels", "labels:\n        app: autoscaler", "labels: *labels"),
		"a merged container": "x: &base {name: main, image: other}\n" + edited(t, "azure", "        name: main", "        <<: *base"),
		"a shared list":      edited(t, "azure", "volumeMounts:", "volumeMounts: &mounts", "status: {}", "x: *mounts"),
	} {
		t.Run(name, func(t *testing.T) {
			output := convert(t, input, full)
			if json.Valid([]byte(output)) != strings.HasPrefix(name, "JSON") || strings.Count(output, "grpc_timeout: 30s") != 1 {
				t.Errorf("the format changed, or the client's file is not there once:\n%s", output)
			}
			same(t, deployment(t, sample(t, "azure.injected")), deployment(t, strings.ReplaceAll(output, `\/`, "/")))
		})
	}
}

func TestCommentsSurviveANewLayout(t *testing.T) {
	compact, err := yaml.YAMLToJSON([]byte(sample(t, "azure")))
	check(t, err)
	shared := edited(t, "azure", "volumeMounts:", "volumeMounts: &mounts", "status: {}", "x: *mounts")
	for _, body := range []string{shared, string(compact) + "\n"} {
		output := convert(t, "# first\n\n# second\n"+body+"# third\n\n# fourth\n", full)
		for _, comment := range []string{"# first", "# second", "# third", "# fourth"} {
			if strings.Count(output, comment) != 1 {
				t.Errorf("%q is not there once:\n%s", comment, output)
			}
		}
	}
}

func TestAnObjectThatIsCommentedOutStays(t *testing.T) {
	wantTexts(t, convert(t, sample(t, "azure")+"---\n# kind: Old\n# a: 1\n---\n---\nkind: B\n---\n# last\n", full), map[string]int{
		"# kind: Old\n# a: 1\n": 1, "# last": 1, "null": 0,
	})
}

func TestOtherObjectsKeepTheirMeaning(t *testing.T) {
	for _, data := range []string{
		"a: >\n    folded\n      indented\n\n    text\n", "a: |2\n      leading space\n    b\n", "a:\n  - |\n\n    blank first\n",
		"a: {b: , c: [~, 2001-01-01T00:00:00Z]}", "a: [yes, 'yes', 0440, '1', 1e3, \"\\ttab\\n\", 😀]", "a: |+\n    kept\n\n",
		"a: &a {b: 1, c: 2}\n  d: &d {<<: *a, c: 3}\n  e: {<<: [*d, *a], f: *a}", "a: 1\n  a: 2",
	} {
		other := "kind: Other\ndata:\n  " + data
		want, err := yaml.YAMLToJSON([]byte(other))
		check(t, err)
		_, written, _ := strings.Cut(convert(t, sample(t, "azure")+"---\n"+other, full), "kind: Other\n")
		got, err := yaml.YAMLToJSON([]byte("kind: Other\n" + written))
		check(t, err)
		same(t, string(want), string(got))
	}
}

func TestEveryAutoscalerIsConverted(t *testing.T) {
	first, second, _ := strings.Cut(convert(t, sample(t, "aws")+"---\n"+sample(t, "azure"), full), "- .*\n")
	same(t, sample(t, "aws.injected"), first+"- .*\n")
	same(t, deployment(t, sample(t, "azure.injected")), deployment(t, second))
}

func TestTheRegion(t *testing.T) {
	const (
		variable = "{name: AWS_REGION, value: eu-west-1}"
		envFrom  = "envFrom: [{configMapRef: {name: settings}}]\n                  resources:"
		settings = "---\n{kind: ConfigMap, metadata: {name: settings, namespace: ops}, data: {%: eu-west-1}}\n"
	)
	without, indirect := edited(t, "aws", variable, `{name: AWS_REGION, value: ""}`), edited(t, "aws", "AWS_REGION", "OTHER", "resources:", envFrom)
	for name, c := range map[string]struct{ input, flag, want string }{
		"is missing":            {without, "", "pass --region"},
		"comes from the flag":   {without, "us-east-2", "name: AWS_REGION\n              value: us-east-2"},
		"contradicts the flag":  {sample(t, "aws"), "us-east-2", "region is eu-west-1"},
		"is a zone":             {without, "us-east-2a", "must be an AWS region"},
		"may come from envFrom": {indirect, "", "warning: the input does not show"},
		"is not in envFrom":     {indirect + strings.Replace(settings, "%", "OTHER", 1), "", "region is not set"},
		"is in envFrom":         {indirect + strings.Replace(settings, "%", "AWS_REGION", 1), "", "[Deployment autoscaler: moved"},
	} {
		result, err := inject.Convert([]byte(c.input), inject.Options{Serve: full.Serve, Image: full.Image, Region: c.flag})
		got := "[" + strings.Join(result.Notes, "") + string(result.Manifests)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: %q is not in:\n%s", name, c.want, got)
		}
	}
}

func TestWhatCannotBeConvertedGetsItsCause(t *testing.T) {
	const standard = "---\n{kind: Secret, metadata: {name: azure}, data: {ClientSecret: c3RhbmRhcmQ=}}\n"
	for cause, input := range map[string]string{
		"input is empty":                       "# nothing\n",
		"neither YAML nor JSON":                sample(t, "aws") + "\t- [",
		"line 1: this is not":                  "Error from server",
		"--- missing":                          sample(t, "azure") + sample(t, "azure"),
		"already defined":                      edited(t, "azure", "app: autoscaler", "app: a\n      app: b"),
		"contains itself":                      sample(t, "azure") + "x: &x [*x]\n",
		`not the text "60": remove the quotes`: edited(t, "azure", "terminationGracePeriodSeconds: 300", `terminationGracePeriodSeconds: "60"`),
		"want a list":                          edited(t, "azure", "initContainers: []", "initContainers: none"),
		"runs Cluster Autoscaler":              "{kind: Deployment, spec: {template: {spec: {containers: [{name: a, image: cluster-autoscaler-exporter}]}}}}",
		"both other and main":                  edited(t, "azure", "      containers:\n", "      containers:\n      - {name: other, image: cluster-autoscaler}\n"),
		"only aws and azure":                   edited(t, "aws", "provider=aws", "provider=gce"),
		"no --cloud-provider":                  edited(t, "aws", "--cloud-provider=aws", "--v=1"),
		"already uses externalgrpc":            edited(t, "aws", "provider=aws", "provider=externalgrpc"),
		"not in the input":                     edited(t, "aws", "provider=aws", "provider=$(CLOUD)"),
		"through a shell":                      edited(t, "aws", "./cluster-autoscaler", "/bin/sh"),
		"several words":                        edited(t, "aws", "--nodes=0:4:gpu", "--nodes 0:4:gpu"),
		"ends the flags":                       edited(t, "aws", "--nodes=0:4:gpu", "--"),
		"--nodes has no value":                 edited(t, "aws", "--nodes=0:4:gpu", "--nodes"),
		"no group to serve":                    edited(t, "azure", `--nodes, "1:10:pool", `, "", "name: main", "name: autoscaler"),
		"none of the autoscaler's":             edited(t, "azure", "mountPath: /etc/kubernetes/azure.json", "mountPath: /etc/kube"),
		"only scale sets":                      edited(t, "azure", "ARM_CLIENT_SECRET", "ARM_VM_TYPE") + standard,
		"uses port 8086":                       edited(t, "aws", "--balancing-ignore-label=lifecycle", "--address=:8086"),
		"proxy uses port 8087":                 edited(t, "azure", "initContainers: []", "initContainers: [{name: proxy, ports: [{containerPort: 8087}]}]"),
		"volume named externalgrpc":            edited(t, "azure", "\n        name: azure-json", "\n        name: externalgrpc"),
		"mount at /etc/externalgrpc":           edited(t, "aws", "/home/nonroot/.aws", "/etc/externalgrpc/"),
		"volume named scaleshim-socket":        edited(t, "azure", "\n        name: azure-json", "\n        name: scaleshim-socket"),
		"mount at /var/run/scaleshim":          edited(t, "aws", "/home/nonroot/.aws", "/var/run/scaleshim"),
		"another ConfigMap":                    edited(t, "aws", "cluster-autoscaler-priority-expander", "autoscaler-externalgrpc"),
		"does not fit":                         edited(t, "aws.injected", "provider=externalgrpc", "provider=aws"),
	} {
		if result, err := inject.Convert([]byte(input), full); err == nil || !strings.Contains(err.Error(), cause) || result.Manifests != nil {
			t.Errorf("got %v and %d bytes, want %q and none", err, len(result.Manifests), cause)
		}
	}
	if _, err := inject.Convert([]byte(sample(t, "aws.injected")), readOnly); err == nil {
		t.Error("--read-only takes an autoscaler that depends on scaleshim")
	}
}

func FuzzASecondRunChangesNothing(f *testing.F) {
	f.Add(sample(f, "aws"), false)
	f.Add(sample(f, "azure"), true)
	f.Add(sample(f, "azure.read-only"), false)
	f.Add(strings.Replace(sample(f, "azure"), "initContainers: []", "serviceAccountName: a", 1), false)
	f.Fuzz(func(t *testing.T, input string, watch bool) {
		for _, options := range []inject.Options{{Serve: full.Serve, Image: full.Image, ReadOnly: watch}, {Serve: full.Serve, Image: full.Image, Parking: true, Namespace: "ops"}} {
			if _, err := inject.Convert([]byte(input), options); err == nil {
				convert(t, input, options)
			}
		}
	})
}
