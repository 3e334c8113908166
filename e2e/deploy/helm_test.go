package deploy

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/scaleshim/scaleshim/e2e/internal/cluster"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/sim/awssim"
)

const (
	release = "cluster-autoscaler"
	// These are layers of values for our chart. The official one ignores them.
	live     = "scaleshim: {image: " + image + "}"
	watching = "scaleshim: {image: " + image + ", readOnly: true}"
	// ownValues are a user's choices, none of which may be lost.
	ownValues = `
autoDiscovery: {clusterName: ` + clusterName + `}
extraArgs: {balance-similar-node-groups: false}
resources: {requests: {cpu: 1, memory: 300Mi}, limits: {memory: 300Mi}}
securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
containerSecurityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`
)

// cloudValues sign in to each simulator.
var cloudValues = map[string]string{
	"aws": "awsRegion: " + awssim.Region,
	"azure": "{cloudProvider: azure, azureSubscriptionID: " + armsim.SubscriptionID + ", azureResourceGroup: " + armsim.ResourceGroup +
		", azureTenantID: " + armsim.TenantID + ", azureClientID: " + armsim.ClientID + ", azureClientSecret: " + armsim.ClientSecret + "}",
}

func ourChart(t *testing.T) string {
	t.Helper()
	cluster.RequirePrograms(t, "helm")
	return repoPath("deploy/chart")
}

func officialChart(t *testing.T) string {
	t.Helper()
	cluster.RequirePrograms(t, "helm")
	return cluster.RequireVariable(t, "CA_CHART", "the absolute path of the official cluster-autoscaler chart")
}

// helmArgs name the release, its chart and a file for each layer of values.
func helmArgs(t *testing.T, command, chart string, layers ...string) []string {
	t.Helper()
	args := append(strings.Fields(command), release, chart, "--namespace="+namespace)
	for _, layer := range layers {
		args = append(args, "--values="+write(t, filepath.Join(t.TempDir(), "values.yaml"), layer))
	}
	return args
}

func render(t *testing.T, chart string, layers ...string) string {
	t.Helper()
	return run(t, "", "helm", helmArgs(t, "template", chart, layers...)...)
}

// chartInstall is our chart, for a simulated cloud.
func chartInstall(t *testing.T, cloud string) install {
	t.Helper()
	return parseInstall(t, cloud, render(t, ourChart(t), ownValues, cloudValues[cloud], live))
}

// shapes returns the layers of each of the values in testdata.
func shapes(t *testing.T) map[string][]string {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/shapes.txt")
	check(t, err)
	layers := map[string][]string{}
	for _, file := range archive.Files {
		layers[file.Name] = append(layers[file.Name], string(file.Data))
	}
	return layers
}
