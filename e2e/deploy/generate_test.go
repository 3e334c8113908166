package deploy

import (
	"encoding/base64"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

const (
	generatedNote = "# make manifests generates this file from deploy/chart.\n"
	cloudNote     = "# Fill in each YOUR_ value, and apply it with common.yaml: see docs/deployment.md.\n" +
		"# To convert an autoscaler that you already run, use the chart or scaleshim inject instead.\n"
)

// wantGenerated fails unless a file of deploy/ has the text. With UPDATE_MANIFESTS set, it writes the text there instead.
func wantGenerated(t *testing.T, name, text string) {
	t.Helper()
	path := repoPath("deploy/" + name)
	if os.Getenv("UPDATE_MANIFESTS") != "" {
		write(t, path, text)
	}
	if diff := cmp.Diff(read(t, path), text); diff != "" {
		t.Errorf("deploy/%s is out of date: run make manifests (-file +source):\n%s", name, diff)
	}
}

// A chart can read only its own files.
func TestGeneratedCopiesInTheChart(t *testing.T) {
	wantGenerated(t, "chart/files/alerts.yaml", read(t, repoPath("deploy/monitoring/alerts.yaml")))
	wantGenerated(t, "chart/files/dashboard.json", read(t, repoPath("deploy/grafana/dashboard.json")))
}

func TestGeneratedManifests(t *testing.T) {
	isOfCloud := func(object *yaml.RNode) bool {
		return object.GetKind() == "ServiceAccount" || object.GetKind() == "Deployment"
	}
	isCommon := func(object *yaml.RNode) bool { return !isOfCloud(object) }
	isForParking := func(object *yaml.RNode) bool { return strings.HasPrefix(object.GetName(), "scaleshim-parking.") }
	aws, azure := plainObjects(t, "aws", "{}"), plainObjects(t, "azure", "{}")

	wantGenerated(t, "aws.yaml", "# Cluster Autoscaler with scaleshim, for AWS Auto Scaling groups. With EKS Pod Identity, drop the role's annotation.\n"+
		cloudNote+generatedNote+join(t, aws, isOfCloud))
	wantGenerated(t, "azure.yaml", "# Cluster Autoscaler with scaleshim, for Azure scale sets. The identity needs a federated credential for the service account.\n"+
		cloudNote+generatedNote+join(t, azure, isOfCloud))
	wantGenerated(t, "common.yaml", "# What both clouds share. Apply it together with aws.yaml or azure.yaml.\n"+generatedNote+join(t, aws, isCommon))
	if diff := cmp.Diff(join(t, aws, isCommon), join(t, azure, isCommon)); diff != "" {
		t.Errorf("common.yaml does not fit both clouds:\n%s", diff)
	}

	parking := plainObjects(t, "azure", "scaleshim: {parking: true}")
	// The policy comes first, so that the role is never there without it.
	slices.SortStableFunc(parking, func(a, b *yaml.RNode) int { return strings.Compare(a.GetApiVersion(), b.GetApiVersion()) })
	wantGenerated(t, "parking.yaml", "# Only for Azure scale sets that park their machines: see docs/parking.md.\n"+
		"# It lets scaleshim delete the Node of a parked machine, and needs Kubernetes 1.30 or later.\n"+generatedNote+join(t, parking, isForParking))
}

func join(t *testing.T, objects []*yaml.RNode, keep func(*yaml.RNode) bool) string {
	t.Helper()
	var documents []string
	for _, object := range objects {
		if keep(object) {
			documents = append(documents, object.MustString())
		}
	}
	return strings.Join(documents, "---\n")
}

// plainObjects renders the chart, and takes out what only Helm needs.
func plainObjects(t *testing.T, cloud, more string) []*yaml.RNode {
	t.Helper()
	var lines []string
	for line := range strings.Lines(render(t, ourChart(t), read(t, "testdata/plain/common.yaml"), read(t, "testdata/plain/"+cloud+".yaml"), more)) {
		if !strings.HasPrefix(line, "# Source:") && !strings.Contains(line, "app.kubernetes.io/instance:") {
			lines = append(lines, line)
		}
	}
	var objects []*yaml.RNode
	for document := range strings.SplitSeq(strings.Join(lines, ""), "\n---\n") {
		object, err := yaml.Parse(document + "\n")
		check(t, err)
		objects = append(objects, object)
	}

	secret := map[string]string{}
	for _, object := range objects {
		check(t, object.PipeE(yaml.Lookup("metadata"), yaml.Clear("labels")))
		switch object.GetKind() {
		case "Secret":
			maps.Copy(secret, object.GetDataMap())
		case "ClusterRole", "ClusterRoleBinding":
			nameByNamespace(t, object)
		case "Deployment":
			inlineSecret(t, object, secret)
		}
	}
	return slices.DeleteFunc(objects, func(object *yaml.RNode) bool { return object.GetKind() == "Secret" })
}

// nameByNamespace lets a copy of the files for another namespace replace nothing of this one's, nor of any other autoscaler's.
func nameByNamespace(t *testing.T, object *yaml.RNode) {
	t.Helper()
	if object.GetName() == release {
		name := "scaleshim:" + namespace + ":" + release
		check(t, object.SetName(name))
		check(t, object.PipeE(yaml.Lookup("roleRef"), yaml.SetField("name", yaml.NewStringRNode(name))))
	}
}

// inlineSecret writes its values in place, where they can be filled in. None of them is secret under workload identity.
func inlineSecret(t *testing.T, deployment *yaml.RNode, secret map[string]string) {
	t.Helper()
	for _, list := range []string{"initContainers", "containers"} {
		env, err := deployment.Pipe(yaml.Lookup("spec", "template", "spec", list, "0", "env"))
		check(t, err)
		check(t, env.VisitElements(func(variable *yaml.RNode) error {
			key, err := variable.Pipe(yaml.Lookup("valueFrom", "secretKeyRef", "key"))
			if err != nil || key == nil {
				return err
			}
			value, err := base64.StdEncoding.DecodeString(secret[yaml.GetValue(key)])
			if err != nil {
				return err
			}
			return variable.PipeE(yaml.Tee(yaml.Clear("valueFrom")), yaml.SetField("value", yaml.NewStringRNode(string(value))))
		}))
	}
}
