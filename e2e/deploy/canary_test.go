package deploy

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
)

// It runs the commands of docs/migrating.md, beside an autoscaler from the same files.
func TestTheCanaryLeavesProductionAlone(t *testing.T) {
	server := startAPIServer(t)
	server.apply(t, plainInstall(t, "aws").documents)
	// Other manifests of the autoscaler take this name for both.
	server.kubectl(t, "", "create", "clusterrole", "cluster-autoscaler", "--verb=get", "--resource=nodes")
	server.kubectl(t, "", "create", "clusterrolebinding", "cluster-autoscaler", "--clusterrole=cluster-autoscaler", "--user=production")
	production := func() []string {
		return strings.Fields(run(t, "", "kubectl", server.flags("get", "--namespace="+namespace,
			"clusterroles,clusterrolebindings,roles,rolebindings,deployments,serviceaccounts",
			"--output=jsonpath={range .items[*]}{.kind}/{.metadata.name}@{.metadata.resourceVersion} {end}")...))
	}
	before := production()

	dir := t.TempDir()
	check(t, os.Mkdir(dir+"/deploy", 0o700))
	for _, name := range []string{"common.yaml", "aws.yaml"} {
		write(t, dir+"/deploy/"+name, filledIn(t, name))
	}
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section(t, read(t, repoPath("docs/migrating.md")), "A canary with one group"), -1)
	if len(blocks) != 2 {
		t.Fatalf("the section has %d blocks of commands, want one to start the canary and one to remove it", len(blocks))
	}
	follow := func(script string) {
		t.Helper()
		shell := exec.Command("bash", "-euo", "pipefail", "-c", script)
		shell.Dir, shell.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "KUBECONFIG=" + server.Kubeconfig}
		if output, err := shell.CombinedOutput(); err != nil {
			t.Fatalf("%v:\n%s", err, output)
		}
		after := production()
		for _, version := range before {
			if !slices.Contains(after, version) {
				t.Errorf("%s was changed or deleted by:\n%s", version, script)
			}
		}
	}

	follow(blocks[0][1])
	server.kubectl(t, "", "auth", "can-i", "list", "pods", "--all-namespaces", "--as=system:serviceaccount:scaleshim-canary:cluster-autoscaler")
	pod := object[appsv1.Deployment](t, read(t, dir+"/canary.yaml"), "Deployment").Spec.Template.Spec
	if args := pod.InitContainers[0].Args; len(flagValues(args, "nodes")) != 1 || len(flagValues(args, "node-group-auto-discovery")) > 0 {
		t.Errorf("the canary could take production's groups: %q", args)
	}
	if got := flagValue(t, pod.Containers[0].Command, "namespace"); got == namespace {
		t.Error("the canary shares production's lease")
	}
	follow(blocks[1][1])
}
